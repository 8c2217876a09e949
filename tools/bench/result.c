#include "tools/bench/result.h"

#include "tools/analysis/warnings.h"
#include "tools/bench/warnings.h"

#include <math.h>
#include <string.h>

static double mean_of(const CbSide *side, const CbMeasured *measured, const char *measure)
{
    const double *values = cb_side_values(side, measured, measure);
    return values ? cb_summarise(values, cb_side_contents(side)->n_runs).mean : NAN;
}

double cb_bench_mean(const CbBenchResult *result, const char *measure)
{
    return mean_of(result->side, cb_side_command(result->side), measure);
}

static CbBenchLine make_line(const CbSide *side, const CbPath *path, const CbMeasured *measured)
{
    const char *time = path ? CB_MEASURE_INCLUSIVE : CB_MEASURE_ELAPSED;
    CbBenchLine line = {path, measured ? cb_side_values(side, measured, time) : NULL, {0}, NAN};
    if (line.values) {
        line.time = cb_summarise(line.values, cb_side_contents(side)->n_runs);
        line.calls = mean_of(side, measured, CB_MEASURE_COUNT);
    }
    return line;
}

static int compare_shortest_first(gconstpointer left, gconstpointer right)
{
    const CbBenchLine *a = left, *b = right;
    return a->time.median != b->time.median ? (a->time.median > b->time.median ? 1 : -1)
                                            : strcmp(b->path->name, a->path->name);
}

static void add_regions(CbBenchResult *result)
{
    const GPtrArray *paths = cb_profile_contents(result->contents->summary)->paths;
    g_autoptr(GHashTable) children =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        const CbBenchLine line = make_line(result->side, path, cb_side_region(result->side, path));
        if (!line.values)
            continue;
        if (!g_hash_table_contains(children, path->parent))
            g_hash_table_insert(children, (gpointer)path->parent,
                                g_array_new(FALSE, FALSE, sizeof line));
        g_array_append_vals(g_hash_table_lookup(children, path->parent), &line, 1);
    }

    /* The command has no path, and so stands for the parent of the outermost regions. */
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(CbBenchLine));
    const CbBenchLine command = make_line(result->side, NULL, cb_side_command(result->side));
    g_array_append_val(stack, command);
    while (stack->len > 0) {
        const CbBenchLine line = g_array_index(stack, CbBenchLine, stack->len - 1);
        g_array_set_size(stack, stack->len - 1);
        g_array_append_val(result->lines, line);
        GArray *below = g_hash_table_lookup(children, line.path);
        if (below) {
            g_array_sort(below, compare_shortest_first);
            g_array_append_vals(stack, below->data, below->len);
        }
    }
}

CbBenchResult *cb_bench_result_new(CbProfile *benchmark, const CbPlatform *surroundings,
                                   GError **error)
{
    g_autoptr(CbBenchResult) result = g_new0(CbBenchResult, 1);
    result->side = cb_side_new();
    result->contents = cb_side_contents(result->side);
    result->lines = g_array_new(FALSE, FALSE, sizeof(CbBenchLine));
    if (!cb_side_add(result->side, benchmark, "the benchmark", error) ||
        !cb_side_finish(result->side, error))
        return NULL;
    add_regions(result);

    g_autoptr(GPtrArray) warnings = cb_bench_warnings(result, surroundings);
    for (guint i = 0; i < warnings->len; i++) {
        cb_profile_add_note(benchmark, warnings->pdata[i]);
        cb_profile_add_note(result->contents->summary, warnings->pdata[i]);
    }
    result->warnings = cb_profile_doubts(result->contents->summary);
    return g_steal_pointer(&result);
}

void cb_bench_result_free(CbBenchResult *result)
{
    cb_side_free(result->side);
    g_array_unref(result->lines);
    g_strfreev(result->warnings);
    g_free(result);
}
