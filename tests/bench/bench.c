/* The benchmark's cases, and the table of their figures. Run it by tools/dev/bench. */
#include "tests/bench/memory.h"
#include "tests/bench/probes.h"
#include "tests/bench/recording.h"
#include "tests/bench/rivals.h"
#include "tests/bench/workload.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>

#define NO_TARGET 0
#define FAMILY_PATHS 3

static int rounds = MAX_ROUNDS;
static long divisor = 1;

static Load load_of(const char *shape, long iterations, int threads)
{
    return (Load){shape, MAX(iterations / divisor, 1), threads, rounds};
}

/* ---- The table ---- */

static void print_row(const char *label, double value, const char *unit, const char *detail,
                      double target)
{
    printf("  %-42s %8.3f %-5s %-22s", label, value, unit, detail);
    if (target != NO_TARGET)
        printf(" target %g: %s", target, value <= target ? "met" : "MISSED");
    putchar('\n');
}

static void print_cost(const char *label, Cost cost, double target)
{
    g_autofree char *detail = g_strdup_printf("%8.1f ns", cost.ns);
    print_row(label, cost.units, "units", detail, target);
}

/* ---- The cost of a region ---- */

static Cost dormant(const char *shape)
{
    const Load load = load_of(shape, 1000000, 1);
    const Child workload = start_workload("workload", "", &load);
    const Cost cost = run_rounds(&workload, rounds);
    g_free(child_finish(&workload, 0));
    return cost;
}

/* `regions`, unless NULL, gets the recording's. */
static Cost attached(Load load, const char *options, size_t hot_paths, json_t **regions)
{
    const Child workload = start_workload("workload", "", &load);
    const Child profiler = recording_start(&workload, options);
    const Cost cost = run_rounds(&workload, load.rounds);
    recording_stop(&profiler);
    g_free(child_finish(&workload, 0));
    json_auto_t *recorded = recording_check(&load, hot_paths);
    if (regions)
        *regions = json_incref(recorded);
    return cost;
}

static void bench_dormant(void)
{
    print_cost("nobody attached", dormant("literal"), 0.08);
    print_cost("nobody attached, run-time names", dormant("named"), NO_TARGET);
}

static void print_siblings(const json_t *regions)
{
    const double left_ns = self_ns_a_visit(regions, LEFT);
    const double right_ns = self_ns_a_visit(regions, RIGHT);
    g_autofree char *detail = g_strdup_printf("%8.1f and %.1f ns", left_ns, right_ns);
    print_row("  between the equal children, a visit", fabs(left_ns - right_ns), "ns", detail, 10);
}

static void bench_attached(void)
{
    json_auto_t *regions = NULL;
    const Load load = load_of("literal", 300000, 1);
    print_cost("attached", attached(load, "", FAMILY_PATHS, &regions), 2.0);
    print_siblings(regions);

    print_cost("attached, run-time names",
               attached(load_of("named", 300000, 1), "", FAMILY_PATHS, NULL), NO_TARGET);
    print_cost("attached, --marks direct",
               attached(load_of("literal", 10000, 1), "--marks direct", FAMILY_PATHS, NULL),
               NO_TARGET);
    print_cost("attached, --group-by", attached(load, "--group-by solver", FAMILY_PATHS, NULL),
               NO_TARGET);
    print_cost("attached, excluded", attached(load, "--exclude 'hot *'", 0, NULL), NO_TARGET);
}

/* `starter` is words for env(1) that have the workload write bench.cali. */
static Cost in_process(Load load, const char *starter, json_t **regions)
{
    const Child workload = start_workload("workload", starter, &load);
    const Cost cost = run_rounds(&workload, load.rounds);
    g_free(child_finish(&workload, 0));
    json_auto_t *recorded = recording_check(&load, FAMILY_PATHS);
    if (regions)
        *regions = json_incref(recorded);
    return cost;
}

#define BY_CONFIG "'CALI_CONFIG=runtime-profile(output=bench.cali)'"
#define BY_RUN "'" CALI_BPF_COMMAND "' run --collector in-process -o bench.cali"

static void bench_in_process(void)
{
    json_auto_t *regions = NULL;
    const Load load = load_of("literal", 300000, 1);
    print_cost("in-process, by CALI_CONFIG", in_process(load, BY_CONFIG, &regions), 1.5);
    print_siblings(regions);
    print_cost("in-process, by run", in_process(load, BY_RUN, NULL), 1.5);
    print_cost("in-process, threads: 2", in_process(load_of("literal", 300000, 2), BY_CONFIG, NULL),
               NO_TARGET);
    print_cost("in-process, run-time names",
               in_process(load_of("named", 300000, 1), BY_CONFIG, NULL), NO_TARGET);
    print_cost("in-process, --cpu-times",
               in_process(load_of("literal", 10000, 1), BY_RUN " --cpu-times", NULL), NO_TARGET);
}

static void bench_rivals(void)
{
#ifdef HAVE_CALIPER
    const Load load = load_of("literal", 50000, 1);
    print_cost("Caliper's runtime-report", cost_with_caliper(&load), NO_TARGET);
#else
    puts("  (for Caliper's runtime-report, set CALIPER_PREFIX)");
#endif
    const Load slow_load = load_of("literal", 10000, 1);
    print_cost("bpftrace on cali:begin and cali:end", cost_with_bpftrace(&slow_load), NO_TARGET);
}

static void bench_threads(void)
{
    static const int counts[] = {1, 2, 64};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        g_autofree char *label = g_strdup_printf("attached, threads: %d", counts[i]);
        print_cost(label,
                   attached(load_of("literal", counts[i] > 2 ? 30000 : 300000, counts[i]), "",
                            FAMILY_PATHS, NULL),
                   NO_TARGET);
    }
}

static void bench_paths(void)
{
    print_cost("attached, paths: " G_STRINGIFY(TREE_WIDTH),
               attached(load_of("tree-1", 100000, 1), "", TREE_WIDTH, NULL), NO_TARGET);
    print_cost("attached, paths: " G_STRINGIFY(TREE_4_PATHS),
               attached(load_of("tree-4", 100, 1), "", TREE_4_PATHS, NULL), NO_TARGET);
}

/* ---- The cost of a recording ---- */

/* One round of a short recording, so that each is seen to have worked. */
static const Load token_load = {"literal", 1000, 1, 1};

static void finish_token_recording(const Child *workload, const Child *profiler)
{
    run_rounds(workload, 1);
    recording_stop(profiler);
    json_decref(recording_check(&token_load, FAMILY_PATHS));
}

static void time_attaching(const char *label, const char *program)
{
    double attach_s[MAX_ROUNDS], detach_s[MAX_ROUNDS], both_s[MAX_ROUNDS];
    g_autoptr(GTimer) timer = g_timer_new();
    const Child workload = start_workload(program, "", &token_load);
    for (int i = 0; i < rounds; i++) {
        g_timer_start(timer);
        const Child profiler = recording_start(&workload, "");
        attach_s[i] = g_timer_elapsed(timer, NULL);
        run_rounds(&workload, 1);

        g_timer_start(timer);
        recording_stop(&profiler);
        detach_s[i] = g_timer_elapsed(timer, NULL);
        both_s[i] = attach_s[i] + detach_s[i];
        json_decref(recording_check(&token_load, FAMILY_PATHS));
    }
    g_free(child_finish(&workload, 0));
    g_autofree char *detail =
        g_strdup_printf("%8.3f + %.3f s", median(attach_s, rounds), median(detach_s, rounds));
    print_row(label, median(both_s, rounds), "s", detail, 0.5);
}

static void bench_attaching(void)
{
    time_attaching("attach and detach, a few marks", "workload");
    time_attaching("attach and detach, 2,000 marks more", "many-marks");
}

static void bench_functions(void)
{
    const ProbeCost cost = cost_of_function_probes(rounds);
    print_row("--func: attach to 1,000 functions", cost.attach_s, "s", "", 2);
    print_row("  detach", cost.detach_s, "s", "", NO_TARGET);
    print_row("  a call", cost.call_ns / 1000, "us", "", NO_TARGET);
    print_row("  of that, left in the function", cost.left_ns / 1000, "us", "", NO_TARGET);
}

/* The machine's speed drifts by more than the effect, so each round has one without on each side.
 */
static void bench_bystander(void)
{
    const Child workload = start_workload("workload", "", &token_load);
    const Child switcher = child_start("'" BENCH_FOLDER "/bench-switcher' %ld", 10000 / divisor);
    child_await(&switcher, "ready");

    double percent[MAX_ROUNDS], off_ns[MAX_ROUNDS + 1];
    off_ns[0] = run_rounds(&switcher, 5).ns;
    for (int i = 0; i < rounds; i++) {
        const Child profiler = recording_start(&workload, "");
        const double on_ns = run_rounds(&switcher, 5).ns;
        finish_token_recording(&workload, &profiler);
        off_ns[i + 1] = run_rounds(&switcher, 5).ns;
        percent[i] = 100 * (2 * on_ns / (off_ns[i] + off_ns[i + 1]) - 1);
    }
    g_free(child_finish(&switcher, 0));
    g_free(child_finish(&workload, 0));
    g_autofree char *detail = g_strdup_printf("%8.0f ns a switch", median(off_ns, rounds + 1));
    print_row("slow-down of an unrelated process", median(percent, rounds), "%", detail, 3);
}

#define SAMPLE_HZ 99

/* As above, each round has one without on each side. */
static void time_sampling(const char *options, double target)
{
    const Child cruncher =
        child_start("'" BENCH_FOLDER "/bench-cruncher' %ld", 200000000 / divisor);
    child_await(&cruncher, "ready");
    double percent[MAX_ROUNDS], before_ns = run_rounds(&cruncher, 3).ns;
    long samples = 0;
    for (int i = 0; i < rounds; i++) {
        const Child profiler = recording_start(&cruncher, options);
        const double on_ns = run_rounds(&cruncher, 3).ns;
        recording_stop(&profiler);
        const long taken = recording_count_samples();
        const double after_ns = run_rounds(&cruncher, 3).ns;
        percent[i] = 100 * (2 * on_ns / (before_ns + after_ns) - 1);
        before_ns = after_ns;
        samples += taken;
        /* The three rounds took at least twice their median. */
        if (divisor == 1 && (double)taken < 1.8 * on_ns * SAMPLE_HZ / 1e9)
            die("only %ld samples were taken in three rounds of %.0f ms", taken, on_ns / 1e6);
    }
    g_free(child_finish(&cruncher, 0));
    g_autofree char *label = g_strconcat("slow-down, ", options, NULL);
    g_autofree char *detail = g_strdup_printf("%8ld samples", samples);
    print_row(label, median(percent, rounds), "%", detail, target);
}

static void bench_samples(void)
{
    time_sampling("--sample " G_STRINGIFY(SAMPLE_HZ), 1);
    time_sampling("--sample " G_STRINGIFY(SAMPLE_HZ) " --unwind dwarf", NO_TARGET);
}

static void bench_memory(void)
{
    const Load load = {"tree-4", 10, 1, 1};
    const Child workload = start_workload("workload", "", &load);
    const Child profiler = recording_start(&workload, "");
    run_rounds(&workload, load.rounds);
    g_usleep(6L * G_USEC_PER_SEC / divisor); /* past a checkpoint, which reads every path */
    const Memory memory = memory_of(profiler.pid);
    recording_stop(&profiler);
    g_free(child_finish(&workload, 0));
    json_decref(recording_check(&load, TREE_4_PATHS));

    g_autofree char *detail = g_strdup_printf("%8.1f MB of it BPF", memory.bpf_mb);
    print_row("the profiler's memory, paths: " G_STRINGIFY(TREE_4_PATHS),
              memory.own_mb + memory.bpf_mb, "MB", detail, 100);
}

static void bench_trace(void)
{
    const Load load = {"paced", 200000 / divisor, 1, 10};
    const long marks = load.rounds * (6 * load.iterations + 2);
    const Child workload = start_workload("workload", "", &load);
    const Child profiler = recording_start(&workload, "--trace");
    g_autoptr(GTimer) timer = g_timer_new();
    run_rounds(&workload, load.rounds / 2);
    const Memory halfway = memory_of(profiler.pid);
    run_rounds(&workload, load.rounds / 2);
    const double seconds = g_timer_elapsed(timer, NULL);
    const Memory end = memory_of(profiler.pid);
    recording_stop(&profiler);
    g_free(child_finish(&workload, 0));
    const long dropped = marks - recording_count_traced();
    json_decref(recording_check(&load, FAMILY_PATHS));

    g_autofree char *rate = g_strdup_printf("%ld of %ld dropped", dropped, marks);
    g_autofree char *growth = g_strdup_printf("%8.1f MB halfway", halfway.own_mb + halfway.bpf_mb);
    print_row("--trace, million marks a second", (double)marks / seconds / 1e6, "", rate,
              NO_TARGET);
    print_row("  the profiler's memory", end.own_mb + end.bpf_mb, "MB", growth, NO_TARGET);
}

static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    {"dormant", bench_dormant},     {"attached", bench_attached}, {"rivals", bench_rivals},
    {"threads", bench_threads},     {"paths", bench_paths},       {"attaching", bench_attaching},
    {"bystander", bench_bystander}, {"memory", bench_memory},     {"functions", bench_functions},
    {"trace", bench_trace},         {"samples", bench_samples},   {"in-process", bench_in_process},
};

int main(int argc, char **argv)
{
    gboolean chosen[G_N_ELEMENTS(cases)] = {0}, all = TRUE;
    for (int word = 1; word < argc; word++) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(cases) && strcmp(argv[word], cases[i].name) != 0)
            i++;
        if (i < G_N_ELEMENTS(cases)) {
            chosen[i] = TRUE;
            all = FALSE;
        } else if (strcmp(argv[word], "--quick") == 0) {
            rounds = 3;
            divisor = 10;
        } else {
            fprintf(stderr, "bench: no such case as '%s': see --help\n", argv[word]);
            return 2;
        }
    }

    struct utsname system;
    uname(&system);
    setlinebuf(stdout);
    printf("Linux %s, %u CPUs. Medians of %d rounds. A unit is two clock_gettime calls.\n"
           "Costs are CPU time for one region, of a hot parent with two alternating children.\n",
           system.release, g_get_num_processors(), rounds);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (all || chosen[i])
            cases[i].run();
    puts("Every recorded count was exact.");
    return 0;
}
