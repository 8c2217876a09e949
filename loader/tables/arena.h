/*
 * The fold's tables in one block of plain memory, with a queue in place of the kernel's ring
 * buffer. The in-process collector writes to it as the kernel programs do to their maps. It is the
 * process's own, or a memory file that `cali-bpf run` shares with all that it starts.
 *
 * It is laid out for the tables' limits, which may be gigabytes. Address space counts against
 * RLIMIT_AS and mlockall even if it is never touched, so a program maps only the start of each
 * table, far from its other mappings, and extends that in place as it takes elements.
 */
#pragma once

#include "loader/tables/clock.h"
#include "loader/tables/self_sampling.h"

#include <pthread.h>

/* What the threads tell of their perf events (tools/collector/events.h), for the notes. */
typedef struct {
    uint64_t threads, refused_threads; /* with rings of switches and faults, and without */
    uint64_t uncounted_threads;        /* without some of --counters */
    uint64_t sampled_ns;               /* run-queue time that polls have placed */
    uint64_t kernel_faults;            /* that an ordinary user may not count */
    int refusal;                       /* the last cause, for cb_perf_explain_refusal */
    gboolean lacks_run_delay;
} CbEventTotals;

typedef struct {
    char version[32]; /* the layout changes with any release */
    uint64_t size, queue_bytes;
    uint32_t groups, tracing, readings, cpu_times, every_thread;
    uint32_t calibrated; /* the collector has measured its marks */
    uint32_t only_pid;   /* not 0: other processes stay out */
    CbCounterList counters;
    uint32_t counter_hz;
    uint32_t harmless_filters; /* `cali-bpf run`'s cb_perf_harmless_filters */
    CbEventTotals events;
    CbSelfSampling sampling;
    CbMonitors monitors;
    uint64_t monitor_log_used;
    pthread_mutex_t sending;
    uint64_t sent, received; /* bytes, ever */
    uint64_t stalled;        /* one more than `received` was when a sender gave up waiting */
    int64_t unaccounted;     /* marks that were lost, and have no thread here to count them */
    uint64_t
        untraced_calls; /* events of I/O and of the heap that found their thread's state held */
    struct cb_control control;
} CbArenaHeader;

typedef struct {
    char build_id[136]; /* empty if there is none */
    char path[368];     /* empty if it is longer */
    int64_t modified_s;
} CbArenaProgram;

/* Of /proc, about one thread (polling.h). What could not be read is 0. */
typedef struct {
    uint64_t at_ns; /* by CLOCK_MONOTONIC */
    uint64_t cpu_ns, run_delay_ns, runs;
    uint64_t resident_pages, peak_pages;
    gboolean has_risen; /* the size, since the poll before */
} CbReading;

typedef struct CB_CACHE_LINE {
    /* The reader's. */
    uint32_t version;        /* odd while it writes */
    uint64_t polled_last_ns; /* the thread's last_ns at both readings */
    CbReading readings[2];   /* the first since then, and the latest, with the largest size */

    /* The thread's. */
    gboolean has_rings;
    gboolean is_ending;       /* it has taken its last events, and is calling exec or _exit */
    uint64_t charged_last_ns; /* its last_ns when it last took switches */

    /* And for resident.h. */
    gboolean has_marked;            /* since the last reading that was placed */
    uint64_t placed_ns, peak_pages; /* of that reading */
    uint32_t riser;                 /* the node on top then, if the size had risen; or 0 */
    uint64_t grown_pages;           /* its size, and a page for each fault since */
    uint32_t grower;                /* the node with the most of those faults, or 0 */
    uint64_t grower_faults, grower_pages;
} CbWatch;

/* A part of the arena that is mapped from its start. */
typedef struct {
    char *start;
    size_t element_size, size, mapped;
} CbArenaSection;

enum {
    CB_SECTION_LISTS = CB_POOLS, /* the pools come first, and then their free lists */
    CB_SECTION_BATCHES = 2 * CB_POOLS,
    CB_SECTION_LIVES,
    CB_SECTION_MONITORED,
    CB_SECTION_WATCHES,
    CB_SECTION_PROGRAMS,
    CB_SECTION_MONITOR_LOG,
    CB_SECTION_QUEUE,
    CB_SECTIONS
};

typedef struct {
    CbTables tables; /* first, since its callbacks cast back */
    CbArenaSection sections[CB_SECTIONS];
    CbArenaHeader *header;
    /* By thread. In a shared arena each holds its own, which is robust: the kernel marks it when
     * the thread ends, however that happens. */
    pthread_mutex_t *lives;
    CbWatch *watches; /* by thread */
    uint64_t poll_due_ns;
    CbArenaProgram *programs; /* by process, whose executable_inode is its index */
    char *queue;
} CbArena;

/* In the memory file `fd`, or with -1 in private memory. Neither of these allocates if `error` is
 * NULL. */
gboolean cb_arena_create(CbArena *arena, const CbRecordOptions *options, int fd, GError **error);
gboolean cb_arena_join(CbArena *arena, int fd, GError **error);
void cb_arena_clear(CbArena *arena);

/* Calibrates the clock of a new arena, and turns the recording on. It allocates nothing. `began` is
 * an earlier reading, or NULL to time marks by the monotonic clock. */
void cb_arena_start(CbArena *arena, const CbClockReading *began);

/* For a child that a signal handler has forked within a fold, which will go on. The first leaves
 * private zeros in the arena's place; the second moves it to `to` before that. */
void cb_arena_blank(CbArena *arena);
void cb_arena_move(CbArena *arena, CbArena *to);
/* The part of that which a forked child may do: it frees nothing. */
void cb_arena_unmap(CbArena *arena);

/* Makes a lock that processes share, and that its holder's end gives up. */
void cb_arena_init_mutex(pthread_mutex_t *mutex);
gboolean cb_arena_holder_died(const pthread_mutex_t *mutex);

/* Room for an entry of the monitors' log, of whole words; or NULL. Safe in a signal handler. */
void *cb_arena_log(CbArena *arena, size_t size);

/* `head` starts with a cb_event; `tail` follows it. FALSE if there is no room now. Signal handlers
 * may call this, if signals are blocked in every call. */
gboolean cb_arena_send(CbArena *arena, const void *head, size_t head_size, const void *tail,
                       size_t tail_size);

/* Passes what was in the queue at the call to tables.send. Gives whether there was anything. */
gboolean cb_arena_receive(CbArena *arena);
