#include "tools/analysis/tree.h"

#include "loader/base/keys.h"
#include "loader/base/text.h"

/* A region is found by its top and not its parent, so that a path takes one lookup at any depth. */
static guint hash_node(gconstpointer key)
{
    const CbTreeNode *node = key;
    if (node->level < CB_LEVEL_FUNCTION)
        return CB_HASH((uintptr_t)node->top, (uintptr_t)node->key);
    const CbFrame *frame = node->frame;
    if (node->level == CB_LEVEL_LINE)
        return CB_HASH((uintptr_t)node->top, (uintptr_t)frame->file, cb_frame_line(frame));
    return CB_HASH((uintptr_t)node->top, (uintptr_t)frame->function);
}

/* A profile interns its strings. */
static gboolean equal_nodes(gconstpointer left, gconstpointer right)
{
    const CbTreeNode *a = left, *b = right;
    if (a->top != b->top || a->level != b->level)
        return FALSE;
    if (a->level < CB_LEVEL_FUNCTION)
        return a->key == b->key;
    if (a->level == CB_LEVEL_LINE)
        return a->frame->file == b->frame->file &&
               cb_frame_line(a->frame) == cb_frame_line(b->frame);
    return a->frame->function == b->frame->function && a->frame->module == b->frame->module;
}

static void append_child(CbTreeNode *parent, CbTreeNode *child)
{
    *(parent->first_child ? &parent->last_child->next_sibling : &parent->first_child) = child;
    parent->last_child = child;
    child->next_sibling = NULL;
}

static CbTreeNode *add_node(CbTree *tree, const CbTreeNode *like)
{
    CbTreeNode *node = g_malloc0(sizeof *node + tree->n_costs * sizeof *node->costs);
    *node = *like;
    node->index = tree->nodes->len;
    node->figures = tree->has_figures ? g_new0(CbFigures, 1) : NULL;
    g_ptr_array_add(tree->nodes, node);
    g_hash_table_add(tree->found, node);
    if (node->parent)
        append_child(node->parent, node);
    return node;
}

CbTree *cb_tree_new(guint n_costs, gboolean has_figures)
{
    CbTree *tree = g_new(CbTree, 1);
    *tree = (CbTree){.nodes = g_ptr_array_new_with_free_func(g_free),
                     .n_costs = n_costs,
                     .has_figures = has_figures,
                     .found = g_hash_table_new(hash_node, equal_nodes)};
    tree->root = add_node(tree, &(CbTreeNode){0});
    return tree;
}

void cb_tree_free(CbTree *tree)
{
    if (!tree)
        return;
    for (guint i = 0; tree->has_figures && i < tree->nodes->len; i++) {
        cb_metrics_clear(&cb_tree_node(tree, i)->figures->own);
        g_free(cb_tree_node(tree, i)->figures);
    }
    g_hash_table_unref(tree->found);
    g_ptr_array_unref(tree->nodes);
    g_free(tree);
}

CbTreeNode *cb_tree_child(CbTree *tree, CbTreeNode *parent, CbLevel level, const void *key)
{
    const gboolean is_nested = level == CB_LEVEL_REGION && parent->level == CB_LEVEL_REGION;
    const CbTreeNode like = {
        .parent = parent, .top = is_nested ? parent->top : parent, .key = key, .level = level};
    CbTreeNode *node = g_hash_table_lookup(tree->found, &like);
    return node ? node : add_node(tree, &like);
}

CbTreeNode *cb_tree_region(CbTree *tree, CbTreeNode *top, const CbPath *path)
{
    CbTreeNode like = {.top = top, .path = path, .level = CB_LEVEL_REGION};
    CbTreeNode *node = NULL;
    GSList *missing = NULL;
    for (; like.path && !(node = g_hash_table_lookup(tree->found, &like));
         like.path = like.path->parent)
        missing = g_slist_prepend(missing, (gpointer)like.path);
    for (like.parent = node ? node : top; missing;
         missing = g_slist_delete_link(missing, missing)) {
        like.path = missing->data;
        like.parent = add_node(tree, &like);
    }
    return like.parent;
}

CbTreeNode *cb_tree_find_region(const CbTree *tree, CbTreeNode *top, const CbPath *path)
{
    const CbTreeNode like = {.top = top, .path = path, .level = CB_LEVEL_REGION};
    return path ? g_hash_table_lookup(tree->found, &like) : top;
}

const CbTreeNode *cb_tree_above(const CbTreeNode *node, CbLevel level)
{
    while (node && node->level != level)
        node = node->top;
    return node;
}

CbTreeNode *cb_tree_next(const CbTreeNode *node, const CbTreeNode *top)
{
    if (node->first_child)
        return node->first_child;
    while (node != top && !node->next_sibling)
        node = node->parent;
    return node == top ? NULL : node->next_sibling;
}

typedef struct {
    CbCompareNodes *compare;
    const void *data;
} Order;

static int compare_children(gconstpointer left, gconstpointer right, gpointer data)
{
    const Order *order = data;
    return order->compare(*(CbTreeNode *const *)left, *(CbTreeNode *const *)right, order->data);
}

void cb_tree_sort(CbTree *tree, CbCompareNodes *compare, const void *data)
{
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (guint i = 0; i < tree->nodes->len; i++) {
        CbTreeNode *parent = cb_tree_node(tree, i);
        if (parent->first_child == parent->last_child)
            continue;
        g_ptr_array_set_size(children, 0);
        for (CbTreeNode *child = parent->first_child; child; child = child->next_sibling)
            g_ptr_array_add(children, child);
        g_ptr_array_sort_with_data(children, compare_children, &(Order){compare, data});
        parent->first_child = NULL;
        for (guint c = 0; c < children->len; c++)
            append_child(parent, children->pdata[c]);
    }
}

/* ---- Inclusive values ---- */

static void add_figures(CbInclusive *into, const CbInclusive *from)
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

/* A sum that wrapped around would make `diff` take a huge time for a gain. */
static void add_cost(CbCost *into, uint64_t amount)
{
    into->inclusive += MIN(amount, UINT64_MAX - into->inclusive);
}

static void add_inclusive(const CbTree *tree, CbTreeNode *into, const CbTreeNode *from)
{
    for (guint c = 0; c < tree->n_costs; c++)
        add_cost(&into->costs[c], from->costs[c].inclusive);
    if (tree->has_figures)
        add_figures(&into->figures->inclusive, &from->figures->inclusive);
}

void cb_tree_sum(CbTree *tree)
{
    for (guint i = tree->nodes->len; i-- > 0;) {
        CbTreeNode *node = cb_tree_node(tree, i);
        for (guint c = 0; c < tree->n_costs; c++)
            add_cost(&node->costs[c], node->costs[c].self);
        if (tree->has_figures) {
            const CbInclusive part = own_part(&node->figures->own);
            add_figures(&node->figures->inclusive, &part);
        }
        if (!node->parent)
            break;
        add_inclusive(tree, node->parent, node);
        if (tree->has_figures && cb_metrics_time_is_in_parent(&node->figures->own))
            node->parent->figures->self_unknown = TRUE;
    }
}

GPtrArray *cb_tree_sum_times(CbTree *tree, const GArray *times)
{
    GPtrArray *reached = g_ptr_array_new(); /* parents first */
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    const guint pass = tree->root->pass = ++tree->n_passes;
    tree->root->costs[0].inclusive = 0;
    g_ptr_array_add(reached, tree->root);
    for (guint i = 0; i < times->len; i++) {
        const CbNodeTime *time = &g_array_index(times, CbNodeTime, i);
        for (CbTreeNode *node = time->node; node->pass != pass; node = node->parent) {
            node->pass = pass;
            node->costs[0].inclusive = 0;
            g_ptr_array_add(fresh, node);
        }
        while (fresh->len > 0)
            g_ptr_array_add(reached, g_ptr_array_remove_index(fresh, fresh->len - 1));
        time->node->costs[0].inclusive += time->self_ns;
    }
    for (guint i = reached->len; i-- > 1;) {
        const CbTreeNode *node = reached->pdata[i];
        node->parent->costs[0].inclusive += node->costs[0].inclusive;
    }
    return reached;
}

GPtrArray *cb_tree_sum_times_by_name(CbTree *names, const GPtrArray *nodes)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(CbNodeTime));
    for (guint i = 0; i < nodes->len; i++) {
        const CbTreeNode *node = nodes->pdata[i];
        const CbNodeTime time = {node->flat, node->costs[0].inclusive};
        if (node->level == CB_LEVEL_REGION && !node->is_repeat)
            g_array_append_val(times, time);
    }
    return cb_tree_sum_times(names, times);
}

void cb_tree_flatten(CbTree *tree, CbTree *names)
{
    g_autofree guint *n_above = g_new0(guint, names->nodes->len);
    const CbTreeNode *last = NULL;
    for (CbTreeNode *node = tree->root; node; last = node, node = cb_tree_next(node, tree->root)) {
        for (; last && last != node->parent; last = last->parent)
            n_above[last->flat->index]--;
        CbTreeNode *name = node->flat;
        node->is_repeat = n_above[name->index]++ > 0;
        if (!node->is_repeat)
            add_inclusive(tree, name, node);
        for (guint c = 0; c < tree->n_costs; c++)
            name->costs[c].self += node->costs[c].self;
        if (tree->has_figures) {
            cb_metrics_merge(&name->figures->own, &node->figures->own);
            name->figures->self_unknown |= node->figures->self_unknown;
        }
    }
}

/* ---- Labels ---- */

char *cb_path_to_text(const CbPath *path)
{
    g_autoptr(GPtrArray) levels = cb_path_levels(path);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < levels->len; i++) {
        if (i > 0)
            g_string_append_c(text, '/');
        for (const char *c = ((const CbPath *)levels->pdata[i])->name; *c; c++) {
            if (*c == '/' || *c == '\\')
                g_string_append_c(text, '\\');
            g_string_append_c(text, *c);
        }
    }
    return cb_text_for_terminal(text->str);
}

/* Quotes show a name that would otherwise be invisible, or look like another. */
char *cb_path_label(const CbPath *path, gboolean whole_path)
{
    if (!path)
        return g_strdup(CB_OUTSIDE_LABEL);
    g_autofree char *text = whole_path ? cb_path_to_text(path) : cb_text_for_terminal(path->name);
    if (*text == '\0' || *text == ' ' || g_str_has_suffix(text, " ") ||
        g_str_equal(text, CB_OUTSIDE_LABEL))
        return g_strconcat("\"", text, "\"", NULL);
    return g_steal_pointer(&text);
}
