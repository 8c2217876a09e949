#include "tools/bench/warnings.h"

#include "loader/base/text.h"
#include "tools/diff/listing.h"
#include "tools/report/labels.h"

#include <math.h>
#include <string.h>

#define NOISY_DEVIATION 0.05
#define NOISY_SHARE 0.1
/* The kernel counts in ticks of 10 ms, so each run's figure is off by about one a CPU. */
#define LEAST_OTHERS_NS 50e6
#define TICK_NS 10e6
#define CHANGED_PACE 0.05
#define STEPS_FOR_A_VISIT 50
#define MAX_SHORT_NAMED 3
#define MAX_NAME_WIDTH 60
#define PROFILER_SHARE 0.02
#define MEETING_NS 1e6 /* about what a marked process takes to meet the profiler */

G_GNUC_PRINTF(2, 3) static void warn(GPtrArray *warnings, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_ptr_array_add(warnings, g_strdup_vprintf(format, args));
    va_end(args);
}

static void warn_of_noise(GPtrArray *warnings, const CbSummary *time, const CbPlatform *seen)
{
    const double others_ns = (double)seen->others_ns, capacity_ns = (double)seen->capacity_ns;
    if (others_ns > NOISY_SHARE * capacity_ns &&
        others_ns > LEAST_OTHERS_NS + TICK_NS * sqrt(capacity_ns / fmax(time->mean, 1)))
        warn(warnings,
             "The machine is noisy: other work took about %.0f%% of the CPUs that the command "
             "could use. Stop it, or choose idle CPUs with --cpus.",
             fmin(100, 100 * others_ns / capacity_ns));
    if (time->stddev > NOISY_DEVIATION * time->mean)
        warn(warnings,
             "The runs are noisy: their standard deviation is %.0f%% of the mean. Try a quieter "
             "machine, --cpus, or more --warmup and --runs.",
             100 * time->stddev / time->mean);
}

static void warn_of_clock_speed(GPtrArray *warnings, const CbProfile *summary,
                                const CbPlatform *seen)
{
    const double least_ns = (double)seen->least_pace_ns, most_ns = (double)seen->most_pace_ns;
    if (least_ns > 0 && most_ns > least_ns * (1 + CHANGED_PACE))
        warn(warnings,
             "The CPU's speed changed between runs: a fixed loop took up to %.0f%% longer. Look at "
             "the governor, turbo, cooling, and what shares the core.",
             100 * (most_ns / least_ns - 1));
    const CbMeta *governor = cb_profile_meta(summary, "governor");
    const CbMeta *turbo = cb_profile_meta(summary, "turbo");
    if (governor && governor->text && strcmp(governor->text, "performance") != 0 &&
        strcmp(governor->text, "userspace") != 0)
        warn(warnings, "The clock speed may change: the governor is %s, not performance.",
             governor->text);
    if (turbo && g_strcmp0(turbo->text, "on") == 0)
        warn(warnings, "The clock speed may change: turbo is on.");
}

static void warn_of_short_regions(GPtrArray *warnings, const CbBenchResult *result)
{
    const CbMeta *resolution = cb_profile_meta(result->side->summary, "clock_resolution_ns");
    const uint64_t least_ns = resolution ? STEPS_FOR_A_VISIT * resolution->number : 0;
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
        warn(warnings,
             "Too short for the timer, at under %s (%d of its steps) a visit: %s. Mark the loop "
             "around them instead.",
             least, STEPS_FOR_A_VISIT, names->str);
}

static void warn_of_profiler(GPtrArray *warnings, const CbBenchResult *result, double elapsed_ns)
{
    if (cb_bench_mean(result, "marks") > 0 &&
        cb_bench_mean(result, "overhead_ns") + MEETING_NS > PROFILER_SHARE * elapsed_ns)
        warn(warnings,
             "Timing the regions may be over %.0f%% of the command's time, though it is kept out "
             "of the regions'; --no-regions times the command alone.",
             100 * PROFILER_SHARE);
}

GPtrArray *cb_bench_warnings(const CbBenchResult *result, const CbPlatform *surroundings)
{
    GPtrArray *warnings = g_ptr_array_new_with_free_func(g_free);
    const CbSummary *time = &g_array_index(result->lines, CbBenchLine, 0).time;
    warn_of_noise(warnings, time, surroundings);
    warn_of_clock_speed(warnings, result->side->summary, surroundings);
    warn_of_short_regions(warnings, result);
    warn_of_profiler(warnings, result, time->mean);
    return warnings;
}
