/* A whole run under one of Caliper's recipes: the start, one visit of each path, and the output. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/contest.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#define ROUNDS 15
#define TRACED_ITERATIONS 100000

#define COUNTS                                                                                     \
    "LET name=leaf(), n=first(sum#sum#rc.count, sum#rc.count, region.count) "                      \
    "SELECT name, sum(n) AS visits GROUP BY name FORMAT expand"

static char *launcher(const Player *player)
{
    return g_strdup_printf("env 'CALI_CONFIG=%s,output=%s'", player->options, player->output);
}

/* By a query, which sees the rows that Caliper's readers see. */
static void read_rows(Player *player, const char *printed G_GNUC_UNUSED)
{
    const Child query =
        child_start("'" CALI_BPF_COMMAND "' query -q '" COUNTS "' %s", player->output);
    g_autofree char *rows = child_finish(&query, 0);
    tally_add_matches(&player->tally, rows, "^name=(?<name>\\w+),visits=(?<visits>\\d+)$");
}

static void read_report(Player *player, const char *printed G_GNUC_UNUSED)
{
    g_autofree char *report = NULL;
    if (!g_file_get_contents(player->output, &report, NULL, NULL))
        die("%s wrote no report", player->tool->name);
    caliper_tool.read(player, report);
}

static void compare(const char *label, const char *recipe, Load load)
{
    void (*read)(Player *, const char *) = strstr(recipe, "report") ? read_report : read_rows;
    const Tool tools[] = {{"cali-bpf", "static", .launcher = launcher, .read = read},
                          {"Caliper", "caliper", .launcher = launcher, .read = read}};
    Series ms[2] = {0};
    for (int round = 0; round < rounds_of(ROUNDS); round++) {
        for (int i = 0; i < (rival_plays(CALIPER) ? 2 : 1); i++) {
            Player player = {.tool = &tools[i], .options = recipe, .load = load};
            player_start(&player);
            player_turn(&player);
            player_finish(&player);
            series_add(&ms[i], (double)player.lifetime_us / 1e3);
        }
    }
    table_print_plain(&(Row){.label = label,
                             .unit = "ms",
                             .ours = figure_of(&ms[0]),
                             .applies = 1U << CALIPER,
                             .rivals = {[CALIPER] = figure_of(&ms[1]).median}});
}

void case_recipes(void)
{
    static const char *const recipes[] = {"spot", "runtime-profile", "runtime-report"};
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        g_autofree char *recipe = g_strconcat(recipes[i], ",region.count", NULL);
        g_autofree char *label = g_strconcat(recipes[i], ": a run of 10 paths", NULL);
        compare(label, recipe, (Load){&tree_1_shape, 1, 0, 1});
        compare("  of 11,110 paths", recipe, (Load){&tree_4_shape, 1, 0, 1});
    }
    compare("event-trace: a run of 600,000 marks", "event-trace",
            (Load){&literal_shape, amount_of(TRACED_ITERATIONS), 0, 1});
}
