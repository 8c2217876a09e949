/* A call graph in Graphviz's language. */
#include "loader/base/text.h"
#include "tools/export/export.h"
#include "tools/export/graph.h"
#include "tools/report/labels.h"

#define MAX_NAME_COLUMNS 80
#define MAX_EXTRA_PEN_WIDTH 4

typedef struct {
    FILE *out;
    CbUnit unit;
    uint64_t total;
    double least;
} Dot;

/* One line of a quoted label, in which Graphviz would expand \N and &lt;. */
static void put_line(const char *text, FILE *out)
{
    g_autofree char *fitted = cb_text_shorten(text, MAX_NAME_COLUMNS);
    for (const char *c = fitted; *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', out);
        fputc(*c, out);
        if (*c == '&')
            fputs("amp;", out);
    }
    fputs("\\n", out);
}

static void put_cost(const Dot *writer, const char *before, uint64_t cost)
{
    g_autofree char *value = cb_format_value(writer->unit, cost);
    g_autofree char *share = cb_format_share(cost, writer->total);
    fprintf(writer->out, "%s%s (%s%%)\\n", before, value, share);
}

static unsigned scale(const Dot *writer, uint64_t cost, unsigned limit)
{
    return (unsigned)((double)cost / (double)writer->total * limit);
}

static gboolean is_shown(const Dot *writer, const CbVertex *vertex)
{
    const uint64_t cost = vertex->symbol->costs[0].inclusive;
    return cost > 0 && (double)cost >= writer->least;
}

static void put_vertex(const Dot *writer, const CbVertex *vertex)
{
    const CbTreeNode *symbol = vertex->symbol;
    const char *shape = cb_call_module(symbol)      ? "shape=box"
                        : cb_call_is_region(symbol) ? "style=\"filled,rounded,bold\""
                                                    : "shape=folder";
    /* From white to orange with self cost: lightness tells them apart without colour vision. */
    const unsigned heat = scale(writer, symbol->costs[0].self, 255);
    fprintf(writer->out, "  n%u [%s, fillcolor=\"#ff%02x%02x\", label=\"", symbol->index, shape,
            255 - heat / 2, 255 - heat);
    put_line(cb_call_name(symbol), writer->out);
    g_autofree char *module =
        cb_call_module(symbol) ? g_path_get_basename(cb_call_module(symbol)) : NULL;
    if (module)
        put_line(module, writer->out);
    put_cost(writer, "", symbol->costs[0].inclusive);
    if (symbol->costs[0].self > 0)
        put_cost(writer, "self ", symbol->costs[0].self);
    fputs("\"];\n", writer->out);
}

static void put_edge(const Dot *writer, const CbEdge *edge)
{
    const uint64_t cost = edge->costs[0];
    fprintf(writer->out, "  n%u -> n%u [penwidth=%u%s, label=\"", edge->from->symbol->index,
            edge->callee->symbol->index, 1 + scale(writer, cost, MAX_EXTRA_PEN_WIDTH),
            cost > 0 ? "" : ", style=dashed");
    if (cost > 0)
        put_cost(writer, " ", cost);
    if (cb_call_is_region(edge->callee->symbol) && edge->count > 0) {
        g_autofree char *calls = cb_format_count_of(edge->count, "call", "calls");
        fprintf(writer->out, " %s\\n", calls);
    }
    fputs("\"];\n", writer->out);
}

static void put_title(const Dot *writer, const CbCallTree *calls, const char *command,
                      guint n_hidden)
{
    g_autofree char *measure = cb_measure_describe(&g_array_index(calls->measures, CbMeasure, 0));
    g_autofree char *total = cb_format_value(writer->unit, writer->total);
    g_autofree char *whole = g_strdup_printf("%s: 100%% = %s", measure, total);
    fputs("  label=\"", writer->out);
    if (command)
        put_line(command, writer->out);
    put_line(whole, writer->out);
    if (n_hidden > 0)
        fprintf(writer->out, "%u more below --min-percent\\n", n_hidden);
    fputs("\";\n", writer->out);
}

gboolean cb_export_dot(const CbExport *job, FILE *out, GError **error)
{
    g_auto(CbExportInput) input = {0};
    if (!cb_export_read(job, CB_CALLS_BY_NAME, &input, error))
        return FALSE;
    const CbCallTree *calls = input.calls;
    g_autoptr(GPtrArray) vertices = cb_graph_new(calls);
    const uint64_t total = calls->tree->root->costs[0].inclusive;
    const Dot writer = {out, g_array_index(calls->measures, CbMeasure, 0).unit, total,
                        (double)total * job->min_percent / 100};

    fputs("digraph calls {\n"
          "  graph [fontname=sans, labelloc=t];\n"
          "  node [fontname=sans, shape=box, style=filled];\n"
          "  edge [fontname=sans];\n",
          out);
    guint n_hidden = 0;
    for (guint i = 1; i < vertices->len; i++) {
        const CbVertex *vertex = vertices->pdata[i];
        if (!is_shown(&writer, vertex)) {
            n_hidden += vertex->symbol->costs[0].inclusive > 0;
            continue;
        }
        put_vertex(&writer, vertex);
        for (guint e = 0; e < vertex->edges->len; e++) {
            const CbEdge *edge = vertex->edges->pdata[e];
            if (edge->callee && is_shown(&writer, edge->callee) &&
                (edge->costs[0] > 0 || edge->is_recursive))
                put_edge(&writer, edge);
        }
    }
    put_title(&writer, calls, input.command, n_hidden);
    fputs("}\n", out);
    return TRUE;
}
