#include "tools/analysis/merged_ranks.h"

typedef struct {
    CbTreeNode *node;
    CbSpread spread; /* of its pointers none is followed, since its profile has gone */
} Placed;

CbMergedRanks *cb_merged_ranks_new(void)
{
    CbMergedRanks *merged = g_new0(CbMergedRanks, 1);
    merged->spreads = g_array_new(FALSE, FALSE, sizeof(Placed));
    return merged;
}

void cb_merged_ranks_free(CbMergedRanks *merged)
{
    g_array_unref(merged->spreads);
    g_free(merged);
}

static gboolean any_is_nested(const CbContents *contents)
{
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        if (row->thread->process->n_ranks && (row->origin || (row->thread->origin && row->path)))
            return TRUE;
    }
    return FALSE;
}

void cb_merged_ranks_begin_file(CbMergedRanks *merged, const CbProfile *profile,
                                gboolean nest_threads)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GHashTable) whole = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t n_merged = 0, n_covered = 0;
    gboolean has_repeats = FALSE; /* of files that were joined with cat */
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        n_merged += process->n_ranks;
        has_repeats |= process->has_rank && !g_hash_table_add(whole, &process->rank);
    }
    for (guint i = 0; i < contents->spreads->len; i++) {
        const CbSpread *spread = contents->spreads->pdata[i];
        n_covered += spread->path ? 0 : spread->inclusive.n_ranks;
    }
    const uint64_t n_ranks = n_merged + g_hash_table_size(whole);
    const uint64_t n_said = cb_profile_number(profile, CB_META_REDUCED);
    merged->fits_no_line |= (merged->n_ranks && n_ranks) || n_covered != n_merged ||
                            (n_merged && has_repeats && n_ranks > n_said) ||
                            (n_merged && nest_threads && any_is_nested(contents));
    merged->n_merged = MAX(merged->n_merged, n_merged);
    merged->n_ranks = MAX(merged->n_ranks, n_said ? MIN(n_ranks, n_said) : n_ranks);
}

void cb_merged_ranks_add(CbMergedRanks *merged, const CbSpread *spread, CbTreeNode *node)
{
    g_array_append_vals(merged->spreads, &(Placed){node, *spread}, 1);
}

static void forget(CbTreeNode *line)
{
    line->figures->ranks = (CbRankSpread){0};
    line->figures->usage = (CbTimeUsage){0};
}

void cb_merged_ranks_apply(CbMergedRanks *merged, CbTree *tree, CbTree *names,
                           gboolean with_inclusive)
{
    if (!merged->n_merged)
        return;
    CbTree *lines = names ? names : tree;
    g_autofree const CbSpread **last_of = g_new0(const CbSpread *, lines->nodes->len);
    g_autofree gboolean *misfits = g_new0(gboolean, lines->nodes->len);
    for (guint i = 0; i < merged->spreads->len; i++) {
        const Placed *placed = &g_array_index(merged->spreads, Placed, i);
        if (placed->node->level != CB_LEVEL_REGION) {
            for (CbTreeNode *node = placed->node; node; node = node->parent)
                cb_usage_merge(&node->figures->usage, &placed->spread.usage);
            continue;
        }
        if (!names != !placed->spread.by_name)
            continue;
        CbTreeNode *line = names ? placed->node->flat : placed->node;
        const CbSpread *last = last_of[line->index];
        misfits[line->index] |=
            last && last->process == placed->spread.process && last->group != placed->spread.group;
        last_of[line->index] = &placed->spread;
        cb_usage_merge(&line->figures->usage, &placed->spread.usage);
        if (with_inclusive)
            cb_rank_spread_merge(&line->figures->ranks, &placed->spread.inclusive);
    }
    for (guint i = 0; i < lines->nodes->len; i++) {
        if (!merged->fits_no_line && !misfits[i])
            continue;
        forget(cb_tree_node(lines, i));
        merged->misfits_some = TRUE;
    }
    for (guint i = 0; merged->fits_no_line && i < tree->nodes->len; i++)
        forget(cb_tree_node(tree, i));
}
