/* What it costs a node to have a `cali-bpf run` for each of its ranks. */
#include "loader/base/procfs.h"
#include "tests/bench/cases/cases.h"
#include "tests/bench/memory.h"
#include "tests/bench/recording.h"
#include "tests/bench/rounds.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#define ROUNDS 5
#define MOST_RANKS 16
#define TURNS 5

typedef struct {
    const char *label;
    int ranks;
    gboolean apart; /* each is of another job, and so shares nothing */
    Series kernel_mb, cpu_s, wall_s, region_ns, switch_ns, idle_switch_ns;
} Job;

static double cpu_s_of(GPid pid)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock))
        die("cannot read the CPU time of process %d", pid);
    return read_clock_ns(clock) / 1e9;
}

/* Adds the node recorders, which are orphans and so our children. Gives how many there are. */
static int add_node_recorders(double *cpu_s, double *kernel_mb)
{
    g_autoptr(GArray) all = cb_list_descendants();
    int found = 0;
    for (guint i = 0; i < all->len; i++) {
        const CbProcessStatus *process = &g_array_index(all, CbProcessStatus, i);
        if (!g_str_equal(process->name, "node-recorder"))
            continue;
        *cpu_s += cpu_s_of(process->pid);
        *kernel_mb += memory_of(process->pid).bpf_mb;
        found++;
    }
    return found;
}

static void play(Job *job, const Child *switcher)
{
    const Load load = {&literal_shape, amount_of(100000), 0, 1};
    const long trips = amount_of(10000);
    Child runs[MOST_RANKS] = {0};
    series_add(&job->idle_switch_ns, median_round_ns(switcher, trips, TURNS));

    /* A program says that it is ready once its first mark would be counted. */
    g_autoptr(GTimer) timer = g_timer_new();
    for (int rank = 0; rank < job->ranks; rank++)
        runs[rank] = child_start("env PMI_RANK=%d PMI_SIZE=%d PMI_JOBID=%d.%d '" CALI_BPF_COMMAND
                                 "' run --collector bpf -o rank%%r.cali -- ./ranks %s %ld 1",
                                 rank, job->ranks, getpid(), job->apart ? rank : 0,
                                 load.shape->name, load.iterations);
    for (int rank = 0; rank < job->ranks; rank++)
        await_ready(&runs[rank]);
    series_add(&job->wall_s, g_timer_elapsed(timer, NULL));

    double cpu_s = 0, kernel_mb = 0;
    for (int rank = 0; rank < job->ranks; rank++)
        cpu_s += cpu_s_of(runs[rank].pid);
    const int shared = add_node_recorders(&cpu_s, &kernel_mb);
    for (int rank = 0; rank < job->ranks && !shared; rank++)
        kernel_mb += memory_of(runs[rank].pid).bpf_mb;
    if (shared != (job->ranks == 1 ? 0 : job->apart ? job->ranks : 1))
        die("%s have %d node recorders", job->label, shared);
    series_add(&job->cpu_s, cpu_s);
    series_add(&job->kernel_mb, kernel_mb);

    for (int rank = 0; rank < job->ranks; rank++)
        run_round(&runs[rank], 0);
    series_add(&job->region_ns, median_round_ns(&runs[0], 0, TURNS) / (double)load.shape->paths);
    series_add(&job->switch_ns, median_round_ns(switcher, trips, TURNS));

    for (int rank = 0; rank < job->ranks; rank++) {
        g_free(child_finish(&runs[rank], 0));
        g_autofree char *file = g_strdup_printf("rank%d.cali", rank);
        Tally tally = {.load = load, .turns = rank ? 1 : 1 + TURNS};
        recording_tally(file, &tally);
        tally_check(&tally, "cali-bpf");
        unlink(file);
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
}

static void print(const Job *job, const Job *one)
{
    const gboolean has_target = job->ranks == MOST_RANKS && !job->apart;
    const Target little_more = {has_target ? UNDER : NO_TARGET, 3};
    g_autofree char *label = g_strconcat(job->label, ": kernel memory", NULL);
    table_print(&(Row){label, "x", .ours = ratio_of(&job->kernel_mb, &one->kernel_mb), little_more},
                "%.0f MB", figure_of(&job->kernel_mb).median);
    table_print(&(Row){"  CPU time until all can mark", "x",
                       .ours = ratio_of(&job->cpu_s, &one->cpu_s), little_more},
                "%.2f s", figure_of(&job->cpu_s).median);
    table_print(&(Row){"  wall time until then", "x", .ours = ratio_of(&job->wall_s, &one->wall_s)},
                "%.2f s", figure_of(&job->wall_s).median);
    table_print(&(Row){"  a region", "x", .ours = ratio_of(&job->region_ns, &one->region_ns)},
                "%.0f ns", figure_of(&job->region_ns).median);
    table_print(&(Row){"  an unrelated process's context switches", "%",
                       .ours = excess_of(&job->switch_ns, &job->idle_switch_ns)},
                "of %.0f ns", figure_of(&job->idle_switch_ns).median);
}

void case_ranks(void)
{
    static Job jobs[] = {{"1 rank", .ranks = 1},
                         {"4 ranks", .ranks = 4},
                         {"16 ranks", .ranks = MOST_RANKS},
                         {"16 separate jobs", MOST_RANKS, .apart = TRUE}};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const Child copier = child_start("cp '" BENCH_FOLDER "/bench-static' ranks");
    g_free(child_finish(&copier, 0));
    const Child switcher = child_start("'" BENCH_FOLDER "/bench-switcher'");
    await_ready(&switcher);
    for (int round = 0; round < (quick ? 1 : ROUNDS); round++)
        for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
            play(&jobs[i], &switcher);
    g_free(child_finish(&switcher, 0));
    unlink("ranks");
    for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++)
        print(&jobs[i], &jobs[0]);
}
