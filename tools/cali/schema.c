#include "tools/cali/schema.h"

enum {
    OF_PROCESS = CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS,
    OF_THREAD = CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS,
    VALUE = OF_THREAD | CB_PROPERTY_AS_VALUE,
    SUM = VALUE | CB_PROPERTY_AGGREGATABLE,
    HIDDEN = CB_PROPERTY_HIDDEN,
};

/* clang-format off */
#define STATS_FIELDS(first, prefix) \
    [(first) + CB_STATS_COUNT] = {prefix ".count", CB_TYPE_UINT, SUM}, \
    [(first) + CB_STATS_SUM] = {prefix ".sum.ns", CB_TYPE_UINT, SUM}, \
    [(first) + CB_STATS_MIN] = {prefix ".min.ns", CB_TYPE_UINT, VALUE}, \
    [(first) + CB_STATS_MAX] = {prefix ".max.ns", CB_TYPE_UINT, VALUE}, \
    [(first) + CB_STATS_SQUARED_DEVIATIONS] = \
        {prefix ".squared_deviations", CB_TYPE_DOUBLE, VALUE | HIDDEN}, \
    [(first) + CB_STATS_HISTOGRAM] = {prefix ".histogram", CB_TYPE_STRING, VALUE | HIDDEN}
/* clang-format on */

const char *const cb_quantity_prefixes[] = {"count#", "sum#", "min#", "max#", "rest#"};

const CbFieldInfo cb_fields[CB_N_FIELDS] = {
    [CB_FIELD_RUN] = {"bench.run", CB_TYPE_UINT, OF_PROCESS},
    [CB_FIELD_PROGRAM] = {"process.program", CB_TYPE_STRING, OF_PROCESS},
    [CB_FIELD_COMMAND] = {"process.command", CB_TYPE_STRING, OF_PROCESS},
    [CB_FIELD_BUILD_ID] = {"process.build_id", CB_TYPE_STRING, OF_PROCESS},
    [CB_FIELD_RANK] = {"mpi.rank", CB_TYPE_INT, OF_PROCESS},
    [CB_FIELD_RANKS] = {"process.ranks", CB_TYPE_UINT, OF_PROCESS},
    [CB_FIELD_PID] = {"process.id", CB_TYPE_INT, OF_PROCESS},
    [CB_FIELD_PROCESSES_MERGED] = {"process.merged", CB_TYPE_UINT, OF_PROCESS},
    [CB_FIELD_PROCESSES_CONTINUED] = {"process.continued", CB_TYPE_UINT, OF_PROCESS | HIDDEN},
    [CB_FIELD_PROCESS_INDEX] = {"process.index", CB_TYPE_UINT, OF_PROCESS},
    [CB_FIELD_THREAD_NAME] = {"thread.name", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_TID] = {"thread.id", CB_TYPE_INT, OF_THREAD},
    [CB_FIELD_THREADS_MERGED] = {"thread.merged", CB_TYPE_UINT, OF_THREAD},
    [CB_FIELD_THREADS_CONTINUED] = {"thread.continued", CB_TYPE_UINT, OF_THREAD | HIDDEN},
    [CB_FIELD_THREAD_INDEX] = {"thread.index", CB_TYPE_UINT, OF_THREAD},
    [CB_FIELD_SLOWEST_ITERATION] = {"iteration.slowest", CB_TYPE_INT, VALUE},
    [CB_FIELD_SERIES] = {"iteration.series", CB_TYPE_STRING, VALUE | HIDDEN},
    [CB_FIELD_MPI_TIMES] = {"mpi.times", CB_TYPE_STRING, VALUE | HIDDEN},
    STATS_FIELDS(CB_FIELD_VISITS, "visit"),
    STATS_FIELDS(CB_FIELD_ITERATIONS, "iteration"),
    [CB_FIELD_RECORDS] = {"count", CB_TYPE_UINT, VALUE},
    [CB_FIELD_INCLUSIVE] = {"time.inclusive.duration.ns", CB_TYPE_UINT, SUM},
    [CB_FIELD_USER] = {"time.user.ns", CB_TYPE_UINT, SUM},
    [CB_FIELD_SYSTEM] = {"time.system.ns", CB_TYPE_UINT, SUM},
    [CB_FIELD_STACK_MODULE] = {"stack.module", CB_TYPE_STRING, OF_THREAD | HIDDEN},
    [CB_FIELD_STACK_FILE] = {"stack.file", CB_TYPE_STRING, OF_THREAD | HIDDEN},
    [CB_FIELD_STACK_LINE] = {"stack.line", CB_TYPE_UINT, OF_THREAD | HIDDEN},
    [CB_FIELD_STACK_INLINED] = {"stack.inlined", CB_TYPE_BOOL, OF_THREAD | HIDDEN},
    [CB_FIELD_STACK_FUNCTION] = {"stack.function", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_SAMPLE_EVENT] = {"sample.event", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_SAMPLE_MODULE] = {"sample.module", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_SAMPLE_FUNCTION] = {"sample.function", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_SAMPLE_FILE] = {"sample.file", CB_TYPE_STRING, OF_THREAD},
    [CB_FIELD_SAMPLE_LINE] = {"sample.line", CB_TYPE_UINT, OF_THREAD},
    [CB_FIELD_SAMPLE_COUNT] = {"sample.count", CB_TYPE_UINT, SUM},
    [CB_FIELD_SAMPLE_WEIGHT] = {"sample.weight", CB_TYPE_UINT, SUM},
#define FIXED(id, attribute, ...) [CB_FIELD_OF(CB_METRIC_##id)] = {attribute, CB_TYPE_UINT, SUM},
#define COUNTER(...)
#include "loader/model/metrics.def"
};

const CbNode *cb_node_field(const CbNode *node, CbField field)
{
    node = cb_node_find(node, cb_fields[field].name);
    return node && node->attribute->type == cb_fields[field].type ? node : NULL;
}

const CbAttribute *cb_counter_declare(CbStore *store, const char *name, const CbMetric *metric)
{
    return cb_store_attribute(store, name, CB_TYPE_UINT,
                              metric->merge == CB_MERGE_SUM ? SUM : VALUE, NULL);
}
