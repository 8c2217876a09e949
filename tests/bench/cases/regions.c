/* What one empty region costs. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/contest.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#include <math.h>

#define ROUNDS 101
#define REGIONS 60000    /* a round */
#define FEW_REGIONS 3000 /* where each mark enters the kernel */

enum {
    OURS = N_RIVALS,
    N_PLAYERS
};

static const Target no_target = {NO_TARGET, 0};

static Load load_of(const Shape *shape, long regions)
{
    return (Load){shape, MAX(amount_of(regions) / shape->paths, 1), 0, 1};
}

static Player attached(const Shape *shape)
{
    return (Player){.tool = &attach_tool, .load = load_of(shape, REGIONS)};
}

static Player dormant(const Shape *shape)
{
    return (Player){.tool = &nobody_tool, .load = load_of(shape, 2L * REGIONS)};
}

static Player excluded(void)
{
    return (Player){
        .tool = &attach_tool, .load = load_of(&literal_shape, 2L * REGIONS), .excluded = TRUE};
}

/* The caller frees the results. `ours` gets its tally. */
static Result *compare(const char *label, Player *ours, unsigned rivals, Target target)
{
    Player players[N_PLAYERS] = {[OURS] = *ours};
    rivals_seat(players, rivals, ours->load);
    players[CALIPER].excluded = ours->excluded;
    if (players[CALIPER].tool && ours->tool == &nobody_tool)
        players[CALIPER].tool = &idle_caliper_tool;
    Result *results = contest_run(players, N_PLAYERS, rounds_of(ROUNDS), NULL);
    ours->tally = players[OURS].tally;

    Row row = {label, "units", figure_of(&results[OURS].units), target, rivals, {0}};
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        row.rivals[rival] = figure_of(&results[rival].units).median;
    table_print(&row, "%.1f ns", figure_of(&results[OURS].ns).median);
    return results;
}

static void print_cost(const char *label, Player ours, unsigned rivals, Target target)
{
    g_free(compare(label, &ours, rivals, target));
}

static void print_siblings(const Tally *tally)
{
    const double left_ns = tally->self_ns[1] / (double)tally->visits[1];
    const double right_ns = tally->self_ns[2] / (double)tally->visits[2];
    table_print(&(Row){.label = "  between the equal children's times",
                       .unit = "ns",
                       .ours = figure_once(fabs(left_ns - right_ns)),
                       .target = {AT_MOST, 10}},
                "%.1f, %.1f", left_ns, right_ns);
}

void case_attached(void)
{
    Player ours = attached(&literal_shape);
    g_autofree Result *results =
        compare("attached: a parent with two children", &ours, ALL_RIVALS, (Target){AT_MOST, 1});
    table_print_plain(&(Row){.label = "  cheaper than Caliper's runtime-report",
                             .unit = "times",
                             .ours = ratio_of(&results[CALIPER].ns, &results[OURS].ns),
                             .target = {AT_LEAST, 5}});
    print_siblings(&ours.tally);
}

void case_paths(void)
{
    print_cost("attached: 11,110 paths", attached(&tree_4_shape), ALL_RIVALS, (Target){AT_MOST, 2});
}

void case_names(void)
{
    print_cost("attached: run-time names", attached(&named_shape), SEE_MARKS, (Target){AT_MOST, 2});
}

void case_dormant(void)
{
    print_cost("nobody attached: literal names", dormant(&literal_shape), 1U << CALIPER,
               (Target){AT_MOST, 0.05});
    print_cost("nobody attached: run-time names", dormant(&named_shape), 1U << CALIPER,
               (Target){AT_MOST, 0.4});
}

void case_excluded(void)
{
    print_cost("an excluded region", excluded(), 1U << CALIPER, (Target){AT_MOST, 0.15});
}

static void print_shared(const char *label, Player with_static)
{
    Player players[] = {with_static, with_static};
    players[1].program = "shared";
    g_autofree Result *results = contest_run(players, 2, rounds_of(ROUNDS), NULL);
    table_print(&(Row){.label = label,
                       .unit = "times",
                       .ours = ratio_of(&results[1].ns, &results[0].ns),
                       .target = {AT_MOST, 1.5}},
                "%.1f ns", figure_of(&results[1].ns).median);
}

void case_shared(void)
{
    print_shared("shared / static: nobody, literal names", dormant(&literal_shape));
    print_shared("shared / static: nobody, run-time names", dormant(&named_shape));
    print_shared("shared / static: excluded", excluded());
    print_shared("shared / static: attached", attached(&literal_shape));
}

static void print_variant(const char *label, const Tool *tool, const char *options, Load load)
{
    print_cost(label, (Player){.tool = tool, .options = options, .load = load}, 0, no_target);
}

void case_direct(void)
{
    print_variant("attached: --marks direct", &attach_tool, "--marks direct",
                  load_of(&literal_shape, FEW_REGIONS));
}

void case_group_by(void)
{
    print_variant("attached: --group-by", &attach_tool, "--group-by solver",
                  load_of(&literal_shape, REGIONS));
}

static Load threaded(int threads, long regions)
{
    Load load = load_of(&literal_shape, regions);
    load.threads = threads;
    return load;
}

void case_threads(void)
{
    print_variant("attached: 1 thread", &attach_tool, NULL, threaded(1, REGIONS));
    print_variant("attached: 2 threads", &attach_tool, NULL, threaded(2, REGIONS));
    print_variant("attached: 64 threads", &attach_tool, NULL, threaded(64, REGIONS / 4));
}

void case_in_process(void)
{
    const Load load = load_of(&literal_shape, REGIONS);
    const Target target = {AT_MOST, 1.5};
    Player ours = {.tool = &config_tool, .load = load};
    g_free(compare("in-process: by CALI_CONFIG", &ours, 1U << CALIPER, target));
    print_siblings(&ours.tally);
    print_cost("in-process: by run", (Player){.tool = &in_process_tool, .load = load}, 0, target);
    print_variant("in-process: 2 threads", &config_tool, NULL, threaded(2, REGIONS));
    print_variant("in-process: run-time names", &config_tool, NULL, load_of(&named_shape, REGIONS));
    print_variant("in-process: --counters memory", &in_process_tool, "--counters memory", load);
    print_variant("in-process: --cpu-times", &in_process_tool, "--cpu-times",
                  load_of(&literal_shape, FEW_REGIONS));
}
