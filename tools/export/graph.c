#include "tools/export/graph.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

typedef struct {
    GPtrArray *vertices;
    GHashTable *edges;
    size_t n_measures;
} Builder;

static guint hash_edge(gconstpointer key)
{
    const CbEdge *edge = key;
    return CB_HASH((uintptr_t)edge->from, (uintptr_t)edge->callee, edge->line);
}

static gboolean equal_edges(gconstpointer left, gconstpointer right)
{
    const CbEdge *a = left, *b = right;
    return a->from == b->from && a->callee == b->callee && a->file == b->file && a->line == b->line;
}

static void free_vertex(gpointer data)
{
    g_ptr_array_unref(((CbVertex *)data)->edges);
    g_free(data);
}

static CbEdge *find_edge(Builder *builder, const CbTreeNode *from, const CbVertex *callee)
{
    CbVertex *vertex = builder->vertices->pdata[from->flat->index];
    const CbFrame *site = cb_call_site(from);
    const CbEdge key = {.from = vertex, .callee = callee, .file = site->file, .line = site->line};
    CbEdge *edge = g_hash_table_lookup(builder->edges, &key);
    if (!edge) {
        edge = g_malloc0(sizeof *edge + builder->n_measures * sizeof *edge->costs);
        *edge = key;
        g_hash_table_add(builder->edges, edge);
        g_ptr_array_add(vertex->edges, edge);
    }
    return edge;
}

/* A majority vote: a function's lines are in one file, but for the odd one that was included. */
static void find_home(CbVertex *vertex)
{
    guint lead = 0;
    for (guint i = 0; i < vertex->edges->len; i++) {
        const char *file = ((const CbEdge *)vertex->edges->pdata[i])->file;
        if (!file)
            continue;
        vertex->file = lead == 0 ? file : vertex->file;
        lead = file == vertex->file ? lead + 1 : lead - 1;
    }
    for (guint i = 0; i < vertex->edges->len; i++) {
        const CbEdge *edge = vertex->edges->pdata[i];
        if (edge->file == vertex->file && edge->line &&
            (!vertex->line || edge->line < vertex->line))
            vertex->line = edge->line;
    }
}

GPtrArray *cb_graph_new(const CbCallTree *calls)
{
    const size_t n_measures = calls->measures->len;
    g_autoptr(GHashTable) edges = g_hash_table_new(hash_edge, equal_edges);
    Builder builder = {g_ptr_array_new_with_free_func(free_vertex), edges, n_measures};
    for (guint i = 0; i < calls->names->nodes->len; i++) {
        const CbVertex vertex = {.symbol = cb_tree_node(calls->names, i),
                                 .edges = g_ptr_array_new_with_free_func(g_free)};
        g_ptr_array_add(builder.vertices, cb_memdup(&vertex, sizeof vertex));
    }

    for (guint i = calls->tree->nodes->len; i-- > 0;) {
        const CbTreeNode *call = cb_tree_node(calls->tree, i);
        CbEdge *own = find_edge(&builder, call, NULL);
        for (size_t m = 0; m < n_measures; m++)
            own->costs[m] += call->costs[m].self;
        if (!call->parent)
            break;
        CbEdge *edge =
            find_edge(&builder, call->parent, builder.vertices->pdata[call->flat->index]);
        edge->count += cb_call_count(calls, call);
        edge->is_recursive |= call->is_repeat && call->costs[0].inclusive > 0;
        for (size_t m = 0; m < n_measures && !call->is_repeat; m++)
            edge->costs[m] += call->costs[m].inclusive;
    }
    for (guint i = 0; i < builder.vertices->len; i++)
        find_home(builder.vertices->pdata[i]);
    return builder.vertices;
}
