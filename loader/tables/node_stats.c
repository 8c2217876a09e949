#include "loader/tables/node_stats.h"

G_STATIC_ASSERT(CB_BUCKET_STEPS == CB_STEPS_PER_OCTAVE);

void cb_node_stats(const CbTables *tables, const struct cb_node *node, CbStats *stats)
{
    if (!node->count)
        return;
    *stats = (CbStats){node->count, node->sum_ns, node->min_ns, .max_ns = node->max_ns};

    /* sum of squares - sum^2 / count, in integers as far as that goes. */
    const __uint128_t squares = (__uint128_t)node->squares_high << 64 | node->squares_low;
    const __uint128_t sum_squared = (__uint128_t)node->sum_ns * node->sum_ns;
    const __uint128_t quotient = sum_squared / node->count;
    if (squares > quotient)
        stats->squared_deviations = (double)(squares - quotient) -
                                    (double)(sum_squared % node->count) / (double)node->count;

    /* A thread that runs may add to the histogram after we have copied its count. */
    uint64_t room = node->count;
    for (uint32_t at = node->buckets; at; at = tables->buckets[at].next) {
        const struct cb_log2_bucket *bucket = &tables->buckets[at];
        const uint32_t first = ((bucket->tag & ~CB_BUCKET_FULL) - 1) * CB_BUCKET_STEPS;
        for (uint32_t step = 0; step < CB_BUCKET_STEPS; step++) {
            const uint64_t count = MIN(bucket->counts[step], room);
            room -= count;
            if (count)
                cb_stats_add_bucket(stats, first + step, count);
        }
    }
}

CbMetrics cb_node_counters(const CbTables *tables, const struct cb_node *node)
{
    const uint64_t off_ns = MIN(node->blocked_ns + node->runqueue_ns, node->self_ns);
    CbMetrics metrics = {
        .self_ns = node->self_ns,
        .uncertain_ns = node->uncertain_ns,
        .measured = CB_OS_METRICS & ~tables->unmeasured,
        .cpu_ns = node->self_ns - off_ns,
        .blocked_ns = node->blocked_ns,
        .runqueue_ns = node->runqueue_ns,
        .context_switches = node->context_switches,
        .page_faults = node->page_faults,
        .user_ticks = node->user_ticks,
        .system_ticks = node->system_ticks,
    };
    if (!tables->control->has_run_delay) /* then the two cannot be told apart */
        metrics.measured &= ~(1U << CB_METRIC_BLOCKED_NS | 1U << CB_METRIC_RUNQUEUE_NS);
    return metrics;
}

void cb_node_add_series(const CbTables *tables, const struct cb_node *node, CbMetrics *metrics)
{
    if (!node->series)
        return;
    const struct cb_series series = tables->series[node->series];
    CbSpan spans[CB_SPANS];
    size_t n = 0;
    for (uint64_t left = series.count; left && n < CB_SPANS; left -= spans[n++].count)
        spans[n] = (CbSpan){series.spans[n].first_iteration, MIN(left, 1ULL << series.shift),
                            series.spans[n].sum_ns, series.spans[n].max_ns};
    cb_metrics_add_series(metrics, spans, n);
}

void cb_node_add_quantity(const struct cb_node *node, const char *attribute, CbType type,
                          CbMetrics *metrics)
{
    const struct cb_quantity *from = &node->quantity;
    const __int128 whole = (__int128)((__uint128_t)from->sum_high << 64 | from->sum_low);
    const CbQuantity quantity = {
        attribute,
        type == CB_TYPE_INT || type == CB_TYPE_DOUBLE ? type : CB_TYPE_UINT,
        from->count,
        type == CB_TYPE_DOUBLE ? cb_number_of(type, (CbValue){.u = from->sum_low})
                               : (long double)whole,
        cb_number_of(type, (CbValue){.u = from->min}),
        cb_number_of(type, (CbValue){.u = from->max})};
    if (quantity.count)
        cb_metrics_add_quantity(metrics, &quantity);
}
