#include "tools/cali/foreign_loops.h"

#include "loader/base/keys.h"

#include <string.h>

static int compare_loops(const CbForeignBlock *a, const CbForeignBlock *b)
{
    const int order = CB_COMPARE(a->path->index, b->path->index);
    return order ? order : CB_COMPARE((uintptr_t)a->thread, (uintptr_t)b->thread);
}

static int compare_blocks(gconstpointer left, gconstpointer right)
{
    const CbForeignBlock *a = left, *b = right;
    const int order = compare_loops(a, b);
    return order ? order : CB_COMPARE(a->order, b->order);
}

/* From a name to the one path that ends in it, or to NULL if several do. Loops come first. */
static GHashTable *list_names(const CbProfile *profile)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) loops = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    for (int is_loop = 1; is_loop >= 0; is_loop--) {
        for (guint i = 0; i < rows->len; i++) {
            const CbPath *path = ((const CbRow *)rows->pdata[i])->path;
            if (!path || (path->kind == CB_KIND_LOOP) != is_loop ||
                (!is_loop && g_hash_table_contains(loops, path->name)))
                continue;
            if (is_loop)
                g_hash_table_add(loops, (gpointer)path->name);
            const gboolean is_only = !g_hash_table_contains(names, path->name) ||
                                     g_hash_table_lookup(names, path->name) == path;
            g_hash_table_insert(names, (gpointer)path->name, is_only ? (gpointer)path : NULL);
        }
    }
    return names;
}

static void add_blocks(const CbForeignBlock *blocks, guint n_blocks, CbMetrics *metrics)
{
    g_autofree CbSpan *spans = g_new(CbSpan, n_blocks);
    CbStats *stats = &metrics->iterations;
    for (guint i = 0; i < n_blocks; i++) {
        CbSpan *span = memcpy(&spans[i], &blocks[i].span, sizeof *span);
        if (span->count > 1) {
            cb_stats_merge(stats, &(CbStats){span->count, span->sum_ns, .only_sum = TRUE});
            continue;
        }
        if (stats->count == 0 || span->sum_ns > stats->max_ns)
            metrics->slowest_iteration = span->first_iteration;
        span->max_ns = span->sum_ns;
        cb_stats_add(stats, span->sum_ns);
    }
    /* Ranks' blocks are laid over each other by their places, whatever their lengths. */
    CbSeries series = {.width = 1, .n_spans = n_blocks, .spans = spans};
    CbSeries joined = {0};
    if (n_blocks > CB_MAX_SPANS && stats->count < UINT64_C(1) << 62)
        series = joined = cb_series_join(&series, 1);
    if (series.n_spans <= CB_MAX_SPANS)
        cb_series_merge(&metrics->series, &series);
    cb_series_clear(&joined);
}

void cb_foreign_loops_finish(GArray *blocks, CbProfile *profile)
{
    if (blocks->len == 0)
        return;
    g_autoptr(GHashTable) names = list_names(profile);
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    g_array_sort(blocks, compare_blocks);
    const CbForeignBlock *all = (const CbForeignBlock *)blocks->data;
    for (guint first = 0, end = 0; first < blocks->len; first = end) {
        const CbForeignBlock *block = &all[first];
        while (end < blocks->len && compare_loops(block, &all[end]) == 0)
            end++;
        const CbPath *named =
            block->is_by_name ? g_hash_table_lookup(names, block->path->name) : NULL;
        const guint n_rows = rows->len;
        CbMetrics *metrics = cb_profile_row(profile, block->thread, named ? named : block->path);
        if (rows->len > n_rows)
            metrics->unknown = CB_UNKNOWN_ALL;
        /* The iterations' own events say more. */
        if (metrics->iterations.count == 0)
            add_blocks(block, end - first, metrics);
    }
}
