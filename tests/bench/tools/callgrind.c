/* callgrind with no cache simulation. It counts calls and instructions, and reports no times. */
#include "tests/bench/tools/tool.h"

static char *launcher(const Player *player)
{
    return g_strdup_printf("valgrind -q --vgdb=no --tool=callgrind --compress-strings=no "
                           "--callgrind-out-file=%s",
                           player->output);
}

static void read_profile(Player *player, const char *printed)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(player->output, &text, NULL, NULL))
        die("callgrind wrote no profile:\n%s", printed);
    /* A recursive call's name has its depth after a quote. */
    tally_add_matches(&player->tally, text, "^cfn=(?<name>\\w+).*\ncalls=(?<visits>\\d+)");
}

const Tool callgrind_tool = {
    .name = "callgrind",
    .program = "functions",
    .needs = "valgrind",
    .launcher = launcher,
    .read = read_profile,
};
