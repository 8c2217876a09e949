/* Programs that skip ends, jump out of marks, or shut themselves off. */
#include "tests/e2e/harness.h"

#include <fcntl.h>

DEFINE_TEST(more_skipped_ends_than_there_are_levels)
{
    json_t *profile =
        record_run("--exclude f -- ./puppet in setup { repeat 1500 { begin f } } visit solve 10");
    expect_visits(profile, "setup", 1);
    expect_visits(profile, "solve", 10);
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 1);
}

DEFINE_TEST(continue_from_inside_a_region)
{
    json_t *profile = record_run("-- ./puppet careless-loop");
    expect_visits(profile, "careless/body", 6);
    EXPECT_EQUAL(n_regions(profile), 2);
    EXPECT_EQUAL(number(region(profile, "careless"), "iterations/count"), 6);
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 3);
}

DEFINE_TEST(faults_in_a_handler_that_interrupted_a_mark)
{
    record_run("-- ./puppet repeat 20 { interrupted { in handler { touch 50 } } }");
    EXPECT_AT_LEAST(query_number("sum(page_faults)", "region=handler"), 1000);
}

DEFINE_TEST(longjmp_out_of_a_mark)
{
    Child *target = start("./puppet pause repeat 20 { in try { interrupted { jump-out } } }"
                          " interrupted { } count-sent { visit after 100 } in fresh { touch 100 }");
    json_t *profile = record_rest(target, "");
    expect_visits(profile, "try", 20);
    expect_visits(profile, "after", 100);
    EXPECT_AT_LEAST(told(target, "sent"), 200); /* by the ring again, and not by a trap each */
    EXPECT_AT_LEAST(number(region(profile, "fresh"), "page_faults"), 100);
}

/* A copy, so that the recorder meets a new file whose process cannot wait for it. */
DEFINE_TEST(command_that_cannot_reach_the_recorder)
{
    copy_file("puppet", "other");
    json_t *profile = record_run("-- ./puppet %s exec ./other { work 1 sleep %d work 50 }",
                                 (char *)*state, scaled(300000, 3000000));
    EXPECT_AT_LEAST(visits(profile, "work"), 50);
    expect_accounted_for(profile, 51 * MARKS_PER_WORK);
}

DEFINE_TEST(strict_seccomp_mode_is_refused)
{
    Child *target = start("./puppet work 1 strict");
    expect_refusal(spawn_recorder(NULL, "attach -p %d", target->pid), 1, "strict seccomp");
    resume(target);
    expect_exit(target, 0);
}

DEFINE_TEST(file_that_is_only_touched_is_probed_again)
{
    Child *target = start("./puppet pause work 10 pause work 20");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    const struct timespec only_modified[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    MUST(utimensat(AT_FDCWD, "puppet", only_modified, 0) == 0);
    await_checkpoint("work", 10);
    resume(target);
    expect_only_work(collect(recorder), 30);
}

DEFINE_TEST(forked_child_that_sits_in_a_region)
{
    json_t *profile = record_run("-- ./puppet begin serve fork { sleep 300000 } sleep 1");
    EXPECT_EQUAL(number(region(profile, "serve"), "open"), 2);
}

DEFINE_TEST(ended_threads_cannot_bring_paths_for_ever)
{
    json_t *profile = record_run("--max-paths 200 --max-threads 20 -- ./puppet each-name 20"
                                 " { fork { each-name 50 { } } sleep 50000 }");
    EXPECT_AT_MOST(n_regions(profile), 300);
    EXPECT_EQUAL(query_number("sum(region.count)", "NOT overflow") + loss(profile, "paths") / 2,
                 20 + 20 * 50);
    expect_match(remarks(profile), "--max-paths");
}

DEFINE_TEST(origins_of_threads_cause_no_loss)
{
    json_t *profile = record_run(
        "--max-paths 100 --max-threads 40 -- ./puppet in a { in b { in c { in d { in e { in f"
        " { threads 30 { begin w meet 30 end w } } } } } } }");
    expect_visits(profile, "w", 30);
    expect_healthy(profile);
}

DEFINE_TEST(globals_leave_the_circumstances_alone)
{
    json_t *profile =
        record_run("-- ./puppet attribute kernel string global attribute duration_ns int global"
                   " set kernel fft set duration_ns 5 work 1");
    expect_match(string(profile, "meta/kernel"), "^[0-9]");
    EXPECT_AT_LEAST(number(profile, "meta/duration_ns"), 1000);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(more_skipped_ends_than_there_are_levels),
        TEST(continue_from_inside_a_region),
        TEST(faults_in_a_handler_that_interrupted_a_mark),
        TEST(longjmp_out_of_a_mark),
        CASE(command_that_cannot_reach_the_recorder, "own-network"),
        CASE(command_that_cannot_reach_the_recorder, "forbid-sockets"),
        TEST(strict_seccomp_mode_is_refused),
        TEST(file_that_is_only_touched_is_probed_again),
        TEST(forked_child_that_sits_in_a_region),
        TEST(ended_threads_cannot_bring_paths_for_ever),
        TEST(origins_of_threads_cause_no_loss),
        TEST(globals_leave_the_circumstances_alone),
    };
    return RUN_TESTS(tests, NEEDS_MOUNT_NAMESPACE);
}
