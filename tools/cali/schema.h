/* The attributes that hold a profile in records. docs/file-format.md describes each. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"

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
/* A number that tells one trace from another, and finds its exact profile (embedded.h). */
#define CB_GLOBAL_TRACE "cali-bpf.trace"
/* Before a field's name. A channel's trace has only Caliper's attributes in its records. It says
 * whose the next ones are by repeating the line of a node: the thread's id, below its other fields.
 */
#define CB_TRACE_OWNER_PREFIX "cali-bpf.of."
#define CB_GLOBAL_LOSS_PREFIX "cali-bpf.lost."
#define CB_GLOBAL_META_PREFIX "run."

/* Before a kind's name: a thread's origin, which must stay out of the record's own path. */
#define CB_ORIGIN_PREFIX "thread.origin."
#define CB_ROW_ORIGIN_PREFIX "worker.origin." /* the same for a row's */

/* The kinds that are one attribute each. */
#define CB_N_KINDS (CB_KIND_OVERFLOW + 1)

#define CB_PROPERTIES_QUIET (CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS)
#define CB_PROPERTIES_HIDDEN (CB_PROPERTIES_QUIET | CB_PROPERTY_HIDDEN)
#define CB_PROPERTIES_GLOBAL                                                                       \
    (CB_PROPERTY_GLOBAL | CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS)

/* The attributes of a quantity: one of cb_quantity_prefixes, and its name. */
typedef enum {
    CB_QUANTITY_COUNT,
    CB_QUANTITY_SUM,
    CB_QUANTITY_MIN,
    CB_QUANTITY_MAX,
    CB_QUANTITY_REST, /* what the sum lost to rounding */
    CB_N_QUANTITY_PARTS
} CbQuantityPart;

extern const char *const cb_quantity_prefixes[CB_N_QUANTITY_PARTS];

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
    CB_FIELD_RUN,
    CB_FIELD_PROGRAM,
    CB_FIELD_COMMAND,
    CB_FIELD_BUILD_ID,
    CB_FIELD_RANK,
    CB_FIELD_RANKS,
    CB_FIELD_PID,
    CB_FIELD_PROCESSES_MERGED,
    CB_FIELD_PROCESSES_CONTINUED,
    CB_FIELD_PROCESS_INDEX,
    CB_FIELD_THREAD_NAME,
    CB_FIELD_TID,
    CB_FIELD_THREADS_MERGED,
    CB_FIELD_THREADS_CONTINUED,
    CB_FIELD_THREAD_INDEX,
    /* Immediate. */
    CB_FIELD_METRICS, /* see CB_FIELD_OF */
    CB_FIELD_SLOWEST_ITERATION = CB_FIELD_METRICS + CB_FIRST_OS_METRIC,
    CB_FIELD_SERIES,
    CB_FIELD_MPI_TIMES,
    CB_FIELD_VISITS,
    CB_FIELD_ITERATIONS = CB_FIELD_VISITS + CB_N_STATS_FIELDS,
    CB_FIELD_OS_METRICS = CB_FIELD_ITERATIONS + CB_N_STATS_FIELDS,
    /* Immediate, and derived from the others for tools that only add columns up. */
    CB_FIELD_RECORDS = CB_FIELD_OS_METRICS + CB_N_FIXED_METRICS - CB_FIRST_OS_METRIC,
    CB_FIELD_INCLUSIVE,
    CB_FIELD_USER,
    CB_FIELD_SYSTEM,
    /* Of a sample: two chains of nodes, and two immediate values. */
    CB_FIELD_STACK_MODULE,
    CB_FIELD_STACK_FILE,
    CB_FIELD_STACK_LINE,
    CB_FIELD_STACK_INLINED,
    CB_FIELD_STACK_FUNCTION,
    CB_FIELD_SAMPLE_EVENT,
    CB_FIELD_SAMPLE_MODULE,
    CB_FIELD_SAMPLE_FUNCTION,
    CB_FIELD_SAMPLE_FILE,
    CB_FIELD_SAMPLE_LINE,
    CB_FIELD_SAMPLE_COUNT,
    CB_FIELD_SAMPLE_WEIGHT,
    CB_N_FIELDS
} CbField;

/* The field of a fixed metric. */
#define CB_FIELD_OF(id)                                                                            \
    ((id) +                                                                                        \
     ((id) < CB_FIRST_OS_METRIC ? CB_FIELD_METRICS : CB_FIELD_OS_METRICS - CB_FIRST_OS_METRIC))

typedef struct {
    const char *name;
    CbType type;
    uint32_t properties;
} CbFieldInfo;

extern const CbFieldInfo cb_fields[CB_N_FIELDS];

/* As cb_node_find; NULL too if that attribute has another type than the field's. */
const CbNode *cb_node_field(const CbNode *node, CbField field);

const CbAttribute *cb_counter_declare(CbStore *store, const char *name, const CbMetric *metric);
