#include "tools/cali/pairing.h"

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

static CbSeries *find_series(CbPairing *pairing, const CbMoment *now)
{
    if (!pairing->runs) {
        pairing->runs = g_array_new(FALSE, FALSE, sizeof(Run));
        g_array_set_clear_func(pairing->runs, clear_run);
    }
    GArray *runs = pairing->runs;
    if (runs->len == 0 || g_array_index(runs, Run, runs->len - 1).start.chunk != now->chunk) {
        if (runs->len == MAX_RUNS) {
            Run joined = join_runs(runs);
            g_array_append_val(runs, joined);
        }
        g_array_append_vals(runs, &(Run){.start = *now}, 1);
    }
    return &g_array_index(runs, Run, runs->len - 1).series;
}

static void add_span(CbPairing *pairing, const CbMoment *now, uint64_t duration_ns, int64_t number)
{
    if (pairing->keeps_series)
        cb_series_add(find_series(pairing, now), number, duration_ns);
    if (pairing->stats.count == 0 || duration_ns > pairing->stats.max_ns)
        pairing->slowest = number;
    cb_stats_add(&pairing->stats, duration_ns);
}

static void add_loose(CbPairing *pairing, Loose loose)
{
    if (!pairing->loose)
        pairing->loose = g_array_new(FALSE, FALSE, sizeof(Loose));
    g_array_append_val(pairing->loose, loose);
}

static void set_aside_begin(CbPairing *pairing)
{
    if (pairing->since.known)
        add_loose(pairing, (Loose){.ns = pairing->since.ns});
    pairing->since.known = FALSE;
}

void cb_pairing_begin(CbPairing *pairing, const CbMoment *now)
{
    if (pairing->since.chunk != now->chunk)
        set_aside_begin(pairing);
    pairing->since = *now;
    pairing->begins++;
}

void cb_pairing_end(CbPairing *pairing, const CbMoment *now, const uint64_t *stated_ns,
                    int64_t number)
{
    if (stated_ns) {
        add_span(pairing, now, *stated_ns, number);
    } else if (now->known && pairing->since.known && pairing->since.chunk == now->chunk) {
        add_span(pairing, now, now->ns - pairing->since.ns, number);
    } else if (now->known) {
        set_aside_begin(pairing);
        add_loose(pairing, (Loose){now->ns, TRUE, number});
    }
    pairing->since.known = FALSE;
}

static int compare_times(gconstpointer left, gconstpointer right)
{
    const Loose *a = left;
    const Loose *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

static void pair_loose(CbPairing *pairing)
{
    set_aside_begin(pairing);
    g_autoptr(GArray) halves = g_steal_pointer(&pairing->loose);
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
            add_span(pairing, &(CbMoment){TRUE, UINT64_MAX - i, loose[i - 1].ns},
                     loose[i].ns - loose[i - 1].ns, loose[i].number);
}

void cb_pairing_finish(CbPairing *pairing)
{
    pair_loose(pairing);
    if (pairing->runs && pairing->runs->len > 0)
        pairing->series = join_runs(pairing->runs).series;
}

void cb_pairing_clear(CbPairing *pairing)
{
    cb_stats_clear(&pairing->stats);
    if (pairing->loose)
        g_array_unref(pairing->loose);
    if (pairing->runs)
        g_array_unref(pairing->runs);
    cb_series_clear(&pairing->series);
    *pairing = (CbPairing){0};
}
