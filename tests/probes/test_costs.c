/* That a trap's cost is never given as the program's time, and that emulators survive probes. */
#include "tests/e2e/harness.h"

static void expect_untimed(json_t *profile, const char *path, int64_t count)
{
    static const char *const times[] = {"self_ns", "inclusive_ns", "percent", "cpu_ns",
                                        "mean_ns", "p50_ns",       "max_ns"};
    expect_visits(profile, path, count);
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
        CHECK(!json_object_get(region(profile, path), times[i]), "%s has %s", path, times[i]);
}

static void expect_spin(json_t *profile, const char *path)
{
    EXPECT_BETWEEN(number(region(profile, path), "cpu_ns"), 25 * MS, 100 * MS);
}

/* ---- Times ---- */

DEFINE_TEST(a_short_function_has_a_count_and_no_time)
{
    bring("traps");
    json_t *profile = record_run("--func 't_*' -- ./traps outer wrapper");
    expect_untimed(profile, "t_outer/t_caller", 10);
    expect_untimed(profile, "t_outer/t_caller/t_lone", 30000);
    EXPECT_AT_LEAST(number(region(profile, "t_outer"), "self_ns"), 2 * MS);
    EXPECT(!json_object_get(region(profile, "t_outer"), "inclusive_ns"));
    EXPECT(!json_object_get(region(profile, "t_outer"), "mean_ns"));
    EXPECT_BETWEEN(loss(profile, "trap_cost"), 30011, 30012);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(remarks(profile), "\"t_lone\" is too short to time.*--exclude 't_lone'");

    expect_spin(profile, "t_wrapper/t_spin");
    EXPECT_AT_LEAST(number(region(profile, "t_wrapper"), "self_ns"), 0);
    EXPECT_AT_LEAST(number(region(profile, "t_wrapper"), "inclusive_ns"), 25 * MS);
    assert_string_equal(name_of(json_array_get(member(profile, "regions"), 0)), "t_wrapper");

    const char *stacks = output_of("cali-bpf export -f folded out.cali");
    expect_match(stacks, "t_wrapper;t_spin \\d{8,}$");
    EXPECT(!matches(stacks, "t_caller"));
    EXPECT(!matches(output_of("cali-bpf advise out.cali"), "t_caller.*%"));
    EXPECT(!matches(output_of("cali-bpf diff out.cali out.cali"), "t_lone .*\\d [num]?s"));

    /* The cure. */
    profile = record_run("--func 't_*' --exclude t_lone -- ./traps outer wrapper");
    EXPECT_AT_LEAST(number(region(profile, "t_outer"), "inclusive_ns"), 2 * MS);
}

DEFINE_TEST(marks_that_only_the_kernel_can_time)
{
    bring("marked-traps");
    set_variable("CALI_BPF_WITHOUT", "cycle-counter");
    json_t *profile = record_run("-- ./marked-traps");
    expect_untimed(profile, "empty", 20000);
    EXPECT_EQUAL(loss(profile, "trap_cost"), 20000);
    EXPECT_AT_LEAST(number(region(profile, "nap"), "inclusive_ns"), 20 * MS);
}

DEFINE_TEST(the_traps_of_direct_marks_are_taken_out)
{
    bring("marked-traps");
    json_t *profile = record_run("--marks direct -- ./marked-traps");
    EXPECT_AT_MOST(number(region(profile, "empty"), "p50_ns"),
                   number(profile, "health/overhead_ns") / number(profile, "health/marks") / 20);
}

DEFINE_TEST(marks_that_interrupt_a_mark)
{
    bring("marked-traps");
    json_t *profile = record_run("-- ./marked-traps signals");
    EXPECT_AT_LEAST(visits(profile, "handler") + visits(profile, "empty/handler"), 500);
    json_t *median_ns = json_object_get(region(profile, "empty/handler"), "p50_ns");
    EXPECT(median_ns ? json_integer_value(median_ns) < 250 : loss(profile, "trap_cost") > 0);
}

DEFINE_TEST(traps_of_another_recorder)
{
    bring("marked-traps");
    Child *target = start("./marked-traps pause");
    attach("-p %d -o other.cali --func t_lone", target->pid);
    json_t *profile = record_rest(target, "");
    expect_untimed(profile, "calls", 1);
    EXPECT_AT_LEAST(number(region(profile, "nap"), "inclusive_ns"), 20 * MS);
}

DEFINE_TEST(traps_are_not_in_the_counters)
{
    bring("traps");
    json_t *profile = record_run("--func t_lone --counters task-clock -- ./traps outer outer spin");
    EXPECT_BETWEEN(query_number("sum(counter.task-clock)", "counter.task-clock"), 25 * MS,
                   40 * MS + number(profile, "health/overhead_ns") / 4);
}

/* With its probes on, CPython interprets at a third of its speed. */
DEFINE_TEST(the_tracing_path_of_python)
{
    static const char script[] = "import time\n"
                                 "def loop():\n"
                                 "    for i in range(2000000): i * i % 7\n"
                                 "def nap(): time.sleep(0.02)\n"
                                 "loop(); nap()\n";
    need_program("/usr/bin/python3");
    copy_file("/usr/bin/python3", "python3");
    write_file("script.py", script, strlen(script));
    json_t *profile = record_run("--usdt python -- sh -c './python3 -ISB < script.py'");
    expect_untimed(profile, "<module> (<stdin>)/loop (<stdin>)", 1);
    EXPECT_AT_LEAST(number(region(profile, "<module> (<stdin>)/nap (<stdin>)"), "self_ns"),
                    20 * MS);
}

/* ---- Emulators ---- */

#define VALGRIND "valgrind -q --error-exitcode=9"

DEFINE_TEST(a_bystander_under_valgrind_lives)
{
    const char *program = *state;
    need_program("valgrind");
    bring(program);
    Child *target = start("./%s pause lone pause lone pause", program);
    Child *recorder = attach("-p %d --func t_lone", target->pid);
    advance(target);
    output_of(VALGRIND " ./%s caller", program);
    advance(target);
    expect_visits(stop(recorder), "t_lone", 2);
}

DEFINE_TEST(a_target_under_valgrind_is_refused)
{
    need_program("valgrind");
    bring("traps-forking");
    json_t *profile = record_run("--func t_lone -- %s", (const char *)*state);
    EXPECT_EQUAL(loss(profile, "emulated_programs"), 1);
    expect_match(remarks(profile), "cannot probe .*traps-forking.* runs under valgrind");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_short_function_has_a_count_and_no_time),
        TEST(marks_that_only_the_kernel_can_time),
        TEST(the_traps_of_direct_marks_are_taken_out),
        TEST(marks_that_interrupt_a_mark),
        TEST(traps_of_another_recorder),
        TEST(traps_are_not_in_the_counters),
        TEST(the_tracing_path_of_python),
        CASE(a_bystander_under_valgrind_lives, "traps"),
        CASE(a_bystander_under_valgrind_lives, "traps-forking"),
        CASE(a_target_under_valgrind_is_refused, VALGRIND " ./traps-forking caller"),
        CASE(a_target_under_valgrind_is_refused,
             "sh -c './traps-forking lone; " VALGRIND " ./traps-forking caller'"),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
