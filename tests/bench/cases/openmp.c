/* What is added to an OpenMP parallel region and to a barrier, by default and with the adapter. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/recording.h"
#include "tests/bench/rounds.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#include <glib/gstdio.h>

#define ROUNDS 21
#define RECORDING "openmp.cali"

static const struct {
    const char *label, *options; /* NULL: nobody records */
    gboolean has_adapter;
} players[] = {
    {"nobody attached", NULL, FALSE},
    {"BPF", "--collector bpf", FALSE},
    {"in-process", "--collector in-process", FALSE},
    {"BPF, --with openmp", "--collector bpf --with openmp", TRUE},
    {"in-process, --with openmp", "--collector in-process --with openmp", TRUE},
};

static void check_count(const char *selection, long expected)
{
    const long count = recording_count(RECORDING, selection);
    if (count != expected)
        die("the recording has %ld for %s, and not %ld", count, selection, expected);
}

static void print_cost(size_t player, gboolean of_barriers)
{
    const char *options = players[player].options, *mode = of_barriers ? "barriers" : "";
    g_autofree char *recorder =
        options ? g_strdup_printf("'" CALI_BPF_COMMAND "' run -o " RECORDING " %s --", options)
                : g_strdup("");
    const Child plain = child_start("env KMP_BLOCKTIME=5 '" BENCH_FOLDER "/bench-teams' %s", mode);
    const Child ours = child_start(
        "env KMP_BLOCKTIME=5 %s '" BENCH_FOLDER "/bench-marked-teams' %s", recorder, mode);
    await_ready(&plain);
    await_ready(&ours);
    const long size = amount_of(50000), rounds = rounds_of(ROUNDS);
    Series plain_ns = {0}, added_ns = {0};
    for (int i = 0; i < rounds; i++) {
        series_add(&plain_ns, run_round(&plain, size).ns);
        series_add(&added_ns, run_round(&ours, size).ns - plain_ns.at[i]);
    }
    g_free(child_finish(&plain, 0));
    g_free(child_finish(&ours, 0));

    /* The starting thread also waits at each region's end. */
    if (players[player].has_adapter)
        check_count("sum(region.count) AS count WHERE omp.sync",
                    rounds * (size + (of_barriers ? 1 : 0)));
    if (options)
        check_count("sum(region.threads) AS count WHERE worker.origin.region=solve", 1);
    g_remove(RECORDING);
    g_autofree char *label =
        g_strdup_printf("OpenMP %s: %s", of_barriers ? "barrier" : "region", players[player].label);
    table_print(&(Row){.label = label, .unit = "ns", .ours = figure_of(&added_ns)}, "on %.0f ns",
                figure_of(&plain_ns).median);
}

void case_openmp(void)
{
    for (size_t player = 0; player < G_N_ELEMENTS(players); player++)
        print_cost(player, FALSE);
    for (size_t player = 0; player < G_N_ELEMENTS(players); player++)
        if (players[player].has_adapter) /* without it, no code of ours runs there */
            print_cost(player, TRUE);
}
