#include "tools/analysis/view.h"

#include "loader/base/keys.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/analysis/efficiency.h"

#include <string.h>

/* ---- Figures ---- */

/* Only sums over all the files are shown, so this waits until every file has been added. */
static void finish_counters(CbView *view, const CbTree *tree)
{
    const CbReport *report = view->report;
    CbCounters *whole = &view->whole.own.counters;
    for (guint i = 0; i < tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(tree, i);
        CbFigures *figures =
            node->level == CB_LEVEL_SECTION ? &node->section->outside : node->figures;
        if (figures->own.counters.n > 0)
            cb_counters_merge(whole, &figures->own.counters);
        if (node->level == CB_LEVEL_SECTION && node->section->outside_order)
            cb_counters_finish(&figures->own.counters, report->coverage);
    }
    if (whole->n == 0)
        return;
    cb_counters_finish(whole, report->coverage);
    for (guint i = 0; i < tree->nodes->len; i++)
        if (cb_tree_node(tree, i)->level == CB_LEVEL_REGION)
            cb_counters_finish(&cb_tree_node(tree, i)->figures->own.counters, report->coverage);
}

static CbTree *flatten(const CbReport *report)
{
    CbTree *tree = report->tree, *names = cb_tree_new(tree->n_costs, TRUE);
    CbTreeNode *node = tree->root;
    node->flat = names->root;
    while ((node = cb_tree_next(node, tree->root))) {
        const void *key =
            node->level == CB_LEVEL_REGION ? cb_report_name(report, node->path) : node->key;
        node->flat = cb_tree_child(names, node->top->flat, node->level, key);
    }
    cb_tree_flatten(tree, names);
    for (guint i = 0; i < names->nodes->len; i++) {
        CbTreeNode *name = cb_tree_node(names, i);
        name->figures->own.threads = name->costs[CB_COST_THREADS].self;
    }
    return names;
}

static void spread_rank(gpointer key, gpointer value G_GNUC_UNUSED, gpointer data)
{
    const CbRankTimes *rank = key;
    CbView *view = data;
    g_autoptr(GPtrArray) nodes = cb_tree_sum_times(view->report->tree, rank->times);
    g_autoptr(GPtrArray) lines =
        view->names ? cb_tree_sum_times_by_name(view->names, nodes) : g_ptr_array_ref(nodes);
    for (guint i = 0; i < lines->len; i++) {
        CbTreeNode *line = lines->pdata[i];
        const uint64_t time_ns = line->costs[CB_COST_RANK_NS].inclusive;
        if (line->level == CB_LEVEL_REGION)
            cb_rank_spread_merge(
                &line->figures->ranks,
                &(CbRankSpread){1, time_ns, time_ns, time_ns, .slowest = rank->rank});
    }
    view->merges_ranks = TRUE;
}

/* Of the root or a section, only the inclusive time and the efficiencies are shown. */
static void keep_only_time(const CbView *view, CbFigures *figures)
{
    const uint64_t time_ns = figures->inclusive.time_ns;
    *figures =
        (CbFigures){.own.unknown = time_ns > 0 ? ~(uint32_t)(CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)
                                               : UINT32_MAX,
                    .inclusive.time_ns = time_ns,
                    .usage = figures->usage,
                    .efficiency = figures->efficiency,
                    .self_unknown = TRUE,
                    .total_ns = view->total_ns};
}

/* ---- Order ---- */

/* A line's value in the column to sort by. */
typedef struct {
    gboolean known;
    uint64_t value;
} Key;

static int compare_keys(const Key *a, const Key *b)
{
    return a->known && b->known ? CB_COMPARE(b->value, a->value) : CB_COMPARE(b->known, a->known);
}

static int compare_lines(const CbTreeNode *a, const CbTreeNode *b, const void *data)
{
    const Key *keys = data;
    if (a->level != CB_LEVEL_REGION)
        return 0;
    int order = compare_keys(&keys[a->index], &keys[b->index]);
    order = order ? order : strcmp(a->path->name, b->path->name);
    return order ? order : CB_COMPARE(a->path->kind, b->path->kind);
}

static int compare_values(gconstpointer left, gconstpointer right)
{
    return cb_groups_compare((*(const CbTreeNode *const *)left)->values,
                             (*(const CbTreeNode *const *)right)->values);
}

/* By number, with those that stand for several last; programs by their time. */
static int compare_sections(gconstpointer left, gconstpointer right)
{
    const CbSection *a = *(const CbSection *const *)left, *b = *(const CbSection *const *)right;
    const CbIdentity *p = &a->identity, *q = &b->identity;
    int order = CB_COMPARE(q->has_rank, p->has_rank);
    order = order ? order : CB_COMPARE(p->rank, q->rank);
    order = order ? order : CB_COMPARE((uint64_t)p->pid - 1, (uint64_t)q->pid - 1);
    order = order ? order : CB_COMPARE((uint64_t)p->tid - 1, (uint64_t)q->tid - 1);
    order = order ? order : CB_COMPARE(cb_section_time_ns(b), cb_section_time_ns(a));
    return order ? order : CB_COMPARE(a->outside_order - 1, b->outside_order - 1);
}

static int compare_first_lines(gconstpointer left, gconstpointer right, gpointer data)
{
    const GPtrArray *a = (*(const CbSection *const *)left)->lines;
    const GPtrArray *b = (*(const CbSection *const *)right)->lines;
    const Key *keys = data;
    if (!a->len || !b->len)
        return CB_COMPARE(b->len, a->len);
    return compare_keys(&keys[((const CbTreeNode *)a->pdata[0])->index],
                        &keys[((const CbTreeNode *)b->pdata[0])->index]);
}

/* Lines that stay together. */
typedef struct {
    gpointer *lines;
    guint n_lines;
} Block;

static int compare_blocks(gconstpointer left, gconstpointer right, gpointer keys)
{
    return compare_lines(*((const Block *)left)->lines, *((const Block *)right)->lines, keys);
}

static void sort_blocks(CbSection *section, CbSortReach reach, Key *keys)
{
    g_autoptr(GPtrArray) lines = section->lines;
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    for (guint i = 0; i < lines->len; i++) {
        const CbTreeNode *line = lines->pdata[i];
        if (i == 0 || (reach == CB_SORT_ROOTS && !line->path->parent) ||
            line->top != ((const CbTreeNode *)lines->pdata[i - 1])->top)
            g_array_append_vals(blocks, &(Block){&lines->pdata[i], 0}, 1);
        g_array_index(blocks, Block, blocks->len - 1).n_lines++;
    }
    g_array_sort_with_data(blocks, compare_blocks, keys);
    section->lines = g_ptr_array_sized_new(lines->len);
    for (guint b = 0; b < blocks->len; b++)
        for (guint i = 0; i < g_array_index(blocks, Block, b).n_lines; i++)
            g_ptr_array_add(section->lines, g_array_index(blocks, Block, b).lines[i]);
}

/* ---- Lines ---- */

static void add_name(GPtrArray *names, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
        g_ptr_array_add(names, (gpointer)name);
}

static void add_attributes(CbView *view, const CbGroup *values)
{
    if (values) {
        add_attributes(view, values->parent);
        add_name(view->attributes, values->attribute);
    }
}

/* Neither test can hide a line and keep its child. */
static gboolean is_hidden(const CbView *view, const CbTreeNode *line)
{
    const CbViewOptions *options = &view->options;
    return (options->depth > 0 && line->path->depth > options->depth) ||
           (double)line->figures->inclusive.time_ns * 100 <
               options->min_percent * (double)view->total_ns;
}

/* What mpi.message.size and .count record for Caliper's columns. The table of MPI calls has the
 * same, and a dozen more columns would bury the tree. */
static gboolean is_of_messages(const CbPath *path, const char *quantity)
{
    return cb_path_is_mpi(path) && g_str_has_prefix(quantity, "mpi.");
}

static void add_lines(CbView *view, const CbTreeNode *top)
{
    add_attributes(view, top->values);
    for (CbTreeNode *line = top->first_child; line; line = cb_tree_next(line, top)) {
        view->has_regions = TRUE;
        if (is_hidden(view, line)) {
            view->n_hidden++;
            continue;
        }
        g_ptr_array_add(top->parent->section->lines, line);
        for (uint32_t q = 0; q < line->figures->own.n_quantities; q++) {
            const char *name = line->figures->own.quantities[q].attribute;
            if (cb_file_column_title(name))
                add_name(view->file_columns, name);
            else if (!is_of_messages(line->path, name))
                add_name(view->quantities, name);
        }
    }
}

static void list_lines(CbView *view, CbTree *tree)
{
    const CbViewOptions *options = &view->options;
    g_autofree Key *keys = g_new0(Key, tree->nodes->len);
    g_autoptr(GPtrArray) tops = g_ptr_array_new();
    for (guint i = 0; i < tree->nodes->len; i++) {
        CbTreeNode *node = cb_tree_node(tree, i);
        node->figures->total_ns = view->total_ns;
        keys[i].known =
            options->sort && cb_column_get(options->sort, node->figures, &keys[i].value);
    }
    cb_tree_sort(tree, compare_lines, keys);

    for (guint i = 0; i < view->report->tree->nodes->len; i++) {
        CbTreeNode *node = cb_tree_node(view->report->tree, i);
        if (node->level == CB_LEVEL_VALUES)
            g_ptr_array_add(tops, node->flat ? node->flat : node);
    }
    g_ptr_array_sort(tops, compare_values);
    for (guint i = 0; i < tops->len; i++)
        add_lines(view, tops->pdata[i]);

    g_ptr_array_sort(view->sections, compare_sections);
    if (options->reach == CB_SORT_SIBLINGS)
        return;
    for (guint i = 0; i < view->sections->len; i++)
        sort_blocks(view->sections->pdata[i], options->reach, keys);
    g_ptr_array_sort_with_data(view->sections, compare_first_lines, keys);
}

CbView *cb_view_new(CbReport *report, const CbViewOptions *options)
{
    CbView *view = g_new(CbView, 1);
    *view = (CbView){.report = report,
                     .options = *options,
                     .sections = report->sections,
                     .has_titles = report->sections->len > 1 || report->by > CB_BY_PROGRAM,
                     .whole.own.unknown = UINT32_MAX,
                     .attributes = g_ptr_array_new(),
                     .quantities = g_ptr_array_new(),
                     .file_columns = g_ptr_array_new()};
    CbTree *tree = report->tree;
    cb_mpi_job_estimate_waits(report->mpi);
    finish_counters(view, tree);
    cb_tree_sum(tree);
    view->total_ns = tree->root->figures->inclusive.time_ns;
    view->names = report->flat ? flatten(report) : NULL;
    if (report->n_jobs <= 1 && (cb_report_n_ranks(report) > 1 || report->is_part_of_job))
        g_hash_table_foreach(report->rank_times, spread_rank, view);
    view->rank_mpi = cb_usage_sum(report, view->names);
    report->merged_ranks->fits_no_line |= report->n_jobs > 1;
    cb_merged_ranks_apply(report->merged_ranks, tree, view->names, report->by < CB_BY_RANK);
    view->merges_ranks |= report->merged_ranks->n_merged && report->by < CB_BY_RANK &&
                          !report->merged_ranks->fits_no_line;
    if (report->n_jobs <= 1)
        cb_efficiency_judge(report, view->names);
    list_lines(view, view->names ? view->names : tree);

    keep_only_time(view, tree->root->figures);
    for (guint i = 0; i < view->sections->len; i++) {
        CbSection *section = view->sections->pdata[i];
        keep_only_time(view, section->node->figures);
        section->place = i;
        if (view->has_titles)
            section->title = cb_identity_title(&section->identity, report->files->len > 1);
    }
    for (guint i = 0; i < report->samples->len && !view->has_regions; i++)
        view->has_regions = ((const CbSectionSample *)report->samples->pdata[i])->path != NULL;
    return view;
}

void cb_view_free(CbView *view)
{
    if (!view)
        return;
    cb_metrics_clear(&view->whole.own);
    g_ptr_array_unref(view->attributes);
    g_ptr_array_unref(view->quantities);
    g_ptr_array_unref(view->file_columns);
    g_array_unref(view->rank_mpi);
    cb_tree_free(view->names);
    g_free(view);
}
