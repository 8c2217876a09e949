#include "tools/bench/result.h"

#include "loader/base/keys.h"
#include "loader/base/lists.h"
#include "loader/base/text.h"
#include "tools/analysis/tree.h"
#include "tools/analysis/warnings.h"
#include "tools/diff/listing.h"
#include "tools/report/labels.h"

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

/* ---- Signs that a benchmark would not come out the same again ---- */

#define NOISY_DEVIATION 0.05
#define NOISY_SHARE 0.1
/* The kernel counts in ticks of 10 ms, so each run's figure is off by about one tick per CPU. */
#define LEAST_OTHERS_NS 50e6
#define TICK_NS 10e6
#define CHANGED_PACE 0.05
#define STEPS_FOR_A_VISIT 50
#define MAX_SHORT_NAMED 3
#define MAX_NAME_WIDTH 60
#define PROFILER_SHARE 0.02
#define HANDSHAKE_NS 1e6 /* about what a marked process takes for its launch handshake */

static void warn_of_noise(GPtrArray *warnings, const CbSummary *time, const CbMachineState *seen)
{
    const double others_ns = (double)seen->others_ns, capacity_ns = (double)seen->capacity_ns;
    if (others_ns > NOISY_SHARE * capacity_ns &&
        others_ns > LEAST_OTHERS_NS + TICK_NS * sqrt(capacity_ns / fmax(time->mean, 1)))
        cb_warnings_add(
            warnings,
            "The machine is noisy: other work took about %.0f%% of the CPUs that the command "
            "could use. Stop it, or choose idle CPUs with --cpus.",
            fmin(100, 100 * others_ns / capacity_ns));
    if (time->stddev > NOISY_DEVIATION * time->mean)
        cb_warnings_add(
            warnings,
            "The runs are noisy: their standard deviation is %.0f%% of the mean. Try a quieter "
            "machine, --cpus, or more --warmup and --runs.",
            100 * time->stddev / time->mean);
}

static void warn_of_clock_speed(GPtrArray *warnings, const CbProfile *summary,
                                const CbMachineState *seen)
{
    const double least_ns = (double)seen->least_pace_ns, most_ns = (double)seen->most_pace_ns;
    if (least_ns > 0 && most_ns > least_ns * (1 + CHANGED_PACE))
        cb_warnings_add(
            warnings,
            "The CPU's speed changed between runs: a fixed loop took up to %.0f%% longer. Look at "
            "the governor, turbo, cooling, and what shares the core.",
            100 * (most_ns / least_ns - 1));
    const char *governor = cb_profile_text(summary, "governor");
    if (governor && strcmp(governor, "performance") != 0 && strcmp(governor, "userspace") != 0)
        cb_warnings_add(
            warnings, "The clock speed may change: the governor is %s, not performance.", governor);
    if (g_strcmp0(cb_profile_text(summary, "turbo"), "on") == 0)
        cb_warnings_add(warnings, "The clock speed may change: turbo is on.");
}

static void warn_of_short_regions(GPtrArray *warnings, const CbBenchResult *result)
{
    const uint64_t least_ns =
        STEPS_FOR_A_VISIT * cb_profile_number(result->side->summary, "clock_resolution_ns");
    g_autoptr(GString) names = g_string_new(NULL);
    guint n_short = 0;
    for (guint i = 1; i < result->lines->len; i++) {
        const CbBenchLine *line = &g_array_index(result->lines, CbBenchLine, i);
        if (!(line->time.mean < line->calls * (double)least_ns) || n_short++ >= MAX_SHORT_NAMED)
            continue;
        g_autofree char *path = cb_path_to_text(line->path);
        g_autofree char *name = cb_text_shorten(path, MAX_NAME_WIDTH);
        g_autofree char *visit = cb_format_measure(CB_MEASURE_SELF, line->time.mean / line->calls);
        g_string_append_printf(names, "%s\"%s\" (%s)", names->len ? ", " : "", name, visit);
    }
    if (n_short > MAX_SHORT_NAMED)
        g_string_append_printf(names, " and %u more", n_short - MAX_SHORT_NAMED);
    g_autofree char *least = cb_format_duration(least_ns);
    if (n_short > 0)
        cb_warnings_add(
            warnings,
            "Too short for the timer, at under %s (%d of its steps) a visit: %s. Mark the loop "
            "around them instead.",
            least, STEPS_FOR_A_VISIT, names->str);
}

static void warn_of_profiler(GPtrArray *warnings, const CbBenchResult *result, double elapsed_ns)
{
    if (cb_bench_mean(result, "marks") > 0 &&
        cb_bench_mean(result, "overhead_ns") + HANDSHAKE_NS > PROFILER_SHARE * elapsed_ns)
        cb_warnings_add(
            warnings,
            "Timing the regions may be over %.0f%% of the command's time, though it is kept out "
            "of the regions'; --no-regions times the command alone.",
            100 * PROFILER_SHARE);
}

/* The result needs only its side and its lines. */
static GStrv list_warnings(const CbBenchResult *result, const CbMachineState *machine)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    const CbSummary *time = &g_array_index(result->lines, CbBenchLine, 0).time;
    warn_of_noise(warnings, time, machine);
    warn_of_clock_speed(warnings, result->side->summary, machine);
    warn_of_short_regions(warnings, result);
    warn_of_profiler(warnings, result, time->mean);
    return cb_take_strv(warnings);
}

/* ---- The result ---- */

CbBenchResult *cb_bench_result_new(CbProfile *benchmark, const CbMachineState *machine,
                                   GError **error)
{
    g_autoptr(CbBenchResult) result = g_new0(CbBenchResult, 1);
    result->side = cb_side_new();
    result->lines = g_array_new(FALSE, FALSE, sizeof(CbBenchLine));
    if (!cb_side_add(result->side, benchmark, "the benchmark", error) ||
        !cb_side_finish(result->side, error))
        return NULL;
    add_regions(result);

    g_auto(GStrv) warnings = list_warnings(result, machine);
    for (char **warning = warnings; *warning; warning++) {
        cb_profile_add_note(benchmark, *warning);
        cb_profile_add_note(result->side->summary, *warning);
    }
    result->warnings = cb_health_warnings(result->side->summary);
    return g_steal_pointer(&result);
}

void cb_bench_result_free(CbBenchResult *result)
{
    cb_side_free(result->side);
    g_array_unref(result->lines);
    g_strfreev(result->warnings);
    g_free(result);
}
