#include "loader/tables/nodes.h"

#include "loader/tables/outside_fold.h"
#include "loader/tables/syscalls.h"

#include <unistd.h>

G_STATIC_ASSERT(CB_MOST_COUNTERS == CB_MAX_COUNTERS);
G_STATIC_ASSERT(CB_BUCKET_STEPS == CB_STEPS_PER_POWER_OF_2);

void cb_node_advance(CbTables *tables, struct cb_thread *thread, struct cb_node *top,
                     uint64_t now_ns)
{
    if (thread->leaving && tables->map_elements) /* in an arena: ended, and not yet retired */
        return;
    here.tables = tables;
    if (tables->estimate)
        tables->estimate(tables, thread, top, now_ns);
    collect_time_until(thread, now_ns);
    split_time(thread, top, now_ns, 0);
}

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

static uint64_t cpu_ns_of(const struct cb_node *node)
{
    return excess(node->self_ns, node->blocked_ns + node->runqueue_ns);
}

CbMetrics cb_node_self_metrics(const CbTables *tables, const struct cb_thread *thread,
                               const struct cb_node *node)
{
    CbMetrics metrics = {
        .self_ns = node->self_ns,
        .uncertain_ns = node->uncertain_ns,
        .measured = CB_OS_METRICS & ~(tables->unmeasured ? tables->unmeasured(tables, thread) : 0),
        .cpu_ns = cpu_ns_of(node),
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

/* ---- --counters ---- */

static void add_transfers(CbMetrics *metrics, unsigned transfer, uint64_t calls, uint64_t bytes)
{
    if (transfer & CB_READS) {
        cb_metrics_add(metrics, CB_METRIC_READS, NULL, calls);
        cb_metrics_add(metrics, CB_METRIC_BYTES_READ, NULL, bytes);
    }
    if (transfer & CB_WRITES) {
        cb_metrics_add(metrics, CB_METRIC_WRITES, NULL, calls);
        cb_metrics_add(metrics, CB_METRIC_BYTES_WRITTEN, NULL, bytes);
    }
}

void cb_node_add_exact_counters(const CbCounterList *list, const struct cb_node *node,
                                CbMetrics *metrics)
{
    const gboolean has_events = cb_metrics_has(metrics, CB_METRIC_PAGE_FAULTS);
    for (unsigned i = 0; i < list->n_events && has_events; i++) {
        const CbCounterSource source = cb_counter_source(list, i);
        if (source != CB_SOURCE_NONE && source != CB_SOURCE_METER)
            cb_metrics_add(metrics, CB_METRIC_EVENTS, list->events[i].name,
                           source == CB_SOURCE_FAULTS     ? node->page_faults
                           : source == CB_SOURCE_SWITCHES ? node->context_switches
                           : source == CB_SOURCE_CPU_TIME ? cpu_ns_of(node)
                                                          : 0);
    }
    if (list->io)
        add_transfers(metrics, CB_READS | CB_WRITES, 0, 0);
}

static void add_perf_events(CbMetrics *metrics, const char *name, const struct cb_reading *reading)
{
    uint64_t count = reading->count;
    if (!count)
        return;
    if (reading->running_ns && reading->enabled_ns > reading->running_ns) {
        count = (uint64_t)((__uint128_t)count * reading->enabled_ns / reading->running_ns);
        cb_metrics_add(metrics, CB_METRIC_ESTIMATED_EVENTS, name, count - reading->count);
    }
    cb_metrics_add(metrics, CB_METRIC_EVENTS, name, count);
}

static void add_syscalls(const CbCounterList *list, uint32_t which, const struct cb_calls *calls,
                         uint64_t open_ns, CbMetrics *metrics)
{
    const uint32_t call = which % CB_CALL_AS_SLEEP;
    const unsigned transfer = list->io ? cb_syscall_transfer(call) : 0;
    add_transfers(metrics, transfer, calls->count, calls->sum_results);
    if (!list->syscalls)
        return;
    g_autofree char *name = cb_syscall_name(call);
    cb_metrics_add(metrics, CB_METRIC_SYSCALL_COUNT, name, calls->count);
    cb_metrics_add(metrics, CB_METRIC_SYSCALL_NS, name, calls->sum_ns + open_ns);
    if (which >= CB_CALL_AS_SLEEP) {
        cb_metrics_add(metrics, CB_METRIC_SLEEP_COUNT, name, calls->count);
        cb_metrics_add(metrics, CB_METRIC_SLEEP_NS, name, calls->sum_ns + open_ns);
    }
}

void cb_node_add_counter(const CbCounterList *list, const struct cb_node *node, uint64_t open_ns,
                         CbMetrics *metrics)
{
    const uint32_t which = (uint32_t)node->name;
    switch ((enum cb_counter_kind)(node->name >> 32)) {
    case CB_EVENTS:
    case CB_UNPLACED_EVENTS:
        add_perf_events(metrics, list->events[which % CB_MOST_COUNTERS].name, &node->reading);
        break;
    case CB_CALL:
        add_syscalls(list, which, &node->calls, open_ns, metrics);
        break;
    case CB_RESIDENT:
        cb_metrics_add(metrics, CB_METRIC_MAX_RSS, NULL,
                       node->max_resident_pages * (uint64_t)getpagesize());
        break;
    }
}
