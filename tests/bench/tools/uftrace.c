/* uftrace on the regions' functions, and on no others. What its writer does is not timed. */
#include "tests/bench/programs/workload.h"
#include "tests/bench/tools/tool.h"

#include <string.h>

static char *launcher(const Player *player)
{
    return g_strdup_printf("uftrace record --no-libcall --no-event -P '^hot_' -P " ROUND " -d %s",
                           player->output);
}

static char *analyse(const Player *player, const char *command)
{
    const Child reader = child_start("uftrace %s --no-pager -d %s", command, player->output);
    return child_finish(&reader, 0);
}

/* Each call is a line such as "1.023 us | hot_timed();". */
static void read_laps(Player *player)
{
    g_autofree char *text = analyse(player, "replay -f duration -F " TIMED);
    long calls = 0;
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (!strstr(line, TIMED))
            continue;
        char *unit;
        const double time = g_ascii_strtod(line, &unit);
        const double unit_ns = strstr(unit, " us") ? 1e3 : strstr(unit, " ms") ? 1e6 : 1e9;
        tally_add_lap(&player->tally, calls++ / player->load.iterations, time * unit_ns);
    }
}

static void read_data(Player *player, const char *printed G_GNUC_UNUSED)
{
    g_autofree char *text = analyse(player, "report -f call");
    tally_add_matches(&player->tally, text, "^ *(?<visits>\\d+) +(?<name>\\w+)");
    if (player->load.shape->has_laps)
        read_laps(player);
}

const Tool uftrace_tool = {
    .name = "uftrace",
    .program = "functions",
    .needs = "uftrace",
    .reading_ns = 1000,
    .launcher = launcher,
    .read = read_data,
};
