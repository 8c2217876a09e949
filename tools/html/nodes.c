/* The page's tree, and for each node its numbers, histograms, series and spread over threads. */
#include "tools/html/html.h"

#include "loader/base/keys.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/report/cells.h"

/* Of more threads or ranks than these together, the page has only the longest and shortest. */
#define N_LONGEST 12
#define N_SHORTEST 4

static void add_node(const CbTreeNode *node, CbPage *page)
{
    const char *module = cb_call_module(node);
    const CbBoxKind kind = cb_call_is_region(node)                 ? CB_BOX_REGION
                           : !module                               ? CB_BOX_GROUP
                           : g_str_equal(module, CB_KERNEL_MODULE) ? CB_BOX_KERNEL
                                                                   : CB_BOX_FUNCTION;
    g_autofree char *label = kind == CB_BOX_REGION ? cb_path_label(node->path, FALSE) : NULL;
    cb_page_add_node(page, node->parent ? (int)node->parent->index : -1, kind,
                     label ? label : cb_call_name(node));
}

static const char *unit_name(CbUnit unit)
{
    static const char *const names[] = {
        [CB_UNIT_COUNT] = "count", [CB_UNIT_NS] = "ns",       [CB_UNIT_SHARE] = "share",
        [CB_UNIT_RANK] = "rank",   [CB_UNIT_RATIO] = "ratio", [CB_UNIT_BYTES] = "bytes"};
    return names[unit];
}

static void write_measure(const CbCallTree *calls, guint m, CbPage *page)
{
    const CbMeasure *measure = &g_array_index(calls->measures, CbMeasure, m);
    const gboolean estimated =
        measure->column && cb_counter_is_estimate(measure->column, &calls->view->whole);
    json_t *object = json_pack("{so ss sb sb s[]}", "name", cb_page_text(measure->name), "unit",
                               unit_name(measure->unit), "sampled", measure->event != NULL,
                               "estimated", estimated, "self");
    json_t *self = json_object_get(object, "self");
    for (guint i = 0; measure->event && i < calls->tree->nodes->len; i++)
        json_array_append_new(self, cb_json_uint(cb_tree_node(calls->tree, i)->costs[m].self));
    if (measure->column)
        json_object_set_new(object, "column", cb_page_text(measure->column->name));
    cb_page_append(page, "measures", object);
}

static void write_column(const CbCallTree *calls, const CbColumn *column, CbPage *page)
{
    json_auto_t *values = json_array();
    json_auto_t *rough = json_array();
    gboolean any = FALSE;
    for (guint i = 0; i < calls->n_of_view; i++) {
        const CbFigures *figures = cb_tree_node(calls->tree, i)->figures;
        uint64_t value = 0;
        const gboolean known = cb_column_get(column, figures, &value);
        json_array_append_new(values, known ? cb_json_uint(value) : json_null());
        if (known &&
            (cb_column_is_approximate(column, figures) || cb_counter_is_estimate(column, figures)))
            json_array_append_new(rough, json_integer(i));
        any |= known;
    }
    if (any)
        cb_page_append(page, "columns",
                       json_pack("{so so ss sO sO}", "name", cb_page_text(column->name), "heading",
                                 cb_page_text(column->heading), "unit", unit_name(column->unit),
                                 "values", values, "rough", rough));
}

/* A line whose values cannot be combined has none here. */
static void write_file_column(const CbCallTree *calls, const char *name, CbPage *page)
{
    json_t *values = json_array();
    for (guint i = 0; i < calls->n_of_view; i++) {
        const CbFileColumn column =
            cb_file_column_get(&cb_tree_node(calls->tree, i)->figures->own, name);
        json_array_append_new(values, column.is_known && !column.is_range ? json_real(column.least)
                                                                          : json_null());
    }
    cb_page_append(page, "columns",
                   json_pack("{so so ss so s[]}", "name", cb_page_text(name), "heading",
                             cb_page_text(cb_file_column_title(name)), "unit", "real", "values",
                             values, "rough"));
}

static void write_numbers(const CbCallTree *calls, CbPage *page)
{
    for (guint m = 0; m < calls->measures->len; m++)
        write_measure(calls, m, page);

    static const char *const also[] = {"inclusive_cpu_ns", "inclusive_user_ns",
                                       "inclusive_system_ns", NULL};
    for (const CbColumn *column = cb_columns(); column->name; column++)
        if (column->flags & CB_COLUMN_EXPORTED || g_strv_contains(also, column->name))
            write_column(calls, column, page);
    for (const CbColumn *column = cb_efficiency_columns; column->name; column++)
        write_column(calls, column, page);
    g_autoptr(GPtrArray) counters = cb_counter_columns(&calls->view->whole, CB_DETAIL_MAIN);
    for (guint i = 0; i < counters->len; i++)
        write_column(calls, counters->pdata[i], page);
    for (guint i = 0; i < calls->view->file_columns->len; i++)
        write_file_column(calls, calls->view->file_columns->pdata[i], page);
}

/* ---- Spreads ---- */

typedef struct {
    int64_t who;
    uint64_t inclusive_ns;
} Share;

/* Gives an array of Share for each of the figures that the page borrows from the report. */
static GHashTable *list_shares(CbTree *tree, GHashTable *rank_times)
{
    GHashTable *by_figures = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GList) ranks = g_hash_table_get_keys(rank_times);
    for (const GList *item = ranks; item; item = item->next) {
        const CbRankTimes *rank = item->data;
        g_autoptr(GPtrArray) nodes = cb_tree_sum_times(tree, rank->times);
        for (guint i = 0; i < nodes->len; i++) {
            const CbTreeNode *node = nodes->pdata[i];
            if (node->level != CB_LEVEL_SECTION && node->level != CB_LEVEL_REGION)
                continue;
            GArray *shares = g_hash_table_lookup(by_figures, node->figures);
            if (!shares) {
                shares = g_array_new(FALSE, FALSE, sizeof(Share));
                g_hash_table_insert(by_figures, node->figures, shares);
            }
            const Share share = {rank->rank, node->costs[CB_COST_RANK_NS].inclusive};
            g_array_append_val(shares, share);
        }
    }
    return by_figures;
}

static int longest_first(gconstpointer left, gconstpointer right)
{
    const Share *a = left, *b = right;
    const int order = CB_COMPARE(b->inclusive_ns, a->inclusive_ns);
    return order ? order : CB_COMPARE(a->who, b->who);
}

typedef struct {
    CbPage *page;
    GHashTable *of_threads, *of_ranks; /* from list_shares; NULL if there is only one */
    const GArray *threads;
    GPtrArray *thread_titles;
} Spreads;

static void add_spread(json_t *detail, const Spreads *spreads, const CbFigures *figures,
                       gboolean of_threads)
{
    GHashTable *by_figures = of_threads ? spreads->of_threads : spreads->of_ranks;
    GArray *shares = by_figures ? g_hash_table_lookup(by_figures, figures) : NULL;
    if (!shares || figures->own.unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE))
        return;
    g_array_sort(shares, longest_first);
    json_t *shown = json_array();
    gboolean has_pool = FALSE; /* something that stands for several threads, or an unknown number */
    for (guint i = 0; i < shares->len; i++) {
        const Share *share = &g_array_index(shares, Share, i);
        const CbIdentity *thread =
            of_threads ? &g_array_index(spreads->threads, CbIdentity, share->who) : NULL;
        has_pool |= thread && thread->tid == 0 && thread->merged_threads != 1;
        if (i >= N_LONGEST && i + N_SHORTEST < shares->len)
            continue;
        json_array_append_new(
            shown, thread ? cb_page_name(spreads->page, spreads->thread_titles->pdata[share->who])
                          : json_integer(share->who));
        json_array_append_new(shown, cb_json_uint(share->inclusive_ns));
    }
    json_t *spread = json_pack("{so}", "shown", shown);
    if (shares->len > N_LONGEST + N_SHORTEST)
        json_object_set_new(
            spread, "gap", json_pack("[ii]", N_LONGEST, (int)shares->len - N_LONGEST - N_SHORTEST));
    if (has_pool)
        json_object_set_new(spread, "pooled", json_true());
    json_object_set_new(detail, of_threads ? "threads" : "ranks", spread);
}

/* ---- Durations ---- */

static void add_histogram(json_t *detail, const char *key, const CbStats *stats)
{
    if (stats->count == 0 || stats->only_sum)
        return;
    json_t *numbers = json_pack("[ooo]", cb_json_uint(stats->count), cb_json_uint(stats->min_ns),
                                cb_json_uint(stats->max_ns));
    for (uint32_t i = 0; i < stats->n_buckets; i++) {
        json_array_append_new(numbers, json_integer(stats->buckets[i].bucket));
        json_array_append_new(numbers, cb_json_uint(stats->buckets[i].count));
    }
    json_object_set_new(detail, key, numbers);
}

static void add_series(json_t *detail, const CbMetrics *loop)
{
    const CbSeries *series = &loop->series;
    json_auto_t *spans = json_array();
    for (const CbSpan *span = series->spans; span != series->spans + series->n_spans; span++)
        json_array_append_new(
            spans, json_pack("[Iooo]", (json_int_t)span->first_iteration, cb_json_uint(span->count),
                             cb_json_uint(span->sum_ns),
                             loop->iterations.only_sum ? json_null() : cb_json_uint(span->max_ns)));
    json_object_set(detail, "series", spans);
}

static json_t *make_detail(const Spreads *spreads, const CbTreeNode *node)
{
    json_t *detail = json_object();
    if (cb_call_module(node))
        json_object_set_new(detail, "module", cb_page_name(spreads->page, cb_call_module(node)));
    if (!node->figures)
        return detail;
    const CbMetrics *own = &node->figures->own;
    add_histogram(detail, "visits", &own->visits);
    add_histogram(detail, "iterations", &own->iterations);
    if (own->series.n_spans > 0)
        add_series(detail, own);
    add_spread(detail, spreads, node->figures, TRUE);
    add_spread(detail, spreads, node->figures, FALSE);
    return detail;
}

static void write_details(const CbCallTree *calls, CbPage *page)
{
    const CbReport *report = calls->view->report;
    g_autoptr(GHashTable) of_threads =
        report->threads->len > 1 ? list_shares(report->tree, report->thread_times) : NULL;
    /* The ranks that a reduction has kept would pass for all. */
    const gboolean has_all_ranks = report->n_jobs <= 1 && !report->merged_ranks->n_merged;
    g_autoptr(GHashTable) of_ranks = g_hash_table_size(report->ranks) > 1 && has_all_ranks
                                         ? list_shares(report->tree, report->rank_times)
                                         : NULL;
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < report->threads->len; i++)
        g_ptr_array_add(titles,
                        cb_identity_title(&g_array_index(report->threads, CbIdentity, i), FALSE));
    const Spreads spreads = {page, of_threads, of_ranks, report->threads, titles};
    for (guint i = 0; i < calls->tree->nodes->len; i++)
        cb_page_append(page, "details", make_detail(&spreads, cb_tree_node(calls->tree, i)));

    json_t *starts = json_array();
    for (uint32_t bucket = 0; bucket <= 64 * CB_STEPS_PER_POWER_OF_2; bucket++)
        json_array_append_new(starts, json_real(cb_stats_bucket_start(bucket)));
    cb_page_set(page, "bucketStarts", starts);
}

void cb_page_write_calls(const CbCallTree *calls, CbPage *page)
{
    for (guint i = 0; i < calls->tree->nodes->len; i++)
        add_node(cb_tree_node(calls->tree, i), page);
    write_numbers(calls, page);
    write_details(calls, page);
}
