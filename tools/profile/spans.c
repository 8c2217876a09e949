#include "tools/profile/spans.h"

typedef struct {
    uint64_t ns;
    gboolean is_end;
    int64_t number;
} Loose;

static void add_span(CbSpans *spans, uint64_t duration_ns, int64_t number)
{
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
        add_span(spans, *stated_ns, number);
    } else if (now->known && spans->since.known && spans->since.piece == now->piece) {
        add_span(spans, now->ns - spans->since.ns, number);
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

void cb_spans_finish(CbSpans *spans)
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
            add_span(spans, loose[i].ns - loose[i - 1].ns, loose[i].number);
}

void cb_spans_clear(CbSpans *spans)
{
    cb_stats_clear(&spans->stats);
    if (spans->loose)
        g_array_unref(spans->loose);
    *spans = (CbSpans){0};
}
