#include "tests/bench/recording.h"
#include "tests/bench/tools/tool.h"

static Child attach(const Player *player)
{
    g_autofree char *options =
        g_strconcat(player->options, player->excluded ? " --exclude 'hot_*'" : "", NULL);
    return recording_start(player->pid, player->output, options);
}

static char *by_config(const Player *player)
{
    return g_strdup_printf("env 'CALI_CONFIG=runtime-profile(output=%s)'", player->output);
}

static char *by_run(const Player *player)
{
    return g_strdup_printf("'" CALI_BPF_COMMAND "' run --collector in-process -o %s %s --",
                           player->output, player->options);
}

static void read_recording(Player *player, const char *printed G_GNUC_UNUSED)
{
    recording_tally(player->output, &player->tally);
}

const Tool nobody_tool = {.name = "nobody", .program = "static"};
const Tool attach_tool = {
    .name = "cali-bpf", .program = "static", .attach = attach, .read = read_recording};
const Tool config_tool = {
    .name = "cali-bpf", .program = "static", .launcher = by_config, .read = read_recording};
const Tool in_process_tool = {
    .name = "cali-bpf", .program = "static", .launcher = by_run, .read = read_recording};
