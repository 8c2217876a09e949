#include "tests/bench/player.h"

#include "tests/bench/tools/tool.h"

#include <signal.h>

static void copy_program(const char *program, const char *copy)
{
    const Child copier = child_start("cp '" BENCH_FOLDER "/bench-%s' %s", program, copy);
    g_free(child_finish(&copier, 0));
}

void player_start(Player *player)
{
    static int players;
    const Tool *tool = player->tool;
    const Load *load = &player->load;
    player->options = player->options ? player->options : "";
    player->tally = (Tally){.load = *load, .excluded = player->excluded};
    player->copy = g_strdup_printf("./workload-%d", ++players);
    player->output = g_strconcat(player->copy, ".cali", NULL);
    copy_program(player->program ? player->program : tool->program, player->copy);

    g_autofree char *launcher = tool->launcher ? tool->launcher(player) : g_strdup("");
    player->lifetime_us = -g_get_monotonic_time();
    player->workload = child_start("%s %s %s %ld %d", launcher, player->copy, load->shape->name,
                                   load->iterations, load->threads);
    player->pid = await_ready(&player->workload);
    if (tool->attach)
        player->profiler = tool->attach(player);
}

Timing player_turn(Player *player)
{
    const Timing timing = run_round(&player->workload, player->load.size);
    const double regions = (double)player->load.shape->paths;
    player->tally.turns++;
    return (Timing){timing.ns / regions, timing.waited_ns / regions};
}

void player_finish(Player *player)
{
    const Tool *tool = player->tool;
    g_autofree char *by_profiler = tool->attach ? child_finish(&player->profiler, SIGINT) : NULL;
    g_autofree char *by_workload = child_finish(&player->workload, 0);
    player->lifetime_us += g_get_monotonic_time();
    if (tool->read) {
        tool->read(player, by_profiler ? by_profiler : by_workload);
        tally_check(&player->tally, tool->name);
    }
    const Child remover = child_start("rm -rf %s %s", player->copy, player->output);
    g_free(child_finish(&remover, 0));
    g_free(player->copy);
    g_free(player->output);
}
