#include "tools/cali/spans.h"

typedef struct {
    uint64_t ns;
    gboolean is_end;
    int64_t number;
} Loose;

#define MAX_RUNS 1024

typedef struct {
    CbMoment start;
    CbSeries series;
} Run;

static void clear_run(gpointer run)
{
    cb_series_clear(&((Run *)run)->series);
}

static int compare_runs(gconstpointer left, gconstpointer right)
{
    const Run *a = left;
    const Run *b = right;
    return (a->start.ns > b->start.ns) - (a->start.ns < b->start.ns);
}

/* Leaves no run. */
static Run join_runs(GArray *runs)
{
    g_array_sort(runs, compare_runs);
    g_autofree CbSeries *parts = g_new(CbSeries, runs->len);
    for (guint i = 0; i < runs->len; i++)
        parts[i] = g_array_index(runs, Run, i).series;
    Run whole = {g_array_index(runs, Run, 0).start, cb_series_join(parts, runs->len)};
    g_array_set_size(runs, 0);
    return whole;
}

static CbSeries *find_series(CbSpans *spans, const CbMoment *now)
{
    if (!spans->runs) {
        spans->runs = g_array_new(FALSE, FALSE, sizeof(Run));
        g_array_set_clear_func(spans->runs, clear_run);
    }
    GArray *runs = spans->runs;
    if (runs->len == 0 || g_array_index(runs, Run, runs->len - 1).start.piece != now->piece) {
        if (runs->len == MAX_RUNS) {
            Run joined = join_runs(runs);
            g_array_append_val(runs, joined);
        }
        g_array_append_vals(runs, &(Run){.start = *now}, 1);
    }
    return &g_array_index(runs, Run, runs->len - 1).series;
}

static void add_span(CbSpans *spans, const CbMoment *now, uint64_t duration_ns, int64_t number)
{
    if (spans->keeps_series)
        cb_series_add(find_series(spans, now), number, duration_ns);
    if (spans->stats.count == 0 || duration_ns > spans->stats.max_ns)
        spans->slowest = number;
    cb_stats_add(&spans->stats, duration_ns);
}

static void add_loose(CbSpans *spans, Loose loose)
{
    if (!spans->loose)
        spans->loose = g_array_new(FALSE, FALSE, sizeof(Loose));
    g_array_append_val(spans->loose, loose);
}

static void set_aside_begin(CbSpans *spans)
{
    if (spans->since.known)
        add_loose(spans, (Loose){.ns = spans->since.ns});
    spans->since.known = FALSE;
}

void cb_spans_begin(CbSpans *spans, const CbMoment *now)
{
    if (spans->since.piece != now->piece)
        set_aside_begin(spans);
    spans->since = *now;
    spans->begins++;
}

void cb_spans_end(CbSpans *spans, const CbMoment *now, const uint64_t *stated_ns, int64_t number)
{
    if (stated_ns) {
        add_span(spans, now, *stated_ns, number);
    } else if (now->known && spans->since.known && spans->since.piece == now->piece) {
        add_span(spans, now, now->ns - spans->since.ns, number);
    } else if (now->known) {
        set_aside_begin(spans);
        add_loose(spans, (Loose){now->ns, TRUE, number});
    }
    spans->since.known = FALSE;
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const Loose *a = left;
    const Loose *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

static void pair_loose(CbSpans *spans)
{
    set_aside_begin(spans);
    g_autoptr(GArray) halves = g_steal_pointer(&spans->loose);
    if (!halves)
        return;
    g_array_sort(halves, compare_times);
    const Loose *loose = (const Loose *)halves->data;
    /* If they do not alternate, they are of threads that the file does not tell apart. */
    for (guint i = 1; i < halves->len; i++)
        if (loose[i].is_end == loose[i - 1].is_end)
            return;
    for (guint i = 1; i < halves->len; i++)
        if (loose[i].is_end)
            add_span(spans, &(CbMoment){TRUE, UINT64_MAX - i, loose[i - 1].ns},
                     loose[i].ns - loose[i - 1].ns, loose[i].number);
}

void cb_spans_finish(CbSpans *spans)
{
    pair_loose(spans);
    if (spans->runs && spans->runs->len > 0)
        spans->series = join_runs(spans->runs).series;
}

void cb_spans_clear(CbSpans *spans)
{
    cb_stats_clear(&spans->stats);
    if (spans->loose)
        g_array_unref(spans->loose);
    if (spans->runs)
        g_array_unref(spans->runs);
    cb_series_clear(&spans->series);
    *spans = (CbSpans){0};
}
