#include "loader/model/series.h"

#include "loader/model/value.h"

#include <inttypes.h>
#include <string.h>

void cb_series_clear(CbSeries *series)
{
    g_free(series->spans);
    *series = (CbSeries){0};
}

static void add_span(CbSeries *series, uint32_t index, const CbSpan *span)
{
    if (index == series->n_spans) {
        series->spans = g_renew(CbSpan, series->spans, ++series->n_spans);
        series->spans[index] = *span;
        return;
    }
    CbSpan *sum = &series->spans[index];
    sum->count += span->count;
    sum->sum_ns += span->sum_ns;
    sum->max_ns = MAX(sum->max_ns, span->max_ns);
}

static void widen(CbSeries *series)
{
    CbSeries wider = {.width = series->width * 2};
    for (uint32_t i = 0; i < series->n_spans; i++)
        add_span(&wider, i / 2, &series->spans[i]);
    g_free(series->spans);
    *series = wider;
}

void cb_series_add(CbSeries *series, int64_t number, uint64_t duration_ns)
{
    series->width = MAX(series->width, 1);
    gboolean has_room =
        series->n_spans > 0 && series->spans[series->n_spans - 1].count < series->width;
    if (!has_room && series->n_spans == CB_MAX_SPANS)
        widen(series);
    add_span(series, series->n_spans - has_room, &(CbSpan){number, 1, duration_ns, duration_ns});
}

void cb_series_merge(CbSeries *into, const CbSeries *from)
{
    if (from->n_spans == 0)
        return;
    if (into->n_spans == 0)
        into->width = from->width;
    while (into->width < from->width)
        widen(into);
    for (uint32_t i = 0; i < from->n_spans; i++)
        add_span(into, (uint32_t)(i / (into->width / from->width)), &from->spans[i]);
}

CbSeries cb_series_join(const CbSeries *parts, size_t n_parts)
{
    CbSeries whole = {.width = 1};
    uint64_t total = 0;
    for (size_t p = 0; p < n_parts; p++)
        for (uint32_t i = 0; i < parts[p].n_spans; i++)
            total += parts[p].spans[i].count;
    while (whole.width * CB_MAX_SPANS < total)
        whole.width *= 2;

    uint64_t done = 0;
    for (size_t p = 0; p < n_parts; p++) {
        for (uint32_t i = 0; i < parts[p].n_spans; i++) {
            add_span(&whole, (uint32_t)MIN(done / whole.width, whole.n_spans), &parts[p].spans[i]);
            done += parts[p].spans[i].count;
        }
    }
    return whole;
}

void cb_series_append(GString *out, const CbSeries *series)
{
    g_string_append_printf(out, "%" PRIu64, series->width);
    for (uint32_t i = 0; i < series->n_spans; i++) {
        const CbSpan *span = &series->spans[i];
        g_string_append_printf(out, " %" PRId64 ":%" PRIu64 ":%" PRIu64 ":%" PRIu64,
                               span->first_iteration, span->count, span->sum_ns, span->max_ns);
    }
}

static const char *scan_after_colon(const char *at, uint64_t *number)
{
    return at && *at == ':' ? cb_scan_uint(at + 1, number) : NULL;
}

static gboolean is_blank(const char *text)
{
    return text[strspn(text, " \t")] == '\0';
}

gboolean cb_series_parse(const char *text, CbSeries *series)
{
    CbSpan spans[CB_MAX_SPANS];
    CbSeries read = {.spans = spans};
    const char *at = cb_scan_uint(text, &read.width);
    while (at && *at == ' ' && !is_blank(at) && read.n_spans < CB_MAX_SPANS) {
        CbSpan *span = &spans[read.n_spans++];
        gboolean negative = at[1] == '-';
        uint64_t first = 0;
        at = cb_scan_uint(at + 1 + negative, &first);
        span->first_iteration = (int64_t)(negative ? -first : first);
        at = scan_after_colon(at, &span->count);
        at = scan_after_colon(at, &span->sum_ns);
        at = scan_after_colon(at, &span->max_ns);
    }
    if (!at || !is_blank(at) || __builtin_popcountll(read.width) != 1)
        return FALSE;
    cb_series_merge(series, &read);
    return TRUE;
}
