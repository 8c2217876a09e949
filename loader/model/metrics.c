#include "loader/model/metrics.h"

#include <math.h>
#include <string.h>

/* ---- The table ---- */

const CbMetric cb_metric_table[CB_N_METRICS] = {
#define FIXED(id, ...) {__VA_ARGS__},
#define COUNTER FIXED
#include "loader/model/metrics.def"
};
G_STATIC_ASSERT(offsetof(CbMetrics, system_ticks) == CB_METRIC_SYSTEM_TICKS * sizeof(uint64_t));

const CbMetric *cb_metric_find(const char *name)
{
    for (CbMetricId id = CB_N_FIXED_METRICS; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (metric->label ? g_str_has_prefix(name, metric->attribute) &&
                                (!metric->suffix || g_str_has_suffix(name, metric->suffix))
                          : g_str_equal(name, metric->attribute))
            return metric;
    }
    return NULL;
}

const CbMetric *cb_metric_find_stored(const char *name)
{
    const CbMetric *metric = cb_metric_find(name);
    return metric && !metric->total_of && !metric->is_estimate ? metric : NULL;
}

/* ---- Counters ---- */

const char *cb_counter_member(const CbCounter *counter)
{
    return counter->name + strlen(counter->metric->attribute);
}

/* Whether it is there. *at is its place, or where it would go. */
static gboolean find_counter(const CbCounters *counters, const char *name, uint32_t *at)
{
    uint32_t low = 0, high = counters->n;
    while (low < high) {
        *at = low + (high - low) / 2;
        const char *other = counters->items[*at].name;
        const int order = other == name ? 0 : strcmp(other, name);
        if (order == 0)
            return TRUE;
        if (order < 0)
            low = *at + 1;
        else
            high = *at;
    }
    *at = low;
    return FALSE;
}

void cb_counters_put(CbCounters *counters, const CbCounter *counter)
{
    uint32_t at = 0;
    if (find_counter(counters, counter->name, &at)) {
        uint64_t *known = &counters->items[at].value;
        *known = counter->metric->merge == CB_MERGE_MAX ? MAX(*known, counter->value)
                                                        : *known + counter->value;
        return;
    }
    counters->items = g_renew(CbCounter, counters->items, counters->n + 1);
    CbCounter *place = &counters->items[at];
    memmove(place + 1, place, (counters->n++ - at) * sizeof *place);
    *place = *counter;
}

void cb_counters_add(CbCounters *counters, const char *name, uint64_t value)
{
    const CbCounter counter = {g_intern_string(name), cb_metric_find(name), value};
    g_assert(counter.metric);
    cb_counters_put(counters, &counter);
}

void cb_counters_merge(CbCounters *into, const CbCounters *from)
{
    for (uint32_t i = 0; i < from->n; i++)
        cb_counters_put(into, &from->items[i]);
}

gboolean cb_counters_get(const CbCounters *counters, const char *name, uint64_t *value)
{
    uint32_t at = 0;
    if (!find_counter(counters, name, &at))
        return FALSE;
    *value = counters->items[at].value;
    return TRUE;
}

void cb_counters_clear(CbCounters *counters)
{
    g_free(counters->items);
    *counters = (CbCounters){0};
}

/* ---- A row's numbers ---- */

void cb_metrics_add(CbMetrics *metrics, CbMetricId id, const char *member, uint64_t value)
{
    if (id < CB_N_FIXED_METRICS) {
        metrics->fixed[id] += value;
        metrics->measured |= 1U << id & CB_OS_METRICS;
        return;
    }
    g_autofree char *name = g_strconcat(cb_metric_table[id].attribute, member, NULL);
    cb_counters_add(&metrics->counters, name, value);
}

void cb_metrics_clear(CbMetrics *metrics)
{
    cb_stats_clear(&metrics->visits);
    cb_stats_clear(&metrics->iterations);
    cb_series_clear(&metrics->series);
    cb_mpi_times_clear(&metrics->mpi);
    cb_counters_clear(&metrics->counters);
    for (uint32_t i = 0; i < metrics->n_quantities; i++)
        g_free((char *)metrics->quantities[i].attribute);
    g_free(metrics->quantities);
    *metrics = (CbMetrics){0};
}

/* As with fminl, a NaN gives way to a number. Another tool's columns have many. */
static void merge_quantity(CbQuantity *into, const CbQuantity *from)
{
    into->count += from->count;
    if (!isnan(into->sum))
        into->sum += from->sum;
    if (isnan(into->min) || isless(from->min, into->min))
        into->min = from->min;
    if (isnan(into->max) || isgreater(from->max, into->max))
        into->max = from->max;
}

void cb_metrics_add_quantity(CbMetrics *metrics, const CbQuantity *quantity)
{
    if (quantity->count == 0)
        return;
    const uint32_t n = metrics->n_quantities;
    uint32_t at = 0;
    for (uint32_t end = n; at < end;) {
        const uint32_t middle = at + (end - at) / 2;
        CbQuantity *known = &metrics->quantities[middle];
        int order = strcmp(known->attribute, quantity->attribute);
        order = order ? order : (int)known->type - (int)quantity->type;
        if (order == 0) {
            merge_quantity(known, quantity);
            return;
        }
        at = order < 0 ? middle + 1 : at;
        end = order < 0 ? end : middle;
    }
    /* The room doubles. */
    if ((n & (n - 1)) == 0)
        metrics->quantities = g_renew(CbQuantity, metrics->quantities, n ? 2 * (size_t)n : 1);
    CbQuantity *place = &metrics->quantities[at];
    memmove(place + 1, place, (metrics->n_quantities++ - at) * sizeof *place);
    *place = *quantity;
    place->attribute = g_strdup(quantity->attribute);
}

void cb_metrics_add_series(CbMetrics *metrics, const CbSpan *spans, size_t n)
{
    CbSeries series = {
        .width = 1, .n_spans = (uint32_t)MIN(n, CB_MAX_SPANS), .spans = (CbSpan *)spans};
    while (n > 0 && series.width < MIN(spans[0].count, UINT64_C(1) << 63))
        series.width *= 2;
    cb_series_merge(&metrics->series, &series);
}

void cb_metrics_merge(CbMetrics *into, const CbMetrics *from)
{
    for (CbMetricId id = 0; id < CB_N_FIXED_METRICS; id++)
        into->fixed[id] += from->fixed[id];
    into->uncertain_ns += from->uncertain_ns;
    if (from->iterations.count > 0 &&
        (into->iterations.count == 0 || from->iterations.max_ns > into->iterations.max_ns))
        into->slowest_iteration = from->slowest_iteration;
    cb_stats_merge(&into->visits, &from->visits);
    cb_stats_merge(&into->iterations, &from->iterations);
    into->measured |= from->measured;
    into->unknown |= from->unknown;
    for (uint32_t i = 0; i < from->n_quantities; i++)
        cb_metrics_add_quantity(into, &from->quantities[i]);
    cb_series_merge(&into->series, &from->series);
    cb_mpi_times_add(&into->mpi, from->mpi.items, from->mpi.n);
    cb_counters_merge(&into->counters, &from->counters);
}

gboolean cb_metrics_user_ns(const CbMetrics *metrics, uint64_t *user_ns)
{
    unsigned __int128 user = metrics->user_ticks;
    unsigned __int128 ticks = user + metrics->system_ticks;
    if (!(metrics->measured & 1U << CB_METRIC_CPU_NS) || ticks == 0)
        return FALSE;
    *user_ns = (uint64_t)(metrics->cpu_ns * user / ticks);
    return TRUE;
}
