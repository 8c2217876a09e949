#include "loader/model/metrics.h"

#include <math.h>
#include <string.h>

void cb_metrics_clear(CbMetrics *metrics)
{
    cb_stats_clear(&metrics->visits);
    cb_stats_clear(&metrics->iterations);
    cb_series_clear(&metrics->series);
    cb_tallies_clear(&metrics->tallies);
    for (uint32_t i = 0; i < metrics->n_quantities; i++)
        g_free((char *)metrics->quantities[i].attribute);
    g_free(metrics->quantities);
    *metrics = (CbMetrics){0};
}

void cb_metrics_add_quantity(CbMetrics *metrics, const CbQuantity *quantity)
{
    if (quantity->count == 0)
        return;
    uint32_t at = 0;
    for (; at < metrics->n_quantities; at++) {
        CbQuantity *known = &metrics->quantities[at];
        int order = strcmp(known->attribute, quantity->attribute);
        order = order ? order : (int)known->type - (int)quantity->type;
        if (order > 0)
            break;
        if (order == 0) {
            known->count += quantity->count;
            known->sum += quantity->sum;
            known->min = fminl(known->min, quantity->min);
            known->max = fmaxl(known->max, quantity->max);
            return;
        }
    }
    metrics->quantities = g_renew(CbQuantity, metrics->quantities, metrics->n_quantities + 1);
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
    into->count += from->count;
    into->open += from->open;
    into->threads += from->threads;
    into->self_ns += from->self_ns;
    into->overhead_ns += from->overhead_ns;
    into->uncertain_ns += from->uncertain_ns;
    if (from->iterations.count > 0 &&
        (into->iterations.count == 0 || from->iterations.max_ns > into->iterations.max_ns))
        into->slowest_iteration = from->slowest_iteration;
    cb_stats_merge(&into->visits, &from->visits);
    cb_stats_merge(&into->iterations, &from->iterations);
    into->measured |= from->measured;
    into->unknown |= from->unknown;
    for (int c = 0; c < CB_N_COUNTERS; c++)
        into->counters[c] += from->counters[c];
    for (uint32_t i = 0; i < from->n_quantities; i++)
        cb_metrics_add_quantity(into, &from->quantities[i]);
    cb_series_merge(&into->series, &from->series);
    cb_tallies_merge(&into->tallies, &from->tallies);
}

gboolean cb_metrics_user_ns(const CbMetrics *metrics, uint64_t *user_ns)
{
    unsigned __int128 user = metrics->counters[CB_COUNTER_USER_TICKS];
    unsigned __int128 ticks = user + metrics->counters[CB_COUNTER_SYSTEM_TICKS];
    if (!(metrics->measured & 1U << CB_COUNTER_CPU_NS) || ticks == 0)
        return FALSE;
    *user_ns = (uint64_t)(metrics->counters[CB_COUNTER_CPU_NS] * user / ticks);
    return TRUE;
}
