#include "loader/symbols/ranges.h"

/* Ranges seldom nest, and then only a few deep: the entry points of a routine, say. */
#define MAX_NESTED 16

GArray *cb_ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(CbRange));
}

static int compare(gconstpointer left, gconstpointer right)
{
    const CbRange *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

void cb_ranges_sort(GArray *ranges)
{
    g_array_sort(ranges, compare);
}

guint cb_ranges_position(const GArray *ranges, uint64_t address)
{
    guint low = 0;
    for (guint high = ranges->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (g_array_index(ranges, CbRange, middle).start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const CbRange *cb_ranges_find(const GArray *ranges, uint64_t address)
{
    const guint above = cb_ranges_position(ranges, address);
    for (guint i = above; i > 0 && above - i < MAX_NESTED; i--)
        if (address < g_array_index(ranges, CbRange, i - 1).end)
            return &g_array_index(ranges, CbRange, i - 1);
    return NULL;
}
