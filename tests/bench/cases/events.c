/* What the in-process collector's perf rings add to a context switch and to a page fault. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/recording.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#define ROUNDS 31
#define RECORDING "events.cali"

static Child start(const char *without, const char *file, const char *mode)
{
    const Child child = child_start("env CALI_BPF_WITHOUT=%s '" CALI_BPF_COMMAND
                                    "' run --collector in-process -o %s -- '" BENCH_FOLDER
                                    "/bench-marked-switcher' %s",
                                    without, file, mode);
    await_ready(&child);
    return child;
}

/* Each event is in a visit of its own, and so also pays for the mark that finds it. */
static void print_cost(const char *label, const char *mode, const char *metric, long each_visit)
{
    const Child with = start("", RECORDING, mode);
    const Child without = start("perf-events", "no-" RECORDING, mode);
    const long size = amount_of(5000);
    Series with_ns = {0}, without_ns = {0};
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        series_add(&with_ns, median_round_ns(&with, size, 1));
        series_add(&without_ns, median_round_ns(&without, size, 1));
    }
    g_free(child_finish(&with, 0));
    g_free(child_finish(&without, 0));

    json_auto_t *regions = recording_regions(RECORDING);
    const long counted = json_integer_value(json_object_get(json_array_get(regions, 0), metric));
    const long least = each_visit * size * rounds_of(ROUNDS);
    if (counted < least - least / 100)
        die("the recording has %ld %s, and not %ld", counted, metric, least);
    table_print(&(Row){.label = label, .unit = "%", .ours = excess_of(&with_ns, &without_ns)},
                "of %.0f ns", figure_of(&without_ns).median);
}

void case_events(void)
{
    print_cost("in-process: added to a context switch", "", "context_switches", 2);
    print_cost("in-process: added to a page fault", "faults", "page_faults", 1);
}
