#include "loader/tables/node_tallies.h"

#include "loader/tables/syscalls.h"

#include <unistd.h>

G_STATIC_ASSERT(CB_MOST_COUNTERS == CB_MAX_COUNTERS);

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

void cb_node_add_exact_tallies(const CbCounterList *list, const struct cb_node *node,
                               CbMetrics *metrics)
{
    for (unsigned i = 0; i < list->n_events; i++) {
        const CbCounterSource source = cb_counter_source(list, i);
        if (source != CB_SOURCE_NONE && source != CB_SOURCE_METER)
            cb_metrics_add(metrics, CB_METRIC_EVENTS, list->events[i].name,
                           source == CB_SOURCE_FAULTS     ? node->page_faults
                           : source == CB_SOURCE_SWITCHES ? node->context_switches
                                                          : 0);
    }
    if (list->io)
        add_transfers(metrics, CB_READS | CB_WRITES, 0, 0);
}

static void add_events(CbMetrics *metrics, const char *name, const struct cb_reading *reading)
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

static void add_calls(const CbCounterList *list, uint32_t which, const struct cb_calls *calls,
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

void cb_node_add_tally(const CbCounterList *list, const struct cb_node *node, uint64_t open_ns,
                       CbMetrics *metrics)
{
    const uint32_t which = (uint32_t)node->name;
    switch ((enum cb_counter_kind)(node->name >> 32)) {
    case CB_EVENTS:
    case CB_UNPLACED_EVENTS:
        add_events(metrics, list->events[which % CB_MOST_COUNTERS].name, &node->reading);
        break;
    case CB_CALL:
        add_calls(list, which, &node->calls, open_ns, metrics);
        break;
    case CB_RESIDENT:
        cb_metrics_add(metrics, CB_METRIC_MAX_RSS, NULL,
                       node->max_resident_pages * (uint64_t)getpagesize());
        break;
    }
}
