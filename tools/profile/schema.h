/* The attributes that hold a profile in records. docs/file-format.md describes each. */
#pragma once

#include "tools/profile/profile.h"
#include "tools/profile/record.h"

#define CB_FORMAT_VERSION 1

/* Globals. The first globals record has all but COMPLETE, so a file without that was cut short. */
#define CB_GLOBAL_PREFIX "cali-bpf."
#define CB_GLOBAL_FORMAT "cali-bpf.format"
#define CB_GLOBAL_COMPLETE "cali-bpf.complete"
#define CB_GLOBAL_MARKS "cali-bpf.marks"
#define CB_GLOBAL_OVERHEAD "cali-bpf.overhead.ns"
#define CB_GLOBAL_MISMATCHED_ENDS "cali-bpf.mismatched_ends"
#define CB_GLOBAL_MISMATCH_ENDED "cali-bpf.mismatch.ended"
#define CB_GLOBAL_MISMATCH_OPEN "cali-bpf.mismatch.open"
#define CB_GLOBAL_MISMATCH_COUNT "cali-bpf.mismatch.count"
#define CB_GLOBAL_NOTE "cali-bpf.note"
#define CB_GLOBAL_LOSS_PREFIX "cali-bpf.lost."
#define CB_GLOBAL_META_PREFIX "run."

/* Before a kind's name: a thread's origin, which must stay out of the record's own path. */
#define CB_ORIGIN_PREFIX "thread.origin."

#define CB_N_KINDS (CB_KIND_OVERFLOW + 1)

/* The members of a CbStats, from CB_FIELD_VISITS or CB_FIELD_ITERATIONS on. */
typedef enum {
    CB_STATS_COUNT,
    CB_STATS_SUM,
    CB_STATS_MIN,
    CB_STATS_MAX,
    CB_STATS_SQUARED_DEVIATIONS,
    CB_STATS_HISTOGRAM,
    CB_N_STATS_FIELDS
} CbStatsField;

typedef enum {
    /* One chain of nodes, in this order. The indexes tell apart those that are otherwise equal. */
    CB_FIELD_PROGRAM,
    CB_FIELD_COMMAND,
    CB_FIELD_BUILD_ID,
    CB_FIELD_RANK,
    CB_FIELD_PID,
    CB_FIELD_PROCESSES_MERGED,
    CB_FIELD_PROCESS_INDEX,
    CB_FIELD_THREAD_NAME,
    CB_FIELD_TID,
    CB_FIELD_THREADS_MERGED,
    CB_FIELD_THREAD_INDEX,
    /* Immediate. */
    CB_FIELD_COUNT,
    CB_FIELD_OPEN,
    CB_FIELD_THREADS,
    CB_FIELD_SELF,
    CB_FIELD_OVERHEAD,
    CB_FIELD_SLOWEST_ITERATION,
    CB_FIELD_VISITS,
    CB_FIELD_ITERATIONS = CB_FIELD_VISITS + CB_N_STATS_FIELDS,
    CB_FIELD_COUNTERS = CB_FIELD_ITERATIONS + CB_N_STATS_FIELDS,
    /* Immediate, and derived from the others for tools that only add columns up. */
    CB_FIELD_RECORDS = CB_FIELD_COUNTERS + CB_N_COUNTERS,
    CB_FIELD_INCLUSIVE,
    CB_FIELD_USER,
    CB_FIELD_SYSTEM,
    CB_N_FIELDS
} CbField;

typedef struct {
    const char *name;
    CbType type;
    uint32_t properties;
} CbFieldInfo;

extern const CbFieldInfo cb_fields[CB_N_FIELDS];
