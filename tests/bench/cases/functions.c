/* What --func costs, on a thousand functions that do next to nothing. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/recording.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#define ROUNDS 15
#define FUNCTIONS 1000
#define LAPS 100
#define RECORDING "functions.cali"

static void check_counts(long laps)
{
    json_auto_t *regions = recording_regions(RECORDING);
    if (json_array_size(regions) != FUNCTIONS)
        die("%zu functions were recorded, not %d", json_array_size(regions), FUNCTIONS);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        const json_t *region = json_array_get(regions, i);
        if (json_integer_value(json_object_get(region, "count")) != laps)
            die("a function's count is not %ld: %s", laps, json_dumps(region, 0));
    }
}

static void print(const char *label, const char *unit, const Series *series, Target target)
{
    table_print_plain(
        &(Row){.label = label, .unit = unit, .ours = figure_of(series), .target = target});
}

void case_functions(void)
{
    const long laps = amount_of(LAPS);
    const double calls = (double)(FUNCTIONS * laps);
    Series attach_s = {0}, detach_s = {0}, call_us = {0};
    const Child workload = child_start("'" BENCH_FOLDER "/bench-many-functions'");
    child_await(&workload, "done");
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        g_autoptr(GTimer) timer = g_timer_new();
        const Child profiler = recording_start(workload.pid, RECORDING, "--func 'tiny_*'");
        series_add(&attach_s, g_timer_elapsed(timer, NULL));

        g_timer_start(timer);
        fprintf(workload.in, "%ld\n", laps);
        fflush(workload.in);
        child_await(&workload, "done");
        series_add(&call_us, g_timer_elapsed(timer, NULL) * 1e6 / calls);

        g_timer_start(timer);
        recording_stop(&profiler);
        series_add(&detach_s, g_timer_elapsed(timer, NULL));
        check_counts(laps);
    }
    g_free(child_finish(&workload, 0));

    const Target none = {NO_TARGET, 0};
    print("--func: attach to 1,000 functions", "s", &attach_s, (Target){AT_MOST, 2});
    print("  detach", "s", &detach_s, none);
    print("  a call", "us", &call_us, none);
}
