/*
 * Times a query on a long trace and on one ten times as long, and the merging of many ranks. Every
 * result is checked. With CALIPER_PREFIX set, Caliper's cali-query runs in turn with ours.
 */
#include "tests/bench/child.h"
#include "tests/bench/query/inputs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define QUERY "SELECT path, count(), sum(time.duration.ns) GROUP BY path FORMAT json"
#define N_RECORDS UINT64_C(2000000)
#define N_RANKS 4096
#define N_REGIONS 200
#define N_ROUNDS 3

/* The least time and the most memory of several runs. */
typedef struct {
    double elapsed_s;
    double cpu_s; /* of the fastest run; less than its elapsed time on a busy machine */
    double memory_mb;
} Cost;

static char *scratch;

static void remove_scratch(void)
{
    g_autoptr(GDir) folder = g_dir_open(".", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        unlink(name);
    rmdir(scratch);
}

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
    double elapsed_s = (double)(g_get_monotonic_time() - start_us) / 1e6;
    if (cost->elapsed_s == 0 || elapsed_s < cost->elapsed_s) {
        cost->elapsed_s = elapsed_s;
        cost->cpu_s = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                      (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    }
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

static void print_cost(const char *what, Cost cost)
{
    printf("%-37s %6.3f s (CPU %6.3f s) %5.1f MB", what, cost.elapsed_s, cost.cpu_s,
           cost.memory_mb);
}

static Cost time_trace(uint64_t n_records, char *caliper)
{
    uint64_t total_ns = write_trace("trace.cali", n_records);
    Cost ours = {0};
    Cost theirs = {0};
    for (int round = 0; round < N_ROUNDS; round++) {
        run_query(NULL, n_records, total_ns, &ours);
        if (caliper)
            run_query(caliper, n_records, total_ns, &theirs);
    }
    struct stat status = {0};
    stat("trace.cali", &status);
    unlink("trace.cali");
    g_autofree char *what =
        g_strdup_printf("query, %" PRIu64 " million records (%jd MB)", n_records / 1000000,
                        (intmax_t)status.st_size / 1000000);
    print_cost(what, ours);
    if (caliper) {
        putchar('\n');
        print_cost("  Caliper's cali-query", theirs);
        printf("   %.1f times ours", theirs.elapsed_s / ours.elapsed_s);
    }
    return ours;
}

static void time_merge(void)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, CALI_BPF_COMMAND, "report", "--format", "json", NULL);
    uint64_t total_ns = 0;
    uint64_t max_ns = 0;
    for (int rank = 0; rank < N_RANKS; rank++) {
        g_autofree char *file = g_strdup_printf("%d.cali", rank);
        uint64_t rank_ns = write_rank(file, rank, N_REGIONS);
        total_ns += rank_ns;
        max_ns = MAX(max_ns, rank_ns);
        g_strv_builder_add(builder, file);
    }
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    Cost cost = {0};
    for (int round = 0; round < N_ROUNDS; round++) {
        json_auto_t *report = run(argv, &cost);
        const json_t *regions = json_object_get(report, "regions");
        const json_t *root = json_array_get(regions, 0);
        expect("the number of regions", json_array_size(regions), N_REGIONS);
        expect("the number of ranks", number_in(root, "ranks"), N_RANKS);
        expect("the time", number_in(root, "inclusive_ns"), total_ns);
        expect("the slowest rank's time", number_in(root, "rank_max_ns"), max_ns);
    }
    print_cost("report, " G_STRINGIFY(N_RANKS) " ranks of " G_STRINGIFY(N_REGIONS) " regions",
               cost);
    putchar('\n');
}

int main(void)
{
    const char *prefix = g_getenv("CALIPER_PREFIX");
    g_autofree char *whole_prefix =
        prefix && *prefix ? g_canonicalize_filename(prefix, NULL) : NULL;
    g_autofree char *caliper =
        whole_prefix ? g_build_filename(whole_prefix, "bin", "cali-query", NULL) : NULL;
    scratch = g_dir_make_tmp("cali-bpf-bench-XXXXXX", NULL);
    if (!scratch || chdir(scratch) != 0)
        die("cannot make a scratch folder in %s", g_get_tmp_dir());
    atexit(remove_scratch);
    setlinebuf(stdout);

    puts(QUERY);
    Cost once = time_trace(N_RECORDS, caliper);
    putchar('\n');
    Cost tenfold = time_trace(10 * N_RECORDS, NULL);
    printf("   %.1f times the first\n", tenfold.elapsed_s / once.elapsed_s);
    time_merge();
    return 0;
}
