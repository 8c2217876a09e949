#include "tools/export/graph.h"

#include "loader/base/keys.h"

#include <string.h>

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

static CbEdge *find_edge(Builder *builder, const CbCall *from, const CbVertex *callee)
{
    CbVertex *vertex = builder->vertices->pdata[from->symbol->index];
    const CbEdge key = {.from = vertex, .callee = callee, .file = from->file, .line = from->line};
    CbEdge *edge = g_hash_table_lookup(builder->edges, &key);
    if (!edge) {
        edge = g_malloc0(sizeof *edge + builder->n_measures * sizeof *edge->costs);
        *edge = key;
        g_hash_table_add(builder->edges, edge);
        g_ptr_array_add(vertex->edges, edge);
    }
    return edge;
}

static void add_costs(uint64_t *into, const uint64_t *from, size_t n)
{
    for (size_t m = 0; m < n; m++)
        into[m] += from[m];
}

/* By call: whether its symbol is above it too. Trees may be too deep to recurse over. */
static gboolean *find_repeats(const CbCalls *tree)
{
    const guint n_calls = tree->calls->len;
    g_autofree guint *next_child = g_new0(guint, n_calls);
    g_autofree guint *sibling = g_new0(guint, n_calls);
    for (guint i = n_calls; i-- > 1;) {
        const guint parent = ((const CbCall *)tree->calls->pdata[i])->parent->index;
        sibling[i] = next_child[parent];
        next_child[parent] = i;
    }

    g_autofree guint *n_above = g_new0(guint, tree->symbols->len);
    gboolean *repeats = g_new0(gboolean, n_calls);
    for (const CbCall *call = tree->calls->pdata[0]; call;) {
        const guint child = next_child[call->index];
        if (child) {
            next_child[call->index] = sibling[child];
            call = tree->calls->pdata[child];
            repeats[child] = n_above[call->symbol->index]++ > 0;
        } else {
            n_above[call->symbol->index]--;
            call = call->parent;
        }
    }
    return repeats;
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

GPtrArray *cb_graph_new(const CbCalls *calls)
{
    const size_t n_measures = calls->measures->len;
    g_autoptr(GHashTable) edges = g_hash_table_new(hash_edge, equal_edges);
    Builder builder = {g_ptr_array_new_with_free_func(free_vertex), edges, n_measures};
    for (guint i = 0; i < calls->symbols->len; i++) {
        const CbVertex vertex = {.symbol = calls->symbols->pdata[i],
                                 .edges = g_ptr_array_new_with_free_func(g_free)};
        g_ptr_array_add(builder.vertices, g_memdup2(&vertex, sizeof vertex));
    }

    g_autofree gboolean *repeats = find_repeats(calls);
    g_autofree uint64_t *sums = g_new0(uint64_t, calls->calls->len * n_measures);
    for (guint i = calls->calls->len; i-- > 0;) {
        const CbCall *call = calls->calls->pdata[i];
        CbVertex *vertex = builder.vertices->pdata[call->symbol->index];
        uint64_t *inclusive = &sums[i * n_measures];
        add_costs(inclusive, call->self, n_measures);
        add_costs(find_edge(&builder, call, NULL)->costs, call->self, n_measures);
        vertex->self += call->self[0];
        vertex->inclusive += repeats[i] ? 0 : inclusive[0];
        if (!call->parent)
            break;
        add_costs(&sums[call->parent->index * n_measures], inclusive, n_measures);
        CbEdge *edge = find_edge(&builder, call->parent, vertex);
        edge->count += call->count;
        edge->is_recursive |= repeats[i] && inclusive[0] > 0;
        if (!repeats[i])
            add_costs(edge->costs, inclusive, n_measures);
    }
    for (guint i = 0; i < builder.vertices->len; i++)
        find_home(builder.vertices->pdata[i]);
    return builder.vertices;
}
