#include "tools/analysis/view.h"

#include "loader/model/samples.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/counters.h"

#include <string.h>

#define ALL_UNKNOWN UINT32_MAX

/* A line, and what is needed only to make the view. */
typedef struct Node {
    CbViewLine line;
    gboolean has_key;
    uint64_t key;
    struct Node
        *counted_in;        /* in a flat report: its name's line, unless the name is above it too */
    const CbRankTime *rank; /* the rank that is being added up, and its time here */
    uint64_t rank_ns;
} Node;

/* One group's lines. The root has no path and is not shown. */
typedef struct {
    Node *root;
    GHashTable *nodes; /* by path */
} Tree;

static void free_node(gpointer data)
{
    CbViewLine *line = data;
    cb_metrics_clear(&line->figures.own);
    if (line->children)
        g_ptr_array_unref(line->children);
    g_free(line);
}

static Node *new_node(CbView *view, const CbPath *path)
{
    Node *node = g_new0(Node, 1);
    node->line.path = path;
    g_ptr_array_add(view->all_lines, node);
    return node;
}

static Tree *new_tree(CbView *view)
{
    Tree *tree = g_new(Tree, 1);
    *tree = (Tree){new_node(view, NULL), g_hash_table_new(NULL, NULL)};
    g_hash_table_insert(tree->nodes, NULL, tree->root);
    return tree;
}

static void free_tree(Tree *tree)
{
    g_hash_table_unref(tree->nodes);
    g_free(tree);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, free_tree)

/* Makes the line if need be, with those of its ancestors. */
static CbViewLine *find_line(CbView *view, Tree *tree, const CbPath *path)
{
    CbViewLine *wanted = NULL;
    CbViewLine *orphan = NULL;
    for (;; path = path->parent) {
        CbViewLine *line = g_hash_table_lookup(tree->nodes, path);
        gboolean existed = line != NULL;
        if (!existed) {
            line = &new_node(view, path)->line;
            g_hash_table_insert(tree->nodes, (gpointer)path, line);
        }
        if (orphan) {
            line->children = line->children ? line->children : g_ptr_array_new();
            g_ptr_array_add(line->children, orphan);
            orphan->parent = path ? line : NULL;
        }
        wanted = wanted ? wanted : line;
        if (existed || !path)
            return wanted;
        orphan = line;
    }
}

/* All but the root, each before its children. Paths may be too deep to recurse over. */
static GPtrArray *list_lines(const Tree *tree)
{
    GPtrArray *lines = g_ptr_array_new();
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    g_ptr_array_add(stack, tree->root);
    while (stack->len > 0) {
        CbViewLine *line = g_ptr_array_steal_index(stack, stack->len - 1);
        if (line->path)
            g_ptr_array_add(lines, line);
        for (guint i = line->children ? line->children->len : 0; i-- > 0;)
            g_ptr_array_add(stack, line->children->pdata[i]);
    }
    return lines;
}

static void add_inclusive(CbInclusive *into, const CbInclusive *from)
{
    into->time_ns += from->time_ns;
    into->cpu_ns += from->cpu_ns;
    into->user_ticks += from->user_ticks;
    into->ticks += from->ticks;
    into->split_cpu_ns += from->split_cpu_ns;
    into->split_user_ns += from->split_user_ns;
    into->measured |= from->measured;
    into->unknown |= from->unknown;
}

static CbInclusive own_part(const CbMetrics *own)
{
    CbInclusive part = {
        .time_ns = own->self_ns,
        .cpu_ns = own->cpu_ns,
        .user_ticks = own->user_ticks,
        .ticks = own->user_ticks + own->system_ticks,
        .measured = own->measured,
        .unknown = own->unknown,
    };
    if (cb_metrics_user_ns(own, &part.split_user_ns))
        part.split_cpu_ns = part.cpu_ns;
    return part;
}

static void sum_up(const Tree *tree)
{
    g_autoptr(GPtrArray) lines = list_lines(tree);
    for (guint i = lines->len; i-- > 0;) {
        CbViewLine *line = lines->pdata[i];
        CbInclusive part = own_part(&line->figures.own);
        add_inclusive(&line->figures.inclusive, &part);
        CbViewLine *parent = g_hash_table_lookup(tree->nodes, line->path->parent);
        add_inclusive(&parent->figures.inclusive, &line->figures.inclusive);
        parent->figures.self_unknown |= cb_metrics_time_is_in_parent(&line->figures.own);
    }
}

/* Only a name's outermost visits add to its inclusive time: the inner ones lie within them. */
static Tree *flatten(CbView *view, const CbThread *group, const Tree *tree)
{
    CbProfile *names = view->report->threads_by_name;
    Tree *flat = new_tree(view);
    g_autoptr(GPtrArray) lines = list_lines(tree);
    g_autoptr(GPtrArray) above = g_ptr_array_new(); /* NULL where a name is repeated */
    g_autoptr(GHashTable) is_above = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < lines->len; i++) {
        CbViewLine *line = lines->pdata[i];
        while (above->len >= line->path->depth)
            g_hash_table_remove(is_above, g_ptr_array_steal_index(above, above->len - 1));

        const CbPath *name = cb_profile_path_like(names, NULL, line->path);
        Node *of_name = (Node *)find_line(view, flat, name);
        CbFigures *figures = &of_name->line.figures;
        gboolean outermost = g_hash_table_add(is_above, (gpointer)name);
        g_ptr_array_add(above, outermost ? (gpointer)name : NULL);
        ((Node *)line)->counted_in = outermost ? of_name : NULL;
        if (outermost)
            add_inclusive(&figures->inclusive, &line->figures.inclusive);
        cb_metrics_merge(&figures->own, &line->figures.own);
        figures->own.threads = cb_profile_row(names, group, name)->threads;
        figures->self_unknown |= line->figures.self_unknown;
    }
    return flat;
}

static void spread_rank(const CbView *view, const Tree *tree, const CbRankTime *rank)
{
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    for (guint i = 0; i < rank->times->len; i++) {
        const CbPathTime *time = &g_array_index(rank->times, CbPathTime, i);
        for (Node *above = g_hash_table_lookup(tree->nodes, time->path); above;
             above = (Node *)above->line.parent) {
            Node *node = view->report->flat ? above->counted_in : above;
            if (!node)
                continue;
            if (node->rank != rank) {
                node->rank = rank;
                node->rank_ns = 0;
                g_ptr_array_add(reached, node);
            }
            node->rank_ns += time->self_ns;
        }
    }
    for (guint i = 0; i < reached->len; i++) {
        Node *node = reached->pdata[i];
        cb_rank_spread_add(&node->line.figures.ranks, rank->rank, node->rank_ns);
    }
}

static void spread_ranks(CbView *view, const CbThread *group, const Tree *tree)
{
    if (g_hash_table_size(view->report->ranks) < 2)
        return;
    g_autoptr(GPtrArray) ranks = cb_rank_times_of(view->report->rank_times, group);
    for (guint i = 0; i < ranks->len; i++)
        spread_rank(view, tree, ranks->pdata[i]);
    view->merges_ranks |= ranks->len > 0;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_keys(const Node *a, const Node *b)
{
    return a->has_key && b->has_key ? COMPARE(b->key, a->key) : COMPARE(b->has_key, a->has_key);
}

static int compare_nodes(gconstpointer left, gconstpointer right)
{
    const Node *a = *(const Node *const *)left;
    const Node *b = *(const Node *const *)right;
    const int by_key = compare_keys(a, b);
    if (by_key != 0)
        return by_key;
    int by_name = strcmp(a->line.path->name, b->line.path->name);
    return by_name != 0 ? by_name : (int)a->line.path->kind - (int)b->line.path->kind;
}

static void sort_children(CbViewLine *line, const CbColumn *column, uint64_t total_ns)
{
    if (!line->children)
        return;
    for (guint i = 0; i < line->children->len; i++) {
        Node *child = line->children->pdata[i];
        child->line.figures.total_ns = total_ns;
        child->has_key = column && cb_column_get(column, &child->line.figures, &child->key);
    }
    g_ptr_array_sort(line->children, compare_nodes);
}

static GPtrArray *choose_lines(CbView *view, const Tree *tree, const CbViewOptions *options)
{
    g_autoptr(GList) nodes = g_hash_table_get_values(tree->nodes);
    for (const GList *item = nodes; item; item = item->next)
        sort_children(item->data, options->sort, view->total_ns);

    /* Neither test can hide a line and keep its child. */
    g_autoptr(GPtrArray) lines = list_lines(tree);
    GPtrArray *shown = g_ptr_array_sized_new(lines->len);
    for (guint i = 0; i < lines->len; i++) {
        CbViewLine *line = lines->pdata[i];
        if ((options->depth == 0 || line->path->depth <= options->depth) &&
            (double)line->figures.inclusive.time_ns * 100 >=
                options->min_percent * (double)view->total_ns)
            g_ptr_array_add(shown, line);
    }
    view->n_hidden += lines->len - shown->len;
    return shown;
}

/* By number, with those that stand for several last; programs by their time. */
static int compare_sections(gconstpointer left, gconstpointer right)
{
    const CbSection *a = *(const CbSection *const *)left;
    const CbSection *b = *(const CbSection *const *)right;
    const CbProcess *p = a->group->process;
    const CbProcess *q = b->group->process;
    int order = COMPARE(q->has_rank, p->has_rank);
    order = order ? order : COMPARE(p->rank, q->rank);
    order = order ? order : COMPARE((uint64_t)p->pid - 1, (uint64_t)q->pid - 1);
    order = order ? order : COMPARE((uint64_t)a->group->tid - 1, (uint64_t)b->group->tid - 1);
    return order ? order : COMPARE(b->time_ns, a->time_ns);
}

static int compare_first_lines(gconstpointer left, gconstpointer right)
{
    const GPtrArray *a = (*(const CbSection *const *)left)->lines;
    const GPtrArray *b = (*(const CbSection *const *)right)->lines;
    return a->len && b->len ? compare_keys(a->pdata[0], b->pdata[0]) : COMPARE(b->len, a->len);
}

/* Lines that stay together. */
typedef struct {
    gpointer *lines;
    guint n_lines;
} Block;

static int compare_blocks(gconstpointer left, gconstpointer right)
{
    return compare_nodes(((const Block *)left)->lines, ((const Block *)right)->lines);
}

static void sort_groups(CbSection *section, CbSortReach reach)
{
    g_autoptr(GPtrArray) lines = section->lines;
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Block));
    for (guint i = 0; i < lines->len; i++) {
        const CbViewLine *line = lines->pdata[i];
        if (i == 0 || (reach == CB_SORT_ROOTS && !line->parent) ||
            line->values != ((const CbViewLine *)lines->pdata[i - 1])->values)
            g_array_append_vals(blocks, &(Block){&lines->pdata[i], 0}, 1);
        g_array_index(blocks, Block, blocks->len - 1).n_lines++;
    }
    g_array_sort(blocks, compare_blocks);
    section->lines = g_ptr_array_sized_new(lines->len);
    for (guint b = 0; b < blocks->len; b++)
        for (guint i = 0; i < g_array_index(blocks, Block, b).n_lines; i++)
            g_ptr_array_add(section->lines, g_array_index(blocks, Block, b).lines[i]);
}

static void free_section(gpointer data)
{
    CbSection *section = data;
    cb_metrics_clear(&section->outside.own);
    g_ptr_array_unref(section->lines);
    g_free(section);
}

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

static void add_lines(CbView *view, CbSection *section, const CbGroup *values,
                      const GPtrArray *lines)
{
    add_attributes(view, values);
    for (guint i = 0; i < lines->len; i++) {
        CbViewLine *line = lines->pdata[i];
        line->values = values;
        g_ptr_array_add(section->lines, line);
        for (uint32_t q = 0; q < line->figures.own.n_quantities; q++)
            add_name(view->quantities, line->figures.own.quantities[q].attribute);
    }
}

static CbPart part_of(const CbReport *report, const CbThread *thread)
{
    const CbPart *part = g_hash_table_lookup(report->parts, thread);
    return part ? *part : (CbPart){thread, NULL};
}

static int compare_parts(gconstpointer left, gconstpointer right, gpointer report)
{
    return cb_groups_compare(part_of(report, *(const CbThread *const *)left).values,
                             part_of(report, *(const CbThread *const *)right).values);
}

static CbSection *find_section(CbView *view, GHashTable *sections, const CbThread *group)
{
    CbSection *section = g_hash_table_lookup(sections, group);
    if (!section) {
        section = g_new(CbSection, 1);
        *section = (CbSection){
            .group = group, .lines = g_ptr_array_new(), .outside.own.unknown = ALL_UNKNOWN};
        g_hash_table_insert(sections, (gpointer)group, section);
        g_ptr_array_add(view->sections, section);
    }
    return section;
}

static void add_rows(CbView *view, GHashTable *trees, GHashTable *sections)
{
    const CbReport *report = view->report;
    const CbContents *sum = cb_profile_contents(report->sum);
    for (guint i = 0; i < sum->rows->len; i++) {
        const CbRow *row = sum->rows->pdata[i];
        cb_counters_merge(&view->whole.own.counters, &row->metrics.counters);
        if (row->path) {
            CbViewLine *line = find_line(view, g_hash_table_lookup(trees, row->thread), row->path);
            cb_metrics_merge(&line->figures.own, &row->metrics);
            view->total_ns += row->metrics.self_ns;
            view->has_regions = TRUE;
        } else {
            CbCounters *outside = &find_section(view, sections, row->thread)->outside.own.counters;
            cb_counters_merge(outside, &row->metrics.counters);
            cb_counters_finish(outside, report->coverage);
        }
    }
    for (guint i = 0; i < sum->samples->len && !view->has_regions; i++)
        view->has_regions = ((const CbSample *)sum->samples->pdata[i])->path != NULL;
    if (view->whole.own.counters.n == 0)
        return;
    cb_counters_finish(&view->whole.own.counters, report->coverage);
    for (guint i = 0; i < view->all_lines->len; i++)
        cb_counters_finish(&((CbViewLine *)view->all_lines->pdata[i])->figures.own.counters,
                           report->coverage);
}

CbView *cb_view_new(const CbReport *report, const CbViewOptions *options)
{
    const CbContents *sum = cb_profile_contents(report->sum);
    CbView *view = g_new0(CbView, 1);
    view->report = report;
    view->options = *options;
    view->whole.own.unknown = ALL_UNKNOWN;
    view->sections = g_ptr_array_new_with_free_func(free_section);
    view->attributes = g_ptr_array_new();
    view->quantities = g_ptr_array_new();
    view->all_lines = g_ptr_array_new_with_free_func(free_node);

    g_autoptr(GHashTable) trees =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)free_tree);
    for (guint i = 0; i < sum->threads->len; i++)
        g_hash_table_insert(trees, sum->threads->pdata[i], new_tree(view));
    g_autoptr(GHashTable) sections = g_hash_table_new(NULL, NULL);
    add_rows(view, trees, sections);

    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    g_ptr_array_extend(threads, sum->threads, NULL, NULL);
    g_ptr_array_sort_with_data(threads, compare_parts, (gpointer)report);
    for (guint i = 0; i < threads->len; i++) {
        const CbThread *thread = threads->pdata[i];
        const CbPart part = part_of(report, thread);
        CbSection *section = find_section(view, sections, part.group);
        const Tree *tree = g_hash_table_lookup(trees, thread);
        sum_up(tree);
        section->time_ns += tree->root->line.figures.inclusive.time_ns;
        g_autoptr(Tree) flat = report->flat ? flatten(view, thread, tree) : NULL;
        spread_ranks(view, thread, tree);
        g_autoptr(GPtrArray) lines = choose_lines(view, flat ? flat : tree, options);
        add_lines(view, section, part.values, lines);
    }
    g_ptr_array_sort(view->sections, compare_sections);
    if (options->reach != CB_SORT_SIBLINGS) {
        for (guint i = 0; i < view->sections->len; i++)
            sort_groups(view->sections->pdata[i], options->reach);
        g_ptr_array_sort(view->sections, compare_first_lines);
    }
    return view;
}

void cb_view_free(CbView *view)
{
    if (!view)
        return;
    cb_metrics_clear(&view->whole.own);
    g_ptr_array_unref(view->sections);
    g_ptr_array_unref(view->attributes);
    g_ptr_array_unref(view->quantities);
    g_ptr_array_unref(view->all_lines);
    g_free(view);
}
