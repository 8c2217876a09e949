#include "tools/analysis/ranks.h"

#define MIN_TO_MERGE 256

struct CbRankTimes {
    GHashTable *ranks;    /* CbRankTime */
    GHashTable *by_group; /* to an array of them */
};

static guint hash_rank(gconstpointer key)
{
    const CbRankTime *time = key;
    return g_direct_hash(time->group) + g_int64_hash(&time->rank);
}

static gboolean equal_ranks(gconstpointer left, gconstpointer right)
{
    const CbRankTime *a = left;
    const CbRankTime *b = right;
    return a->group == b->group && a->rank == b->rank;
}

static void free_rank(gpointer data)
{
    g_array_unref(((CbRankTime *)data)->times);
    g_free(data);
}

CbRankTimes *cb_rank_times_new(void)
{
    CbRankTimes *all = g_new(CbRankTimes, 1);
    all->ranks = g_hash_table_new_full(hash_rank, equal_ranks, free_rank, NULL);
    all->by_group = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return all;
}

void cb_rank_times_free(CbRankTimes *all)
{
    g_hash_table_unref(all->ranks);
    g_hash_table_unref(all->by_group);
    g_free(all);
}

static int compare_paths(gconstpointer left, gconstpointer right)
{
    uint32_t a = ((const CbPathTime *)left)->path->index;
    uint32_t b = ((const CbPathTime *)right)->path->index;
    return (a > b) - (a < b);
}

/* Each of a rank's threads repeats its paths. */
static void merge_repeats(CbRankTime *rank)
{
    g_array_sort(rank->times, compare_paths);
    CbPathTime *times = (CbPathTime *)rank->times->data;
    guint last = 0;
    for (guint i = 1; i < rank->times->len; i++) {
        if (times[i].path == times[last].path)
            times[last].self_ns += times[i].self_ns;
        else
            times[++last] = times[i];
    }
    rank->n_merged = last + 1;
    g_array_set_size(rank->times, rank->n_merged);
}

void cb_rank_times_add(CbRankTimes *all, const CbThread *group, int64_t rank, const CbPath *path,
                       uint64_t self_ns)
{
    CbRankTime key = {.group = group, .rank = rank};
    CbRankTime *known = g_hash_table_lookup(all->ranks, &key);
    if (!known) {
        key.times = g_array_new(FALSE, FALSE, sizeof(CbPathTime));
        known = g_memdup2(&key, sizeof key);
        g_hash_table_add(all->ranks, known);
        if (!g_hash_table_contains(all->by_group, group))
            g_hash_table_insert(all->by_group, (gpointer)group, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(all->by_group, group), known);
    }
    if (known->times->len >= MAX(2 * known->n_merged, MIN_TO_MERGE))
        merge_repeats(known);
    g_array_append_vals(known->times, &(CbPathTime){path, self_ns}, 1);
}

GPtrArray *cb_rank_times_of(const CbRankTimes *all, const CbThread *group)
{
    GPtrArray *ranks = g_hash_table_lookup(all->by_group, group);
    return ranks ? g_ptr_array_ref(ranks) : g_ptr_array_new();
}

void cb_rank_spread_add(CbRankSpread *spread, int64_t rank, uint64_t inclusive_ns)
{
    if (spread->n_ranks == 0 || inclusive_ns > spread->max_ns ||
        (inclusive_ns == spread->max_ns && rank < spread->slowest)) {
        spread->max_ns = inclusive_ns;
        spread->slowest = rank;
    }
    spread->min_ns = spread->n_ranks == 0 ? inclusive_ns : MIN(spread->min_ns, inclusive_ns);
    spread->sum_ns += inclusive_ns;
    spread->n_ranks++;
}
