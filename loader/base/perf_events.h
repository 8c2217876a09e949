/* Events of the kernel's perf subsystem, by the names that `perf list` gives them. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    char name[48]; /* perf's first name for it, with any modifier: "faults" is "page-faults" */
    struct perf_event_attr attr; /* its size, type, config and exclude_ bits; the rest is 0 */
} CbPerfEvent;

/* Takes a generic hardware, cache or software event or a raw code (r01c2), and then ":u" or ":k"
 * for one mode alone. Any other name is a usage error. */
gboolean cb_perf_event_parse(const char *name, CbPerfEvent *event, GError **error);

/* Whether it comes seldom enough for a program to be run at each one. */
gboolean cb_perf_event_is_discrete(const CbPerfEvent *event);

/* Whether this machine can count it, and interrupt on its overflow. */
gboolean cb_perf_event_exists(const CbPerfEvent *event);
/* Whether this errno of opening one says that the processor cannot. */
gboolean cb_perf_means_no_such_event(int cause);

/* For all that runs on one CPU. Gives -1 and errno on failure, which is ENODEV if it is offline. */
int cb_perf_event_open(const struct perf_event_attr *attr, int cpu);

/* One more than the highest number that a CPU can have. libbpf gives how many there can be, which
 * is less if their numbers have gaps. */
uint32_t cb_perf_cpu_limit(void);

/* The most overflows per second that the kernel allows an event; it lowers that if they take long.
 */
#define CB_PERF_MAX_RATE_FILE "/proc/sys/kernel/perf_event_max_sample_rate"
uint32_t cb_perf_max_rate_hz(void);

/* ---- Events of our own threads, which need no privilege ---- */

/* For one thread, on any CPU; 0 is the caller. Gives -1 and errno on failure. */
int cb_perf_event_open_for(const struct perf_event_attr *attr, pid_t tid);

/* Why there are none: an errno, or one of these. */
enum {
    CB_PERF_FILTERED = -1, /* a seccomp filter may kill whoever tries */
    CB_PERF_UNWANTED = -2,
    CB_PERF_OTHER_CLOCK = -3, /* their times would not be those of our time namespace */
};

/* As a clause. The caller frees it. */
char *cb_perf_explain_refusal(int cause);

/* By CALI_BPF_WITHOUT=perf-events. */
gboolean cb_perf_is_unwanted(void);

/* Whether a child lives through `call`, which must be safe in a signal handler, as this is. */
gboolean cb_seccomp_survives(void (*call)(void));

/* The number of the caller's seccomp filters, if a child survives perf_event_open under them, and
 * else 0. Safe in a signal handler. */
uint32_t cb_perf_harmless_filters(void);

/* 0 if the caller can count its own events, with those in the kernel or without; else the cause. */
int cb_perf_try(gboolean with_kernel);
