/* What a recording costs, apart from its marks: time to attach, memory, and other processes' time.
 */
#include "tests/bench/cases/cases.h"
#include "tests/bench/memory.h"
#include "tests/bench/recording.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"
#include "tests/bench/tools/tool.h"

#define ROUNDS 15
#define RECORDING "short.cali"

static Player start_unattached(const char *program)
{
    Player player = {
        .tool = &nobody_tool, .program = program, .load = {&literal_shape, 1000, 0, 1}};
    player_start(&player);
    return player;
}

static void check_one_round(const Player *player)
{
    Tally tally = {.load = player->load, .turns = 1};
    recording_tally(RECORDING, &tally);
    tally_check(&tally, "cali-bpf");
}

static void time_attaching(const char *label, const char *program)
{
    Series attach_s = {0}, detach_s = {0}, both_s = {0};
    g_autoptr(GTimer) timer = g_timer_new();
    Player player = start_unattached(program);
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        g_timer_start(timer);
        const Child profiler = recording_start(player.pid, RECORDING, "");
        series_add(&attach_s, g_timer_elapsed(timer, NULL));
        player_turn(&player);

        g_timer_start(timer);
        recording_stop(&profiler);
        series_add(&detach_s, g_timer_elapsed(timer, NULL));
        series_add(&both_s, attach_s.at[i] + detach_s.at[i]);
        check_one_round(&player);
    }
    player_finish(&player);
    table_print(
        &(Row){.label = label, .unit = "s", .ours = figure_of(&both_s), .target = {AT_MOST, 0.5}},
        "%.2f + %.2f", figure_of(&attach_s).median, figure_of(&detach_s).median);
}

void case_attaching(void)
{
    time_attaching("attach and detach: a few marks", "static");
    time_attaching("attach and detach: 2,000 marks more", "many-marks");
}

/* The machine's speed drifts by more than the effect, so each round has one without on each side.
 */
void case_bystander(void)
{
    Player player = start_unattached("static");
    const Child switcher = child_start("'" BENCH_FOLDER "/bench-switcher'");
    const long trips = amount_of(10000);
    await_ready(&switcher);

    Series on_ns = {0}, off_ns = {0};
    double before_ns = median_round_ns(&switcher, trips, 5);
    for (int i = 0; i < rounds_of(ROUNDS); i++) {
        const Child profiler = recording_start(player.pid, RECORDING, "");
        series_add(&on_ns, median_round_ns(&switcher, trips, 5));
        player_turn(&player);
        recording_stop(&profiler);
        check_one_round(&player);
        const double after_ns = median_round_ns(&switcher, trips, 5);
        series_add(&off_ns, (before_ns + after_ns) / 2);
        before_ns = after_ns;
    }
    g_free(child_finish(&switcher, 0));
    player_finish(&player);
    table_print(&(Row){.label = "an unrelated process's context switches",
                       .unit = "%",
                       .ours = excess_of(&on_ns, &off_ns),
                       .target = {AT_MOST, 3}},
                "of %.0f ns", figure_of(&off_ns).median);
}

static double total_mb(Memory memory)
{
    return memory.own_mb + memory.bpf_mb;
}

void case_memory(void)
{
    Player player = {.tool = &attach_tool, .load = {&tree_4_shape, 10, 0, 1}};
    player_start(&player);
    player_turn(&player);
    g_usleep(amount_of(6L * G_USEC_PER_SEC)); /* past a checkpoint, which reads every path */
    const Memory memory = memory_of(player.profiler.pid);
    player_finish(&player);
    table_print(&(Row){.label = "the profiler's memory: 11,110 paths",
                       .unit = "MB",
                       .ours = figure_once(total_mb(memory)),
                       .target = {AT_MOST, 100}},
                "%.1f in BPF", memory.bpf_mb);
}

void case_trace(void)
{
    enum {
        HALF = 5
    };
    Player player = {.tool = &nobody_tool, .load = {&paced_shape, amount_of(200000), 0, 1}};
    const long marks = 2L * HALF * (6 * player.load.iterations + 2);
    player_start(&player);
    const Child profiler = recording_start(player.pid, RECORDING, "--trace");
    g_autoptr(GTimer) timer = g_timer_new();
    Memory memory[2];
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < HALF; i++)
            player_turn(&player);
        memory[half] = memory_of(profiler.pid);
    }
    const double seconds = g_timer_elapsed(timer, NULL);
    recording_stop(&profiler);
    player_finish(&player);
    const long dropped = marks - recording_count(RECORDING, "count()");
    recording_tally(RECORDING, &player.tally);
    tally_check(&player.tally, "cali-bpf");
    unlink(RECORDING);

    table_print(&(Row){.label = "--trace: million marks a second",
                       .unit = "",
                       .ours = figure_once((double)marks / seconds / 1e6)},
                "%ld dropped", dropped);
    table_print(&(Row){.label = "  the profiler's memory at the end",
                       .unit = "MB",
                       .ours = figure_once(total_mb(memory[1]))},
                "%.0f halfway", total_mb(memory[0]));
}
