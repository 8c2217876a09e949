/* Caliper's runtime-report, and Caliper with nothing enabled. */
#include "tests/bench/programs/workload.h"
#include "tests/bench/tools/tool.h"

static char *launcher(const Player *player)
{
    return g_strdup_printf("env 'CALI_CONFIG=runtime-report,region.count%s'",
                           player->excluded ? ",exclude_regions=\"startswith(hot_)\"" : "");
}

/* A row is a name, exclusive and inclusive seconds, two percentages, and the visits. */
static void read_report(Player *player, const char *printed)
{
    tally_add_matches(&player->tally, printed, "^ *(?<name>\\w+) .* (?<visits>\\d+) *$");
    tally_add_laps(&player->tally, printed,
                   LAP "(?<turn>\\d+) .*\n *" TIMED " +\\S+ +(?<time>\\S+)", 1e9);
}

const Tool caliper_tool = {
    .name = "Caliper",
    .program = "caliper",
    .needs = sizeof CALIPER_PREFIX > 1 ? BENCH_FOLDER "/bench-caliper" : "",
    .launcher = launcher,
    .read = read_report,
};
const Tool idle_caliper_tool = {.name = "Caliper", .program = "caliper"};
