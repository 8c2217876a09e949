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

#define ROUNDS 101

enum {
    OURS = N_RIVALS,
    TRUTH,
    N_PLAYERS
};

static void print_error(const char *label, double region_ns, long visits, double percent)
{
    Load load = {&timed_shape, amount_of(visits), (long)region_ns, 1};
    load.size = contest_calibrate(load, region_ns);
    Player players[N_PLAYERS] = {
        [OURS] = {.tool = &attach_tool, .load = load},
        [TRUTH] = {.tool = &nobody_tool, .program = "functions", .load = load},
    };
    rivals_seat(players, REPORT_TIMES, load);
    g_autofree Result *results = contest_run(players, N_PLAYERS, rounds_of(ROUNDS));

    const Series *truth = &results[TRUTH].ns;
    Row row = {label,        "%", excess_of(&results[OURS].reported_ns, truth), {WITHIN, percent},
               REPORT_TIMES, {0}};
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        row.rivals[rival] = excess_of(&results[rival].reported_ns, truth).median;
    table_print(&row, "of %.5g us", figure_of(truth).median / 1e3);
}

void case_accuracy(void)
{
    print_error("error in reported time: 1 us", 1e3, 4000, 10);
    print_error("error in reported time: 100 us", 1e5, 100, 1);
    print_error("error in reported time: 10 ms", 1e7, 1, 1);
}
