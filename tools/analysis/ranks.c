#include "tools/analysis/ranks.h"

#include "loader/base/keys.h"

#define MIN_TO_MERGE 256

static void free_rank(gpointer data)
{
    g_array_unref(((CbRankTimes *)data)->times);
    g_free(data);
}

/* Each begins with its rank, and so is its own key. */
GHashTable *cb_rank_times_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, free_rank, NULL);
}

static int compare_nodes(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbNodeTime *)left)->node->index,
                      ((const CbNodeTime *)right)->node->index);
}

/* Each of a rank's threads repeats its paths. */
static void merge_repeats(CbRankTimes *rank)
{
    g_array_sort(rank->times, compare_nodes);
    CbNodeTime *times = (CbNodeTime *)rank->times->data;
    guint last = 0;
    for (guint i = 1; i < rank->times->len; i++) {
        if (times[i].node == times[last].node)
            times[last].self_ns += times[i].self_ns;
        else
            times[++last] = times[i];
    }
    rank->n_merged = last + 1;
    g_array_set_size(rank->times, rank->n_merged);
}

void cb_rank_times_add(GHashTable *all, int64_t rank, CbTreeNode *node, uint64_t self_ns)
{
    CbRankTimes *known = g_hash_table_lookup(all, &rank);
    if (!known) {
        known = g_new(CbRankTimes, 1);
        *known = (CbRankTimes){rank, g_array_new(FALSE, FALSE, sizeof(CbNodeTime)), 0};
        g_hash_table_add(all, known);
    }
    if (known->times->len >= MAX(2 * known->n_merged, MIN_TO_MERGE))
        merge_repeats(known);
    g_array_append_vals(known->times, &(CbNodeTime){node, self_ns}, 1);
}
