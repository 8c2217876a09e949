/* `cali-bpf bench` with the real profiler. */
#include "tests/e2e/harness.h"
#include "usdt/handshake.h"

static json_t *bench(const Launch *launch, const char *arguments)
{
    /* Another user may be unable to reach the build tree. */
    copy_file(CALI_BPF_COMMAND, "cali-bpf");
    copy_file(
        text_of("%s/" COLLECTOR_FILE, (char *)keep(g_path_get_dirname(SHARED_LIBRARY), g_free)),
        COLLECTOR_FILE);
    set_variable(COLLECTOR_VARIABLE, COLLECTOR_FILE);
    Child *child = spawn(launch, "./cali-bpf bench -f json -o out.cali %s", arguments);
    expect_exit(child, 0);
    return parse_json(child->out.text->str);
}

static void expect_each_run_counted(json_t *result, const char *collector)
{
    json_t *work = region(result, "work");
    EXPECT_EQUAL(number(work, "mean_count"), 100);
    EXPECT_EQUAL((int64_t)json_array_size(member(work, "inclusive_ns/values")), 3);
    EXPECT_AT_LEAST(number(result, "command/elapsed_ns/min"), number(work, "inclusive_ns/min"));
    EXPECT_EQUAL(number(result, "command/marks/max"), 100 * MARKS_PER_WORK);
    expect_match(string(result, "meta/collector"), collector);
    expect_only_work(report("out.cali"), 100);
}

DEFINE_TEST(each_run_has_its_regions)
{
    json_t *result = bench(NULL, "-n 3 -- sh -c './puppet work 100; true'");
    expect_each_run_counted(result, "^bpf$");
    expect_match(string(result, "meta/executable"), "/puppet$");
    expect_match(string(result, "meta/compiler"), "GCC|clang");
}

static gboolean become_user_in_own_directory(void)
{
    return chown(".", OTHER_USER, OTHER_GROUP) == 0 && become_other_user();
}

DEFINE_TEST(it_needs_no_root)
{
    const Launch launch = {.prepare = become_user_in_own_directory};
    expect_each_run_counted(bench(&launch, "-n 3 ./puppet work 100"), "^in-process$");
}

DEFINE_TEST(under_sudo_the_in_process_collector_runs_as_the_caller)
{
    MUST(chown(".", OTHER_USER, OTHER_GROUP) == 0);
    set_variable("SUDO_UID", G_STRINGIFY(OTHER_USER));
    set_variable("SUDO_GID", G_STRINGIFY(OTHER_GROUP));
    expect_each_run_counted(bench(NULL, "--collector in-process -n 3 ./puppet work 100"),
                            "^in-process$");
}

/* Loading the programs takes a hundred times as long as this command, however busy the machine. */
DEFINE_TEST(the_start_of_the_profiler_is_not_timed)
{
    const int64_t start_us = g_get_monotonic_time();
    json_t *result = bench(NULL, "-n 4 --warmup 0 true");
    const int64_t each_ns = (g_get_monotonic_time() - start_us) * US / 4;
    EXPECT_BETWEEN(number(result, "command/elapsed_ns/min"), 1, each_ns / 4);
    EXPECT_EQUAL(n_regions(result), 0);
}

DEFINE_TEST(a_failure_is_the_commands_own)
{
    expect_refusal(spawn(NULL, "cali-bpf bench ./puppet work 1 exit 3"), 1,
                   "warm-up run 1 of 1 failed: ./puppet exited with status 3");
    expect_refusal(spawn(NULL, "cali-bpf bench --no-regions --counters io true"), 2, "no profiler");
    expect_refusal(spawn(NULL, "cali-bpf bench ./absent"), 1, "cannot run ./absent: No such file");
}

DEFINE_TEST(progress_shows_on_a_terminal)
{
    set_variable("TERM", "xterm");
    Child *child = spawn(&(Launch){.terminal = TRUE}, "cali-bpf bench --no-regions -n 2 true");
    expect_exit(child, 0);
    expect_match(child->err.text->str, "warm-up run 1 of 1");
    expect_match(child->err.text->str, "run 2 of 2, about .* left");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(each_run_has_its_regions),
        TEST(it_needs_no_root),
        TEST(under_sudo_the_in_process_collector_runs_as_the_caller),
        TEST(the_start_of_the_profiler_is_not_timed),
        TEST(a_failure_is_the_commands_own),
        TEST(progress_shows_on_a_terminal),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
