/* How long reading takes: a query on a long trace, and the merging of many ranks. */
#include "loader/base/lists.h"
#include "tests/bench/cases/cases.h"
#include "tests/bench/inputs.h"
#include "tests/bench/settings.h"
#include "tests/bench/table.h"

#include <inttypes.h>
#include <jansson.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define QUERY "SELECT path, count(), sum(time.duration.ns) GROUP BY path FORMAT json"
#define N_RECORDS 2000000L
#define N_RANKS 4096
#define N_REGIONS 200
#define ROUNDS 9
#define LONG_ROUNDS 3

typedef struct {
    Series elapsed_s;
    double memory_mb; /* the most of any run */
} Cost;

static json_t *run(char **argv, Cost *cost)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "out", O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "err", O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    gint64 start_us = g_get_monotonic_time();
    pid_t pid = 0;
    int status = 0;
    struct rusage usage;
    int failure = posix_spawn(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure || wait4(pid, &status, 0, &usage) != pid)
        die("cannot run %s: %s", argv[0], g_strerror(failure));
    series_add(&cost->elapsed_s, (double)(g_get_monotonic_time() - start_us) / 1e6);
    cost->memory_mb = MAX(cost->memory_mb, (double)usage.ru_maxrss / 1024);

    json_t *result = json_load_file("out", 0, NULL);
    char *messages = NULL;
    if (status != 0 || !result)
        die("%s failed: %s", argv[0],
            g_file_get_contents("err", &messages, NULL, NULL) ? messages : "");
    return result;
}

static void expect(const char *what, uint64_t found, uint64_t expected)
{
    if (found != expected)
        die("%s is %" PRIu64 ", not %" PRIu64, what, found, expected);
}

static uint64_t number_in(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void run_query(char *caliper, uint64_t n_records, uint64_t total_ns, Cost *cost)
{
    json_auto_t *rows =
        run(caliper ? (char *[]){caliper, "-q", QUERY, "trace.cali", NULL}
                    : (char *[]){CALI_BPF_COMMAND, "query", "-q", QUERY, "trace.cali", NULL},
            cost);
    uint64_t count = 0;
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        count += number_in(json_array_get(rows, i), "count");
        sum_ns += number_in(json_array_get(rows, i), "sum#time.duration.ns");
    }
    expect("the number of rows", json_array_size(rows), TRACE_PATHS);
    expect("the count", count, n_records);
    expect("the time", sum_ns, total_ns);
}

/* `theirs`, unless NULL, gets the cost of Caliper's cali-query, run in turn with ours. */
static Cost time_query(uint64_t n_records, int rounds, Cost *theirs)
{
    const uint64_t total_ns = write_trace("trace.cali", n_records);
    Cost ours = {0};
    for (int round = 0; round < rounds; round++) {
        run_query(NULL, n_records, total_ns, &ours);
        if (theirs)
            run_query(CALIPER_PREFIX "/bin/cali-query", n_records, total_ns, theirs);
    }
    unlink("trace.cali");
    return ours;
}

void case_query(void)
{
    Cost theirs = {0};
    const Cost ours =
        time_query(amount_of(N_RECORDS), rounds_of(ROUNDS), rival_plays(CALIPER) ? &theirs : NULL);
    table_print(&(Row){.label = "CalQL query: 2 million records",
                       .unit = "s",
                       .ours = figure_of(&ours.elapsed_s),
                       .applies = 1U << CALIPER,
                       .rivals = {[CALIPER] = figure_of(&theirs.elapsed_s).median}},
                "%.1f MB", ours.memory_mb);
    table_print_plain(&(Row){.label = "  faster than Caliper's cali-query",
                             .unit = "times",
                             .ours = ratio_of(&theirs.elapsed_s, &ours.elapsed_s),
                             .target = {AT_LEAST, 5}});
}

static void time_merge(gboolean of_efficiency)
{
    const long n_ranks = amount_of(N_RANKS);
    g_autoptr(GPtrArray) builder = g_ptr_array_new_with_free_func(g_free);
    cb_append_strv(builder, (char *[]){CALI_BPF_COMMAND, "report", "--format", "json", NULL});
    if (of_efficiency)
        g_ptr_array_add(builder, g_strdup("--efficiency"));
    uint64_t total_ns = 0;
    uint64_t max_ns = 0;
    for (int rank = 0; rank < n_ranks; rank++) {
        g_autofree char *file = g_strdup_printf("%d.cali", rank);
        uint64_t rank_ns = of_efficiency ? write_mpi_rank(file, rank, N_REGIONS / 2)
                                         : write_rank(file, rank, N_REGIONS);
        total_ns += rank_ns;
        max_ns = MAX(max_ns, rank_ns);
        g_ptr_array_add(builder, g_strdup(file));
    }
    g_auto(GStrv) argv = cb_take_strv(builder);
    Cost cost = {0};
    for (int round = 0; round < LONG_ROUNDS; round++) {
        json_auto_t *report = run(argv, &cost);
        const json_t *regions = json_object_get(report, "regions");
        const json_t *root = json_array_get(regions, 0);
        expect("the number of regions", json_array_size(regions), N_REGIONS);
        expect("the number of ranks", number_in(root, "ranks"), n_ranks);
        expect("the time", number_in(root, "inclusive_ns"), total_ns);
        expect("the slowest rank's time", number_in(root, "rank_max_ns"), max_ns);
        expect("the elapsed time", number_in(json_object_get(root, "efficiency"), "elapsed_ns"),
               of_efficiency ? max_ns : 0);
    }
    table_print(&(Row){.label = of_efficiency ? "  --efficiency, half of them MPI calls"
                                              : "report: 4,096 ranks of 200 regions",
                       .unit = "s",
                       .ours = figure_of(&cost.elapsed_s),
                       .target = {UNDER, 3}},
                "%.1f MB", cost.memory_mb);
}

void case_reading(void)
{
    const Cost cost = time_query(amount_of(10 * N_RECORDS), LONG_ROUNDS, NULL);
    table_print(&(Row){.label = "CalQL query: 20 million records",
                       .unit = "s",
                       .ours = figure_of(&cost.elapsed_s)},
                "%.1f MB", cost.memory_mb);
    time_merge(FALSE);
    time_merge(TRUE);
}
