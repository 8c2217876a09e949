/* What the MPI adapter adds to a call, and to a solver on two ranks. With Open MPI. */
#include "tests/bench/cases/cases.h"
#include "tests/bench/machine.h"
#include "tests/bench/recording.h"
#include "tests/bench/rounds.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define CALL_ROUNDS 101
#define CALLS 20000
#define SOLVER_ROUNDS 501
#define CALLS_PER_ITERATION 5

#define PROGRAM BENCH_FOLDER "/bench-mpi"
#define RUN "'" CALI_BPF_COMMAND "' run --with mpi --collector "
#define CALIPER_RECIPE "env CALI_CONFIG=runtime-report,region.count,profile.mpi"
#define MPIRUN                                                                                     \
    "mpirun.openmpi --allow-run-as-root --oversubscribe --mca plm isolated --mca pml ob1 "         \
    "--mca btl self,vader --mca oob_tcp_if_include lo"

enum {
    DORMANT,
    WITH_BPF,
    IN_PROCESS,
    CALIPER_TIMES,
    CALIPER_SIZES,
    BASELINE, /* these two only for the solver */
    TWIN,
    N_WAYS
};

static const struct {
    const char *name, *launcher;
} ways[N_WAYS] = {
    {"dormant", "sh -c 'exec env $(\"$0\" env --with mpi) \"$@\"' '" CALI_BPF_COMMAND "'"},
    {"BPF", RUN "bpf"},
    {"in-process", RUN "in-process"},
    {"Caliper", CALIPER_RECIPE},
    {"Caliper with sizes", CALIPER_RECIPE ",mpi.message.size"},
    {"baseline", ""},
    {"twin", ""},
};

typedef struct {
    const char *mode;
    int ranks, n_ways, rounds;
    long size;
    /* The call that is checked: how often each rank makes it for one of `size`, and what it gets.
     */
    const char *call;
    long calls, bytes_received;
} Work;

typedef struct {
    Child child; /* its pid is 0 if it does not play */
    Series ns, units;
} Job;

static gboolean is_caliper(int way)
{
    return way == CALIPER_TIMES || way == CALIPER_SIZES;
}

static gboolean writes_files(int way)
{
    return way == WITH_BPF || way == IN_PROCESS;
}

static Child start_job(const Work *work, int way)
{
    g_autofree char *output = g_strdup_printf("-o %s-%d-%%r.cali --", work->mode, way);
    g_autofree char *fifo = g_strdup_printf("turns-%s-%d", work->mode, way);
    if (work->ranks > 1 && mkfifo(fifo, 0600) != 0)
        die("cannot make %s", fifo);
    const Child child = child_start(
        MPIRUN " -n %d --bind-to %s %s %s '" PROGRAM "%s' %s %s", work->ranks,
        work->ranks > 1 ? "hwthread" : "none", ways[way].launcher, writes_files(way) ? output : "",
        is_caliper(way) ? "-caliper" : "", work->mode, work->ranks > 1 ? fifo : "");
    const GPid pid = await_ready(&child);
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid), *maps = NULL;
    if (way == DORMANT &&
        !(g_file_get_contents(path, &maps, NULL, NULL) && strstr(maps, "libcali-mpi.so")))
        die("the dormant adapter was not loaded");
    if (work->ranks == 1)
        machine_pin(pid);
    return child;
}

static void check_file(const Work *work, const char *file, long calls)
{
    json_auto_t *regions = recording_regions(file);
    for (size_t i = 0; i < json_array_size(regions); i++) {
        const char *name = NULL;
        json_int_t count = 0, bytes = 0;
        if (json_unpack(json_array_get(regions, i), "{s:[s], s:I, s:{s:I}}", "path", &name, "count",
                        &count, "mpi", "bytes_received", &bytes) == 0 &&
            strcmp(name, work->call) == 0 && count == calls &&
            bytes == calls * work->bytes_received)
            return;
    }
    die("%s lacks %ld calls of %s, of %ld bytes each", file, calls, work->call,
        work->bytes_received);
}

static void finish_job(const Work *work, int way, const Job *job)
{
    const long calls = (job->ns.rounds + 1) * work->size * work->calls;
    g_autofree char *printed = child_finish(&job->child, 0);
    g_autofree char *row = g_strdup_printf("^%s .* %ld\\b", work->call, calls);
    if (is_caliper(way) && !g_regex_match_simple(row, printed, G_REGEX_MULTILINE, 0))
        die("Caliper did not count %ld calls of %s:\n%s", calls, work->call, printed);
    for (int rank = 0; writes_files(way) && rank < work->ranks; rank++) {
        g_autofree char *file = g_strdup_printf("%s-%d-%d.cali", work->mode, way, rank);
        check_file(work, file, calls);
    }
}

/* The jobs take turns, each round in another order. The caller frees them. */
static Job *compare(const Work *work)
{
    if (access(PROGRAM, X_OK) != 0)
        die("Open MPI's headers were not found when the benchmark was built");
    Job *jobs = g_new0(Job, N_WAYS);
    for (int way = 0; way < work->n_ways; way++) {
        if (is_caliper(way) && (!rival_plays(CALIPER) || access(PROGRAM "-caliper", X_OK) != 0))
            continue;
        jobs[way].child = start_job(work, way);
        run_round(&jobs[way].child, work->size);
    }
    if (work->ranks == 1)
        machine_pin(0);
    for (int round = 0; round < rounds_of(work->rounds); round++) {
        /* The number of ways is prime, so every stride visits them all. */
        for (int turn = 0; turn < work->n_ways; turn++) {
            Job *job = &jobs[(round + turn * (1 + round % (work->n_ways - 1))) % work->n_ways];
            if (!job->child.pid)
                continue;
            const double ns = run_round(&job->child, work->size).ns;
            series_add(&job->ns, ns);
            series_add(&job->units, ns / machine_unit_ns());
        }
    }
    if (work->ranks == 1)
        machine_unpin();
    for (int way = 0; way < work->n_ways; way++)
        if (jobs[way].child.pid)
            finish_job(work, way, &jobs[way]);
    return jobs;
}

static void print_added(const char *label, Work work)
{
    g_autofree Job *jobs = compare(&work);
    for (int way = 0; way < work.n_ways; way++) {
        g_autofree char *text = g_strdup_printf("%s: %s", label, ways[way].name);
        const Target target = {is_caliper(way) ? NO_TARGET : AT_MOST, way == DORMANT ? 0.15 : 1.5};
        if (jobs[way].ns.rounds)
            table_print(&(Row){text, "units", figure_of(&jobs[way].units), target, 0, {0}},
                        "%.1f ns", figure_of(&jobs[way].ns).median);
    }
}

void case_mpi_calls(void)
{
    print_added("added to Allreduce", (Work){"reduce", 1, BASELINE, CALL_ROUNDS, amount_of(CALLS),
                                             "MPI_Allreduce", 1, 8});
    print_added("to Irecv/Isend/Waitall", (Work){"exchange", 1, BASELINE, CALL_ROUNDS,
                                                 amount_of(CALLS / 3), "MPI_Waitall", 1, 16});
}

static void print_slower(const char *mode, long iterations)
{
    const Work work = {mode, 2, N_WAYS, SOLVER_ROUNDS, iterations, "MPI_Allreduce", 2, 8};
    g_autofree Job *jobs = compare(&work);
    const Series *baseline = &jobs[BASELINE].ns;
    for (int way = 0; way < N_WAYS; way++) {
        g_autofree char *text = g_strdup_printf("%s slower: %s", mode, ways[way].name);
        const Target target = {way <= IN_PROCESS ? UNDER : NO_TARGET, 1};
        if (jobs[way].ns.rounds && way != BASELINE)
            table_print(&(Row){text, "%", excess_of(&jobs[way].ns, baseline), target, 0, {0}},
                        "%.0f/s", CALLS_PER_ITERATION * 1e9 / figure_of(baseline).median);
    }
}

void case_mpi_solver(void)
{
    print_slower("large-solver", 10);
    print_slower("small-solver", 50);
}
