/* Self counters that are measured on request. Each goes by the name of its attribute in a file. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Before perf's name for an event: "counter.cache-misses", "counter.cpu-migrations". */
#define CB_TALLY_COUNTER "counter."
/* The part of that value which is an estimate, for the time that it was multiplexed out. */
#define CB_TALLY_ESTIMATED "counter.estimated#"
/* Before a system call's name. A call that was not made has no tally. */
#define CB_TALLY_SYSCALL_COUNT "syscall.count#"
#define CB_TALLY_SYSCALL_NS "syscall.ns#"
/* The part of those two that is a poll or select of no descriptors, and so only a sleep. */
#define CB_TALLY_SLEEP_COUNT "syscall.sleep.count#"
#define CB_TALLY_SLEEP_NS "syscall.sleep.ns#"
#define CB_TALLY_READS "io.reads"
#define CB_TALLY_WRITES "io.writes"
#define CB_TALLY_BYTES_READ "io.bytes.read"
#define CB_TALLY_BYTES_WRITTEN "io.bytes.written"
/* The process's resident size. The one tally that merges by maximum; the rest add up. */
#define CB_TALLY_MAX_RSS "memory.rss.max.bytes"
/* Before a figure of a whole run of a benchmark (runs.h). */
#define CB_TALLY_BENCH "bench.command."

typedef struct {
    const char *name; /* from g_intern_string */
    uint64_t value;
} CbTally;

/* Sorted by name. All zero is the empty list. */
typedef struct {
    uint32_t n;
    CbTally *items;
} CbTallies;

gboolean cb_is_tally_name(const char *name);
/* Whether it holds nanoseconds in a system call. */
gboolean cb_is_syscall_time(const char *name);
void cb_tallies_add(CbTallies *tallies, const char *name, uint64_t value);
void cb_tallies_merge(CbTallies *into, const CbTallies *from);
/* FALSE if it was not measured. */
gboolean cb_tallies_get(const CbTallies *tallies, const char *name, uint64_t *value);
void cb_tallies_clear(CbTallies *tallies);
