/* Every mark once, under its own process. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>

static json_t *rows_of(int64_t pid)
{
    return rows_with(report("--by process out.cali"), "pid", pid);
}

/* The parent's first 20 visits are still in the ring that the child inherits. */
DEFINE_TEST(forked_child)
{
    set_variable("CALI_BPF_WITHOUT", *state);
    const int count = past_the_window();
    Child *target = start("./puppet pause in outer { work 20 fork { tell-pid child work %d"
                          " fork { tell-pid grandchild work 300 } } work 1 }",
                          count);
    expect_healthy(record_rest(target, ""));
    expect_work(rows_of(target->pid), "outer/", 21);
    expect_visits(rows_of(target->pid), "outer", 1);
    expect_work(rows_of(told(target, "child")), "outer/", count);
    expect_work(rows_of(told(target, "grandchild")), "outer/", 300);
}

DEFINE_TEST(fork_from_a_thread_before_any_mark)
{
    expect_only_work(record_rest(start("./puppet pause threads 1 { fork { work 100 } }"), ""), 100);
}

DEFINE_TEST(vforked_child)
{
    Child *target =
        start("./puppet pause work 20 vfork { tell-pid child work 300 %s } work 1", (char *)*state);
    expect_only_work(record_rest(target, ""), 321);
    expect_only_work(rows_of(target->pid), 21);
    expect_only_work(rows_of(told(target, "child")), 300);
}

DEFINE_TEST(child_runs_a_known_program)
{
    Child *target = start("./puppet pause work 20 %s { exec ./puppet { tell-pid child work %d } }",
                          (char *)*state, past_the_window());
    record_rest(target, "");
    expect_only_work(rows_of(target->pid), 20);
    expect_only_work(rows_of(told(target, "child")), past_the_window());
}

DEFINE_TEST(child_runs_a_new_program)
{
    copy_file("puppet", "unseen");
    Child *target = start("./puppet pause fork { exec ./unseen { work 100 show-semaphores pause"
                          " in later { work 7 } } }");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    POLL_UNTIL(semaphore(target, CALI_ABI_SELECTED) > 0);
    resume(target);
    json_t *profile = collect(recorder);
    expect_work(profile, "later/", 7);
    expect_accounted_for(profile, 107 * MARKS_PER_WORK + 2);
}

DEFINE_TEST(run_misses_nothing_of_new_programs)
{
    bring("puppet-unmarked");
    copy_file("puppet", "second");
    json_t *profile = record_run("-- ./puppet-unmarked fork { exec ./puppet { work 10 } }"
                                 " exec ./second { work 200 }");
    expect_only_work(profile, 210);
    profile = report("--by program out.cali");
    expect_match(string(profile, "regions/0/program"), "^(puppet|second)$");
    EXPECT_EQUAL(n_regions(profile), 6);
}

DEFINE_TEST(double_forking_daemon)
{
    Child *target = start("./puppet pause work 5 daemon { tell-pid daemon work %d pause } hang",
                          past_the_window());
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    stop(recorder);
    expect_only_work(rows_of(target->pid), 5);
    expect_only_work(rows_of(told(target, "daemon")), past_the_window());
}

DEFINE_TEST(no_children)
{
    const char *script = "work 10 fork { work 200 } vfork { exec ./puppet { work 3000 } }"
                         " threads 2 { work 2 } exec ./puppet { work 1 }";
    expect_only_work(record_rest(start("./puppet pause %s", script), "--no-children"), 15);
    expect_only_work(record_run("--no-children -- ./puppet %s", script), 15);
}

DEFINE_TEST(child_that_is_not_followed_is_not_slowed)
{
    Child *target = start("./puppet pause work 1 fork { show-semaphores pause work 100 }");
    Child *recorder = attach("--no-children -p %d", target->pid);
    advance(target);
    POLL_UNTIL(semaphore(target, CALI_ABI_SELECTED) == 0);
    resume(target);
    expect_only_work(collect(recorder), 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE_IN_BOTH_MODES(forked_child, ""),
        CASE(forked_child, "uprobe-multi"),
        TEST(fork_from_a_thread_before_any_mark),
        CASE_IN_BOTH_MODES(vforked_child, ""),
        CASE(vforked_child, "exec ./puppet { }"),
        CASE(child_runs_a_known_program, "fork"),
        CASE(child_runs_a_known_program, "vfork"),
        TEST(child_runs_a_new_program),
        TEST(run_misses_nothing_of_new_programs),
        TEST(double_forking_daemon),
        TEST(no_children),
        TEST(child_that_is_not_followed_is_not_slowed),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
