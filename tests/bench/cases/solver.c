/* How much slower a program with real work in its regions gets. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/contest.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#define ROUNDS 501
#define ROUND_S 0.008
#define ROW_NS 200 /* a guess, for the first round */

/* The twin is as unattached as the baseline, so what sets them apart is noise. */
enum {
    OURS = N_RIVALS,
    BASELINE,
    TWIN,
    N_PLAYERS
};

static void print_slow_down(const char *label, double regions_a_second)
{
    const double region_ns = 1e9 / regions_a_second;
    const Load load = {&solver_shape, (long)(regions_a_second * ROUND_S) / solver_shape.paths,
                       (long)(region_ns / ROW_NS), 1};
    Player players[N_PLAYERS] = {
        [OURS] = {.tool = &attach_tool, .load = load},
        [BASELINE] = {.tool = &nobody_tool, .load = load},
        [TWIN] = {.tool = &nobody_tool, .load = load},
    };
    rivals_seat(players, ALL_RIVALS, load);
    g_autofree Result *results =
        contest_run(players, N_PLAYERS, rounds_of(ROUNDS), &(Pace){BASELINE, region_ns});

    const Series *baseline = &results[BASELINE].ns;
    Row row = {label, "%", excess_of(&results[OURS].ns, baseline), {UNDER, 2}, ALL_RIVALS, {0}};
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        row.rivals[rival] = excess_of(&results[rival].ns, baseline).median;
    table_print(&row, "%.0f/s", 1e9 / figure_of(baseline).median);
    table_print_plain(&(Row){.label = "  noise: a second unattached copy",
                             .unit = "%",
                             .ours = excess_of(&results[TWIN].ns, baseline)});
}

void case_solver(void)
{
    print_slow_down("solver slower: 100,000 regions a second", 100000);
    print_slow_down("solver slower: 1,000 regions a second", 1000);
}
