/* What the services other than event and timer put in snapshots, from a row's other numbers. */
#include "loader/model/monitor.h"
#include "tools/recipes/counter_names.h"
#include "tools/recipes/snapshot_parts.h"

#include <unistd.h>

#define READ_TIME "io.read.ns"
#define WRITE_TIME "io.write.ns"

/* Whether a service takes a snapshot for each of its values. Others are read at the marks. */
static gboolean has_own_snapshots(const CbQuantity *quantity)
{
    static const char *const prefixes[] = {
        CB_PUSHED_SNAPSHOTS, "mpi.",       "total.",     "iter.", "event.duration.ns",
        "alloc.total_size",  "alloc.size", "alloc.tally"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(quantity->attribute, prefixes[i]))
            return TRUE;
    return FALSE;
}

/* It is in each such snapshot, and no other of these is. */
static gboolean counts_snapshots(const CbQuantity *quantity)
{
    static const char *const names[] = {"mpi.send.count",
                                        "mpi.recv.count",
                                        "mpi.coll.count",
                                        "total.send.count",
                                        "iter.count",
                                        "event.duration.ns",
                                        NULL};
    return g_strv_contains(names, quantity->attribute);
}

static gboolean add_quantities(const CbSnapshotter *maker, const CbRow *row,
                               const CbRegionContext *context, const CbNode *others)
{
    const gboolean is_async = cb_path_is_async_event(row->path);
    if (is_async && !maker->has_async_events)
        return FALSE;
    if (is_async)
        others = cb_service_node(maker, others, "async.end", CB_TYPE_STRING,
                                 (CbValue){.s = row->path->name});
    /* Caliper ends the gaps of MPI_Irecv before this one call begins. */
    if (is_async && context->node && g_str_equal(context->node->value.s, "MPI_Waitall"))
        context = context->parent;
    CbSum *sum = NULL;
    gboolean has_counts = FALSE;
    for (uint32_t i = 0; i < row->metrics.n_quantities; i++) {
        const CbQuantity *quantity = &row->metrics.quantities[i];
        const gboolean is_pushes = g_str_equal(quantity->attribute, CB_PUSHED_SNAPSHOTS);
        if (!has_own_snapshots(quantity) || (is_pushes && !maker->has_only_pushes))
            continue;
        sum = cb_sums_at(maker->sums, context->node, others, context->closed);
        if (is_pushes) {
            sum->count += quantity->count;
            continue;
        }
        has_counts |= g_str_equal(quantity->attribute, CB_ITERATION_COUNT);
        sum->count += !maker->has_only_pushes && counts_snapshots(quantity) ? quantity->count : 0;
        cb_sum_add(sum, quantity,
                   g_str_equal(quantity->attribute, "alloc.tally")
                       ? CB_PART_OF_MAX | CB_PART_HAS_NO_PREFIX
                       : CB_PARTS_OF_ALL);
        if (g_str_equal(quantity->attribute, "alloc.size"))
            cb_sum_add_number(sum, "alloc.count", quantity->count,
                              CB_PART_OF_SUM | CB_PART_HAS_NO_PREFIX);
    }
    if (maker->has_loop_statistics && row->metrics.iterations.count > 0) {
        sum = cb_sums_at(maker->sums, context->node, others, context->opened + 1);
        sum->count += row->metrics.iterations.count;
        cb_sum_add_durations(sum, "iter.duration.ns", &row->metrics.iterations);
        /* Only the in-process collector counts those of each visit. */
        if (!has_counts && row->metrics.count == 1 && !row->metrics.open && !row->group)
            cb_sum_add_number(sum, CB_ITERATION_COUNT, row->metrics.iterations.count,
                              CB_PART_OF_MAX);
    }
    return sum != NULL;
}

typedef struct {
    uint64_t bytes, calls;
    const CbQuantity *times; /* NULL unless each call was timed */
} Transfers;

static Transfers find_transfers(const CbSnapshotter *maker, const CbMetrics *metrics,
                                gboolean is_read)
{
    Transfers found = {0};
    if (!maker->has_io)
        return found;
    cb_counters_get(&metrics->counters,
                    is_read ? CB_ATTRIBUTE(BYTES_READ) : CB_ATTRIBUTE(BYTES_WRITTEN), &found.bytes);
    cb_counters_get(&metrics->counters, is_read ? CB_ATTRIBUTE(READS) : CB_ATTRIBUTE(WRITES),
                    &found.calls);
    for (uint32_t i = 0; maker->has_timer && found.bytes > 0 && i < metrics->n_quantities; i++)
        if (g_str_equal(metrics->quantities[i].attribute, is_read ? READ_TIME : WRITE_TIME) &&
            metrics->quantities[i].count == found.calls)
            found.times = &metrics->quantities[i];
    return found;
}

static gboolean add_io(const CbSnapshotter *maker, const CbRow *row, const CbRegionContext *context,
                       const CbNode *others, gboolean is_read)
{
    const Transfers found = find_transfers(maker, &row->metrics, is_read);
    if (found.bytes == 0)
        return FALSE;
    others = cb_service_node(maker, others, "io.region", CB_TYPE_STRING,
                             (CbValue){.s = is_read ? "read" : "write"});
    CbSum *sum = cb_sums_at(maker->sums, context->node, others, context->closed + 1);
    sum->count += found.calls;
    cb_sum_add_number(sum, is_read ? CB_ATTRIBUTE(BYTES_READ) : CB_ATTRIBUTE(BYTES_WRITTEN),
                      found.bytes, CB_PART_OF_SUM | CB_PART_OF_AVG);
    if (found.times)
        cb_sum_add_number(sum, "time.duration.ns", (uint64_t)found.times->sum, CB_PART_OF_SUM);
    return TRUE;
}

uint64_t cb_figures_time_of_events(const CbSnapshotter *maker, const CbMetrics *metrics)
{
    const CbQuantity *reads = find_transfers(maker, metrics, TRUE).times;
    const CbQuantity *writes = find_transfers(maker, metrics, FALSE).times;
    return MIN((uint64_t)((reads ? reads->sum : 0) + (writes ? writes->sum : 0)), metrics->self_ns);
}

gboolean cb_figures_add_events(const CbSnapshotter *maker, const CbRow *row,
                               const CbRegionContext *context, const CbNode *others)
{
    gboolean any = add_quantities(maker, row, context, others);
    any |= add_io(maker, row, context, others, TRUE);
    any |= add_io(maker, row, context, others, FALSE);
    return any;
}

static void add_cpu_times(const CbMetrics *metrics, CbSum *sum)
{
    for (CbMetricId id = CB_FIRST_OS_METRIC; id <= CB_METRIC_PAGE_FAULTS; id++)
        if (cb_metrics_has(metrics, id))
            cb_sum_add_number(sum, cb_metric_table[id].attribute, metrics->fixed[id],
                              CB_PART_OF_SUM);
    uint64_t user_ns = 0;
    if (cb_metrics_user_ns(metrics, &user_ns)) {
        cb_sum_add_number(sum, "time.user.ns", user_ns, CB_PART_OF_SUM);
        cb_sum_add_number(sum, "time.system.ns", metrics->cpu_ns - user_ns, CB_PART_OF_SUM);
    }
}

void cb_figures_add_readings(const CbSnapshotter *maker, const CbRow *row, CbSum *sum)
{
    const CbMetrics *metrics = &row->metrics;
    gboolean has_sizes = FALSE;
    for (uint32_t i = 0; i < metrics->n_quantities; i++) {
        const char *name = metrics->quantities[i].attribute;
        has_sizes |= g_str_has_prefix(name, "memstat.");
        if (!has_own_snapshots(&metrics->quantities[i]) && !g_str_equal(name, READ_TIME) &&
            !g_str_equal(name, WRITE_TIME))
            cb_sum_add(sum, &metrics->quantities[i], CB_PARTS_OF_ALL);
    }
    uint64_t value = 0;
    if (maker->has_memstat && !has_sizes &&
        cb_counters_get(&metrics->counters, CB_ATTRIBUTE(MAX_RSS), &value))
        cb_sum_add_number(sum, "memstat.vmrss", value / (uint64_t)getpagesize(), CB_PART_OF_MAX);
    for (guint i = 0; i < maker->counters->len; i++) {
        const CbCounterName *name = maker->counters->pdata[i];
        if (name->counter && cb_counters_get(&metrics->counters, name->counter, &value))
            cb_sum_add_number(sum, name->attribute, value, CB_PART_OF_SUM | CB_PART_OF_AVG);
    }
    if (maker->has_cpu_times)
        add_cpu_times(metrics, sum);
}
