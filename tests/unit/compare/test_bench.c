/* `cali-bpf bench` on commands without marks, and with no profiler. */
#include "tests/unit/compare/made_up.h"
#include "tools/bench/result.h"

#define BENCH "mkdir -p tmp; TMPDIR=$PWD/tmp \"$0\" bench --no-regions -o b.cali "

static void runs_are_made_and_summed_up(void **state G_GNUC_UNUSED)
{
    json_auto_t *bench = run_for_json(
        "export OMP_NUM_THREADS=3 API_TOKEN=hunter2; echo input | { " BENCH
        "-f json -n 3 --warmup 2 sh -c 'echo run >>log; cat >>log; echo noise; sleep 0.02'; }",
        0);
    assert_text(run("cat log; ls tmp; grep -c hunter2 b.cali; true", 0),
                "run\nrun\nrun\nrun\nrun\n0\n");
    assert_int_equal(json_array_size(json_at(bench, "command/elapsed_ns/values")), 3);
    assert_true(number_at(bench, "command/elapsed_ns/min") >= 20e6);
    assert_true(number_at(bench, "command/page_faults/min") > 0);
    assert_null(json_at(bench, "command/marks"));
    assert_string_equal(text_at(bench, "meta/env.OMP_NUM_THREADS"), "3");

    json_auto_t *diff = run_for_json("\"$0\" diff -f json --fail-above 0 b.cali b.cali", 0);
    assert_close(number_at(diff, "command/elapsed_ns/old"),
                 number_at(bench, "command/elapsed_ns/mean"));
}

static void the_command_is_pinned(void **state G_GNUC_UNUSED)
{
    g_autofree char *command = g_strdup_printf(
        "c=%d; " BENCH "--cpus $c -n 1 --show-output grep Cpus_allowed_list /proc/self/status "
        ">out 2>shown; grep -c \"list:.$c$\" shown; grep -c \"affinity: $c$\" out",
        sched_getcpu());
    assert_text(run(command, 0), "2\n1\n");
    assert_says(BENCH "--cpus 8000 true", 1, "CPU 8000 is absent");
}

static void a_failing_run_stops_it(void **state G_GNUC_UNUSED)
{
    write_file("b.cali", "precious");
    assert_says(BENCH "sh -c 'echo >>log; [ $(wc -l <log) -lt 3 ] || { echo why >&2; exit 7; }'", 1,
                "cali-bpf: > why\ncali-bpf: run 2 of 10 failed: sh exited with status 7\n");
    assert_text(run("wc -l <log; ls tmp; cat b.cali", 0), "3\nprecious");
    assert_says(BENCH "sh -c 'kill -KILL $$'", 1,
                "warm-up run 1 of 1 failed: sh was ended by signal 9");
    assert_says(BENCH "./absent", 1, "cannot run ./absent: No such file");
    assert_says(BENCH "-o no/where.cali touch ran; s=$?; test ! -e ran && exit $s", 1,
                "no/where.cali");
}

static void an_interruption_keeps_the_runs_that_were_done(void **state G_GNUC_UNUSED)
{
    write_file("job", "echo >>log; [ $(wc -l <log) -lt 3 ] && exit\n"
                      "kill -TERM $(cat pid); exec sleep 600\n");
    g_autofree char *text =
        run("mkdir tmp; TMPDIR=$PWD/tmp sh -c 'echo $$ >pid; exec \"$@\"' - \"$0\" bench "
            "--no-regions --warmup 0 -o b.cali sh job",
            143);
    assert_contains(text, "interrupted after 2 of 10 runs");
    json_auto_t *diff = run_for_json("ls tmp; \"$0\" diff -f json b.cali b.cali", 0);
    assert_close(number_at(diff, "old/runs"), 2);
}

static void wrong_usage(void **state G_GNUC_UNUSED)
{
    assert_says(BENCH, 2, "needs a command");
    assert_says(BENCH "-n 0 true", 2, "--runs takes a whole number from 1");
    assert_says(BENCH "--cpus 1- true", 2, "--cpus takes numbers");
    assert_says(BENCH "--trace true", 2, "no trace");
    assert_says(BENCH "-f csv true", 2, "or json, not 'csv'");
}

static char *formatted(void (*format)(const CbBenchResult *, const CbFormatOptions *, FILE *))
{
    g_autoptr(CbProfile) benchmark = SOLVER(1012, 987, 1003, 1041, 969, 995, 2022, 1008);
    g_autoptr(CbBenchResult) result = cb_bench_result_new(benchmark, &(CbMachineState){0}, NULL);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    format(result, &(CbFormatOptions){0}, out);
    fclose(out);
    return text;
}

/* The expected figures are SciPy's. */
static void the_figures_of_a_region(void **state G_GNUC_UNUSED)
{
    g_autofree char *text = formatted(cb_bench_format_text);
    assert_contains(text,
                    "`-solve (1!)    1.01 ms  1.13 ms  302 us  361 us   969 us  2.02 ms      4");
    assert_contains(text, "Its outliers: run 7 (5.02 ms).");
    g_autofree char *markdown = formatted(cb_bench_format_markdown);
    assert_contains(markdown, "| main/solve **(1!)** | 1.01 ms | 1.13 ms | 302 us |");

    g_autofree char *json = formatted(cb_bench_format_json);
    json_auto_t *bench = json_loads(json, 0, NULL);
    json_t *time = json_at(bench, "regions/1/inclusive_ns");
    assert_close(number_at(time, "median"), 1005500);
    assert_close(number_at(time, "ci_low"), 827677.75);
    assert_close(number_at(time, "ci_high"), 1431572.25);
    assert_close(number_at(time, "outlier_runs/0"), 7);
    assert_close(number_at(bench, "regions/0/inclusive_ns/max"), 3022000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(runs_are_made_and_summed_up),
        SCRATCH_TEST(the_command_is_pinned),
        SCRATCH_TEST(a_failing_run_stops_it),
        SCRATCH_TEST(an_interruption_keeps_the_runs_that_were_done),
        SCRATCH_TEST(wrong_usage),
        cmocka_unit_test(the_figures_of_a_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
