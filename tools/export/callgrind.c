/* The Callgrind format, version 1, as Valgrind's manual describes it. */
#include "tools/export/export.h"
#include "tools/export/graph.h"

#include <inttypes.h>

#define REGIONS_OBJECT "[regions]"

/* Each kind of name has its own numbers, and a name is spelled out once. */
typedef struct {
    FILE *out;
    guint n_measures;
    GHashTable *objects, *files, *functions;
} Callgrind;

static void put_name(const Callgrind *writer, const char *key, GHashTable *numbers,
                     gconstpointer identity, const char *name)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, identity));
    if (number) {
        fprintf(writer->out, "%s=(%u)\n", key, number);
        return;
    }
    number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, (gpointer)identity, GUINT_TO_POINTER(number));
    fprintf(writer->out, "%s=(%u) %s\n", key, number, name);
}

static void put_file(const Callgrind *writer, const char *key, const char *file)
{
    put_name(writer, key, writer->files, file, file);
}

/* callgrind_annotate tells functions apart by file and name alone. Where the file is unknown, the
 * object stands in for it, in brackets so that no reader opens it as source. */
static char *stand_in(const CbTreeNode *symbol)
{
    if (!cb_call_module(symbol))
        return g_strdup(REGIONS_OBJECT);
    g_autofree char *name = g_path_get_basename(cb_call_module(symbol));
    return *name == '[' ? g_steal_pointer(&name) : g_strconcat("[", name, "]", NULL);
}

static void put_object(const Callgrind *writer, const char *key, const CbTreeNode *symbol)
{
    const char *object = cb_call_module(symbol) ? cb_call_module(symbol) : REGIONS_OBJECT;
    put_name(writer, key, writer->objects, object, object);
}

static void put_function(const Callgrind *writer, const char *key, const CbVertex *vertex)
{
    put_name(writer, key, writer->functions, vertex, cb_call_name(vertex->symbol));
}

/* The file is named only if it changes: callgrind_annotate takes its working directory off the name
 * after "fl" but not after "cfi", and would see two functions. */
static void put_call(const Callgrind *writer, const CbEdge *edge, const char *file)
{
    /* callgrind_annotate shows a line's calls only if the line has a cost of its own. */
    if (edge->line)
        fprintf(writer->out, "%" PRIu32 " 0\n", edge->line);
    put_object(writer, "cob", edge->callee->symbol);
    if (!g_str_equal(edge->callee->file, file))
        put_file(writer, "cfi", edge->callee->file);
    put_function(writer, "cfn", edge->callee);
    /* After a count of 0, readers take the call's cost for the caller's own. */
    fprintf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n", MAX(edge->count, 1),
            edge->callee->line);
}

static void put_costs(const Callgrind *writer, const uint64_t *costs)
{
    for (guint m = 0; m < writer->n_measures; m++)
        fprintf(writer->out, " %" PRIu64, costs[m]);
    fputc('\n', writer->out);
}

static gboolean is_free(const Callgrind *writer, const CbEdge *edge)
{
    for (guint m = 0; m < writer->n_measures; m++)
        if (edge->costs[m] > 0)
            return FALSE;
    return TRUE;
}

static void put_edges(const Callgrind *writer, const CbVertex *vertex, uint64_t *totals)
{
    const char *file = vertex->file;
    for (guint i = 0; i < vertex->edges->len; i++) {
        const CbEdge *edge = vertex->edges->pdata[i];
        if (!edge->callee && is_free(writer, edge))
            continue;
        const char *edge_file = edge->file ? edge->file : vertex->file;
        if (!g_str_equal(edge_file, file))
            put_file(writer, g_str_equal(edge_file, vertex->file) ? "fe" : "fi", edge_file);
        file = edge_file;
        if (edge->callee)
            put_call(writer, edge, file);
        fprintf(writer->out, "%" PRIu32, edge->line);
        put_costs(writer, edge->costs);
        for (guint m = 0; m < writer->n_measures && !edge->callee; m++)
            totals[m] += edge->costs[m];
    }
}

static void put_header(const CbCallTree *calls, const char *command, FILE *out)
{
    fputs("# callgrind format\nversion: 1\ncreator: cali-bpf " CALI_BPF_VERSION "\n", out);
    if (command)
        fprintf(out, "cmd: %s\n", command);
    if (calls->view->report->samples->len > 0)
        fputs("desc: Calls: visits for a region, but samples for a sampled function\n", out);
    fputs("positions: line\n", out);

    g_autoptr(GString) names = g_string_new(NULL);
    for (guint m = 0; m < calls->measures->len; m++) {
        const CbMeasure *measure = &g_array_index(calls->measures, CbMeasure, m);
        const gboolean is_weight = measure->event && !measure->counts_samples;
        g_autofree char *name = g_strconcat(is_weight ? "sampled_" : "", measure->name, NULL);
        g_autofree char *description = cb_measure_describe(measure);
        g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
        fprintf(out, "event: %s : %s\n", name, description);
        g_string_append_printf(names, " %s", name);
    }
    fprintf(out, "events:%s\n", names->str);
}

gboolean cb_export_callgrind(const CbExport *job, FILE *out, GError **error)
{
    g_auto(CbExportInput) input = {0};
    if (!cb_export_read(job, CB_CALLS_BY_LINE, &input, error))
        return FALSE;
    const CbCallTree *calls = input.calls;
    g_autoptr(GPtrArray) vertices = cb_graph_new(calls);
    g_autoptr(GHashTable) objects = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) stand_ins = g_ptr_array_new_with_free_func(g_free);
    const Callgrind writer = {out, calls->measures->len, objects, files, functions};
    for (guint i = 0; i < vertices->len; i++) {
        CbVertex *vertex = vertices->pdata[i];
        if (!vertex->file) {
            g_ptr_array_add(stand_ins, stand_in(vertex->symbol));
            vertex->file = stand_ins->pdata[stand_ins->len - 1];
        }
    }

    put_header(calls, input.command, out);
    g_autofree uint64_t *totals = g_new0(uint64_t, writer.n_measures);
    for (guint i = 0; i < vertices->len; i++) {
        const CbVertex *vertex = vertices->pdata[i];
        fputc('\n', out);
        put_object(&writer, "ob", vertex->symbol);
        put_file(&writer, "fl", vertex->file);
        put_function(&writer, "fn", vertex);
        put_edges(&writer, vertex, totals);
    }
    fputs("\ntotals:", out);
    put_costs(&writer, totals);
    return TRUE;
}
