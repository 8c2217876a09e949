#include "tools/bench/result.h"

#include "loader/base/keys.h"
#include "tools/analysis/tree.h"
#include "tools/analysis/warnings.h"
#include "tools/bench/warnings.h"

#include <math.h>
#include <string.h>

static double mean_of(const CbSide *side, const CbMeasured *measured, const char *measure)
{
    const double *values = cb_side_values(side, measured, measure);
    return values ? cb_summarise(values, side->n_runs).mean : NAN;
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
        line.time = cb_summarise(line.values, side->n_runs);
        line.calls = mean_of(side, measured, CB_MEASURE_COUNT);
    }
    return line;
}

static int longest_first(const CbTreeNode *a, const CbTreeNode *b, const void *data)
{
    const CbBenchLine *lines = data;
    const int order = CB_COMPARE(lines[b->index].time.median, lines[a->index].time.median);
    return order ? order : strcmp(a->path->name, b->path->name);
}

/* The command has no path, and so stands for the root. */
static void add_regions(CbBenchResult *result)
{
    const CbSide *side = result->side;
    const GPtrArray *paths = cb_profile_contents(side->summary)->paths;
    g_autoptr(CbTree) tree = cb_tree_new(0, FALSE);
    g_autofree CbBenchLine *lines = g_new0(CbBenchLine, paths->len + 1);
    lines[0] = make_line(side, NULL, cb_side_command(side));
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        const CbTreeNode *node = cb_tree_region(tree, tree->root, path);
        if (!path->parent || lines[node->parent->index].values)
            lines[node->index] = make_line(side, path, cb_side_region(side, path));
    }
    cb_tree_sort(tree, longest_first, lines);
    for (const CbTreeNode *node = tree->root; node; node = cb_tree_next(node, tree->root))
        if (node == tree->root || lines[node->index].values)
            g_array_append_val(result->lines, lines[node->index]);
}

CbBenchResult *cb_bench_result_new(CbProfile *benchmark, const CbPlatform *surroundings,
                                   GError **error)
{
    g_autoptr(CbBenchResult) result = g_new0(CbBenchResult, 1);
    result->side = cb_side_new();
    result->lines = g_array_new(FALSE, FALSE, sizeof(CbBenchLine));
    if (!cb_side_add(result->side, benchmark, "the benchmark", error) ||
        !cb_side_finish(result->side, error))
        return NULL;
    add_regions(result);

    g_autoptr(GPtrArray) warnings = cb_bench_warnings(result, surroundings);
    for (guint i = 0; i < warnings->len; i++) {
        cb_profile_add_note(benchmark, warnings->pdata[i]);
        cb_profile_add_note(result->side->summary, warnings->pdata[i]);
    }
    result->warnings = cb_profile_doubts(result->side->summary);
    return g_steal_pointer(&result);
}

void cb_bench_result_free(CbBenchResult *result)
{
    cb_side_free(result->side);
    g_array_unref(result->lines);
    g_strfreev(result->warnings);
    g_free(result);
}
