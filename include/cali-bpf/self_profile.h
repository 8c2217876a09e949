/*
 * Named timers: a program times parts of its own code, and reads the results as it runs. That needs
 * no collector and no privilege. Unlike regions, timers may overlap without nesting. Each thread
 * has its own. A forked child starts with no occurrences, and with the timers that were running.
 *
 * The functions give 0 or a negative errno, and are not for signal handlers. The macros at the end
 * compile to nothing unless CALI_BPF_SELF_PROFILE is defined.
 *
 * Starts and ends are checked while timing is off too. A timer's first refused one on each thread
 * is told on stderr, and the printed report counts them all. Wall time is the monotonic clock's,
 * and user plus system time is never more.
 */
#ifndef CALI_BPF_SELF_PROFILE_H
#define CALI_BPF_SELF_PROFILE_H

#include "../caliper/common/cali_variant.h"
#include "region_stats.h"

#include <stdio.h>

/* One value of an attribute. Its texts last for good. */
struct cali_bpf_entry {
    cali_id_t id;
    const char *attribute;
    cali_variant_t value;
};

// clang-format off
#include "api_begin.h"

/* For all threads. A timer measures if this was on at its start; it is off at first. */
CALI_API_(void, cali_bpf_self_activate(void), )
CALI_API_(void, cali_bpf_self_deactivate(void), )
CALI_API_(bool, cali_bpf_self_is_active(void), false)

/* A thread may have `max_running` starts of the timer open at once, and only the outermost is timed.
 * -EBUSY: one too many, which is ignored, so do not end it. -ENOSPC: the name is past the limit of
 * run-time names. */
CALI_API_(int, cali_bpf_self_start(const char *name), 0) /* with a max_running of 1 */
CALI_API_(int, cali_bpf_self_start_nested(const char *name, unsigned max_running), 0)
/* -ENOENT: it is not running on this thread. */
CALI_API_(int, cali_bpf_self_end(const char *name), 0)

/* `threads` is CALI_BPF_THIS_THREAD or CALI_BPF_ALL_THREADS. A timer counts once it has ended. A
 * name that is no timer's is looked for among the regions, if the collector runs, and otherwise
 * gives -ENOENT. On failure the statistics are zero. */
CALI_API_(int, cali_bpf_self_get(const char *name, int threads, struct cali_bpf_region_stats *stats), (memset(stats, 0, sizeof *stats), -ENOSYS))
/* Forgets the timer's or region's occurrences so far. A timer that is running still counts when it
 * ends, and an open region keeps its time from now on. Recordings and reports lose nothing. */
CALI_API_(int, cali_bpf_self_reset(const char *name, int threads), 0)
/* Of the times in the statistics: a tick is a nanosecond. */
CALI_API_(uint64_t, cali_bpf_self_ticks_per_second(void), 1000000000)

/* Every timer of every thread, with totals and averages. */
CALI_API_(int, cali_bpf_self_print(FILE *out), 0)
CALI_API_(int, cali_bpf_self_print_wall(FILE *out), 0)

/* Why this thread's last call that failed did so, with the timer's name; "" if none has. */
CALI_API_(const char *, cali_bpf_self_error(void), "")

/* This thread's attributes now: its regions and iterations from the outermost, then its other
 * values and the process's, each from the oldest; hidden ones are left out. Gives how many there
 * are, and fills no more than `capacity` entries. */
CALI_API_(size_t, cali_bpf_self_snapshot(struct cali_bpf_entry *entries, size_t capacity), 0)

#include "api_end.h"
// clang-format on

#ifdef CALI_DISABLE
#define CALI_BPF_SELF_(call, otherwise) (0 ? (cali_absent_##call) : (otherwise))
#define CALI_BPF_SELF_DO_(call) (0 ? (void)(cali_absent_##call) : (void)0)
#elif defined(CALI_BPF_SELF_PROFILE)
#define CALI_BPF_SELF_(call, otherwise) (call)
#define CALI_BPF_SELF_DO_(call) ((void)(call))
#else /* arguments count as used, but are not evaluated */
#define CALI_BPF_SELF_(call, otherwise) (0 ? (call) : (otherwise))
#define CALI_BPF_SELF_DO_(call) (0 ? (void)(call) : (void)0)
#endif

#define CALI_BPF_SELF_ACTIVATE() CALI_BPF_SELF_DO_(cali_bpf_self_activate())
#define CALI_BPF_SELF_DEACTIVATE() CALI_BPF_SELF_DO_(cali_bpf_self_deactivate())
#define CALI_BPF_SELF_START(name) CALI_BPF_SELF_DO_(cali_bpf_self_start(name))
#define CALI_BPF_SELF_START_NESTED(name, max_running)                                              \
    CALI_BPF_SELF_DO_(cali_bpf_self_start_nested(name, max_running))
#define CALI_BPF_SELF_END(name) CALI_BPF_SELF_DO_(cali_bpf_self_end(name))
#define CALI_BPF_SELF_RESET(name, threads) CALI_BPF_SELF_DO_(cali_bpf_self_reset(name, threads))
#define CALI_BPF_SELF_PRINT(out) CALI_BPF_SELF_DO_(cali_bpf_self_print(out))
#define CALI_BPF_SELF_PRINT_WALL(out) CALI_BPF_SELF_DO_(cali_bpf_self_print_wall(out))
/* These two have values. Compiled away, they are false and -ENOSYS, and `stats` is left alone. */
#define CALI_BPF_SELF_IS_ACTIVE() CALI_BPF_SELF_(cali_bpf_self_is_active(), false)
#define CALI_BPF_SELF_GET(name, threads, stats)                                                    \
    CALI_BPF_SELF_(cali_bpf_self_get(name, threads, stats), -ENOSYS)

#ifdef __cplusplus
#include "SelfProfile.h"
#endif

#endif
