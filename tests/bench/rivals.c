#include "tests/bench/rivals.h"

#include "tests/bench/settings.h"
#include "tests/bench/tools/tool.h"

static const Tool *const tools[N_RIVALS] = {&caliper_tool, &bpftrace_tool, &uftrace_tool,
                                            &callgrind_tool};

const char *rival_name(Rival rival)
{
    return tools[rival]->name;
}

gboolean rival_is_installed(Rival rival)
{
    g_autofree char *path = g_find_program_in_path(tools[rival]->needs);
    return path != NULL;
}

gboolean rival_plays(Rival rival)
{
    return !alone && rival_is_installed(rival);
}

void rivals_seat(Player *players, unsigned rivals, Load load)
{
    for (Rival rival = 0; rival < N_RIVALS; rival++)
        if (rivals >> rival & 1 && rival_plays(rival))
            players[rival] = (Player){.tool = tools[rival], .load = load};
}
