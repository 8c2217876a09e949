/*
 * What only /proc tells of a thread of the in-process collector's: how long it has waited for a CPU
 * in all, whether it has run since its last mark, and its process's resident size.
 *
 * A mark makes no system call. So the arena's reader, which is `cali-bpf run` or the writer, polls
 * /proc and leaves its readings in the thread's CbWatch (arena.h), where a later mark finds them
 * (tools/collector/events.h). The process takes readings itself when it flushes, and when a thread
 * ends. For a thread that cannot use them, since it has been killed or is blocked at a checkpoint,
 * the reader does.
 */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/texts.h"

/* With a `pid` of 0, of this process. It allocates nothing. FALSE if there is no reading. */
gboolean cb_reading_take(CbReading *reading, pid_t pid, pid_t tid, gboolean with_memory);

/* Copies the first and the latest reading. FALSE if the reader was changing them. */
gboolean cb_watch_copy(const CbWatch *watch, CbReading readings[2]);

/* For the arena's reader, first. */
void cb_polling_start(CbArena *arena);

/* Polls the arena's threads, if that is due, and gives the milliseconds until it is again.
 * `is_ours` says whether a process's ids are of our PID namespace; NULL if all are. */
int cb_polling_work(CbArena *arena, int least_ms, gboolean (*is_ours)(uint32_t process, void *data),
                    void *data);

/* Before the reader retires a thread at `end_ns`: splits the time since its last mark as the
 * readings have it. */
void cb_polling_finish(CbArena *arena, CbTexts *texts, struct cb_thread *thread, uint64_t end_ns);

/* How its notes on waits and page faults begin, for outputs that have no such columns. */
#define CB_NOTE_NO_WAITS "There is no CPU, blocked"
#define CB_NOTE_RUN_QUEUE "Threads often found no free CPU"
#define CB_NOTE_FAULTS "Page faults within system calls"
#define CB_NOTE_BLOCKED "Blocked time includes"

/* Says in a profile what is missing and why, and what was placed by polls. */
void cb_polling_describe(const CbArena *arena, CbProfile *profile);
