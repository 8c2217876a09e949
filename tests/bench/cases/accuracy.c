/*
 * How far a region's reported time is from the truth. The truth is what the same arithmetic takes
 * in the same round, in a process that has no marks and no profiler, and reads the clock only
 * around the whole round. Both sides leave out the time that the kernel says they waited for a CPU.
 */
#include "tests/bench/cases/cases.h"
#include "tests/bench/contest.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#include <math.h>

#define ROUNDS 201
#define LONG_REGION_NS 5e4

enum {
    OURS = N_RIVALS,
    TRUTH,
    N_PLAYERS
};

/* A wait is all but surely within a long region. With short ones it may as well lie between two,
 * so such a round is left out. */
static Figure error_of(const Result *result, const Series *truth)
{
    Series running_ns = {0};
    for (int i = 0; i < result->reported_ns.rounds; i++) {
        const double waited_ns = result->waited_ns.at[i];
        const gboolean is_clear = waited_ns == 0 || truth->at[i] > LONG_REGION_NS;
        series_add(&running_ns, is_clear ? result->reported_ns.at[i] - waited_ns : NAN);
    }
    return excess_of(&running_ns, truth);
}

static void print_error(const char *label, double region_ns, long visits, double percent)
{
    const Load load = {&timed_shape, visits, (long)region_ns, 1};
    Player players[N_PLAYERS] = {
        [OURS] = {.tool = &attach_tool, .load = load},
        [TRUTH] = {.tool = &nobody_tool, .program = "functions", .load = load},
    };
    rivals_seat(players, REPORT_TIMES, load);
    g_autofree Result *results =
        contest_run(players, N_PLAYERS, rounds_of(ROUNDS), &(Pace){TRUTH, region_ns});

    const Series *truth = &results[TRUTH].ns;
    Row row = {label, "%", error_of(&results[OURS], truth), {WITHIN, percent}, REPORT_TIMES, {0}};
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        row.rivals[rival] = error_of(&results[rival], truth).median;
    table_print(&row, "of %.5g us", figure_of(truth).median / 1e3);
}

void case_accuracy(void)
{
    print_error("error in reported time: 1 us", 1e3, 1000, 10);
    print_error("error in reported time: 100 us", 1e5, 100, 1);
    print_error("error in reported time: 10 ms", 1e7, 1, 1);
}
