/* bpftrace on cali:begin and cali:end. It keeps less than we do: a count and a sum for each name,
 * not for each path. */
#include "loader/base/paths.h"
#include "tests/bench/tools/tool.h"

#define AT_BEGIN "@depth[tid]++; @began[tid, @depth[tid]] = nsecs;"
#define AT_END                                                                                     \
    "$ns = nsecs - @began[tid, @depth[tid]]; @depth[tid]--; "                                      \
    "$name = str(arg0); @count[$name] = count(); @ns[arg0] = sum($ns);"
/* A timed region is within a lap, within a round. */
#define LAPS "if (@depth[tid] == 0) { @turn++; } if (@depth[tid] == 2) { @lap[@turn] = sum($ns); }"

static Child attach(const Player *player)
{
    g_autofree char *file = cb_absolute_path(player->copy, NULL);
    const Child tracer = child_start(
        "bpftrace -B line -p %d -e 'interval:ms:200 { printf(\"tracing\\n\"); } "
        "usdt:\"%s\":cali:begin { " AT_BEGIN " } usdt:\"%s\":cali:end { " AT_END " %s }'",
        player->pid, file, file, player->load.shape->has_laps ? LAPS : "");
    child_await(&tracer, "tracing");
    return tracer;
}

static void read_maps(Player *player, const char *printed)
{
    tally_add_matches(&player->tally, printed, "^@count\\[(?<name>\\w+)\\]: (?<visits>\\d+)");
    tally_add_laps(&player->tally, printed, "^@lap\\[(?<turn>\\d+)\\]: (?<time>\\d+)", 1);
}

const Tool bpftrace_tool = {
    .name = "bpftrace",
    .program = "static",
    .needs = "bpftrace",
    .attach = attach,
    .read = read_maps,
};
