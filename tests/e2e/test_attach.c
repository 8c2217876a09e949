/* Arriving late, leaving early, and sharing a process with other recorders and bystanders. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>

static void expect_open(json_t *profile, const char *path, int64_t count, int64_t open)
{
    expect_visits(profile, path, count);
    expect_between(text_of("the open visits of %s", path), number(region(profile, path), "open"),
                   open, open);
}

DEFINE_TEST(late_attach_shows_the_true_path)
{
    Child *target = start("./puppet work 5 in main { in solve { work 5 pause work 100 }"
                          " in write { pause } }");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    json_t *profile = stop(recorder);
    expect_open(profile, "main", 0, 1);
    expect_open(profile, "main/solve", 1, 0);
    expect_open(profile, "main/write", 0, 1);
    expect_work(profile, "main/solve/", 100);
    EXPECT_EQUAL(n_regions(profile), 6);
    expect_healthy(profile);

    json_t *solve = region(profile, "main/solve");
    EXPECT(!json_object_get(solve, "min_ns") && !json_object_get(solve, "max_ns") &&
           !json_object_get(solve, "mean_ns") && !json_object_get(solve, "p50_ns"));
    resume(target);
    expect_exit(target, 0);
}

DEFINE_TEST(visit_from_before_stays_out_of_the_statistics)
{
    json_t *row = region(record_rest(start("./puppet in r { pause } in r { spin 1000 }"), ""), "r");
    EXPECT_EQUAL(number(row, "count"), 2);
    EXPECT_EQUAL(number(row, "min_ns"), number(row, "max_ns"));
    EXPECT_EQUAL(number(row, "mean_ns"), number(row, "max_ns"));
}

DEFINE_TEST(late_attach_inside_a_loop)
{
    json_t *profile = record_rest(start("./puppet loop steps 10 3 { pause }"), "");
    expect_open(profile, "steps", 1, 0);
    expect_work(profile, "steps/", 6);
    /* Iteration 3 began before the attach. */
    EXPECT_BETWEEN(number(region(profile, "steps"), "iterations/count"), 6, 7);
    expect_healthy(profile);
}

DEFINE_TEST(late_attach_deep_down)
{
    json_t *profile = record_rest(start("./puppet recurse 600 { pause work 3 }"), "");
    EXPECT_EQUAL(n_regions(profile), 603);
    expect_healthy(profile);
    expect_visits(report("--flat out.cali"), "descend", 600);
}

DEFINE_TEST(threads_that_sit_in_one_region)
{
    Child *target = start("./puppet thread { in stuck { in deeper { meet 3 hang } } }"
                          " thread { in busy { meet 3 spin 1000000000 } }"
                          " threads 1 { begin abandoned } meet 3 pause");
    json_t *profile = collect(attach("-p %d -d 1", target->pid));
    expect_open(profile, "stuck", 0, 1);
    expect_open(profile, "stuck/deeper", 0, 1);
    expect_open(profile, "busy", 0, 1);
    EXPECT_EQUAL(n_regions(profile), 3);
    expect_healthy(profile);

    const int64_t duration_ns = number(profile, "meta/duration_ns");
    json_t *deeper = region(profile, "stuck/deeper"), *busy = region(profile, "busy");
    EXPECT_AT_LEAST(duration_ns, 950 * MS);
    EXPECT_BETWEEN(number(deeper, "self_ns"), 900 * MS, duration_ns + duration_ns / 20);
    EXPECT_AT_LEAST(number(deeper, "blocked_ns"), number(deeper, "self_ns") / 10 * 9);
    EXPECT_AT_LEAST(number(busy, "cpu_ns") + number(busy, "runqueue_ns"), 800 * MS);
    EXPECT(is_running(target));
}

DEFINE_TEST(ends_on_a_signal)
{
    Child *target = start("./puppet pause work 100 show-semaphores pause work 5");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    EXPECT_EQUAL(semaphore(target, CALI_ABI_SELECTED), 1);
    EXPECT_EQUAL(semaphore(target, CALI_ABI_DIRECT), strcmp(marks_mode(), "direct") == 0);
    kill(recorder->pid, strcmp(*state, "SIGTERM") == 0 ? SIGTERM : SIGHUP);
    expect_only_work(collect(recorder), 100);
    await_no_semaphores(target);
    resume(target);
    expect_exit(target, 0);
}

/* The thread is on a CPU when the recording ends, with marks in its ring that no event drains. */
DEFINE_TEST(marks_still_in_the_ring_at_the_end)
{
    Child *target = start("./puppet pause work 50 tell-pid done spin 1000000000");
    Child *recorder = attach("-p %d", target->pid);
    resume(target);
    await_text(target, &target->out, "done");
    expect_only_work(stop(recorder), 50);
}

DEFINE_TEST(attaching_again_counts_only_what_is_new)
{
    Child *target = start("./puppet in a { pause work 10 pause work 200 } in b { pause work 30 }");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    expect_work(stop(recorder), "a/", 10);
    advance(target);

    json_t *profile = record_rest(target, "");
    expect_work(profile, "b/", 30);
    EXPECT_EQUAL(n_regions(profile), 4);
    expect_healthy(profile);
}

DEFINE_TEST(several_processes)
{
    Child *first = start("./puppet pause work 100"), *second = start("./puppet pause work 2000");
    Child *recorder = attach("-p %d,%d", first->pid, second->pid);
    resume(first);
    expect_exit(first, 0);
    resume(second);
    expect_only_work(collect(recorder), 2100);

    json_t *profile = report("--by process out.cali");
    expect_only_work(rows_with(profile, "pid", first->pid), 100);
    expect_only_work(rows_with(profile, "pid", second->pid), 2000);
    profile = report("--by program out.cali");
    expect_only_work(profile, 2100);
    expect_match(string(region(profile, "work"), "program"), "^puppet$");
}

DEFINE_TEST(bystanders_are_neither_counted_nor_slowed)
{
    const char *program = *state;
    bring(program);
    bring_shared_library();
    Child *target = start("./%s pause work 100", program);
    Child *earlier =
        start("./%s work 1 show-semaphores pause count-sent { work 999 } pause", program);
    Child *recorder = attach("-p %d", target->pid);

    advance(earlier);
    EXPECT_EQUAL(semaphore(earlier, CALI_ABI_SELECTED), 0);
    EXPECT_EQUAL(told(earlier, "sent"), 0);

    /* One that starts now pays for its start-up window (usdt/process.c), and no more. */
    Child *later = start("./%s work %d show-semaphores count-sent { work 999 } pause", program,
                         past_the_window());
    EXPECT_EQUAL(told(later, "sent"), 0);
    EXPECT_EQUAL(semaphore(later, CALI_ABI_SELECTED), 0);

    resume(target);
    expect_only_work(collect(recorder), 100);
}

DEFINE_TEST(two_recordings_at_once)
{
    Child *target = start("./puppet pause work 1000 pause work 200 pause work 30 fork { work 4 }");
    Child *first = attach("-p %d", target->pid);
    advance(target);
    Child *second = attach("-p %d -o second.cali %s", target->pid, (char *)*state);
    advance(target);
    expect_only_work(stop(first), 1200);
    resume(target);
    expect_exit(second, 0);
    expect_only_work(report("second.cali"), 234);
}

DEFINE_TEST(attach_to_what_run_started)
{
    Child *runner =
        await_pause(spawn_recorder(NULL, "run -o run.cali -- ./puppet work 5 tell-pid pid pause"
                                         " work 100 pause work 20"));
    Child *recorder = attach("-p %" PRId64, told(runner, "pid"));
    advance(runner);
    expect_only_work(stop(recorder), 100);
    resume(runner);
    expect_exit(runner, 0);
    expect_only_work(report("run.cali"), 125);
}

DEFINE_TEST(one_recorder_leaves_the_children_of_another_target_alone)
{
    Child *one = start("./puppet pause");
    Child *other = start("./puppet pause fork { pause work %d }", past_the_window());
    Child *leaving = attach("-p %d -o one.cali", one->pid);
    Child *staying = attach("-p %d", other->pid);
    advance(other);
    kill(leaving->pid, SIGINT);
    expect_exit(leaving, 0);
    resume(other);
    expect_only_work(collect(staying), past_the_window());
}

DEFINE_TEST(nothing_fired)
{
    Child *target = start("./puppet work 1 pause");
    Child *recorder = attach("-p %d", target->pid);
    json_t *profile = stop(recorder);
    EXPECT_EQUAL(n_regions(profile), 0);
    expect_healthy(profile);
    expect_match(recorder->err.text->str, "nothing fired|no (region|mark)");
    expect_match(output_of("cali-bpf report out.cali"), "nothing fired.*idle");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_MODES(late_attach_shows_the_true_path),
        TEST(visit_from_before_stays_out_of_the_statistics),
        TEST(late_attach_inside_a_loop),
        TEST(late_attach_deep_down),
        TEST(threads_that_sit_in_one_region),
        CASE_IN_BOTH_MODES(ends_on_a_signal, "SIGTERM"),
        CASE(ends_on_a_signal, "SIGHUP"),
        TEST(marks_still_in_the_ring_at_the_end),
        TEST(attaching_again_counts_only_what_is_new),
        TEST(several_processes),
        CASE(bystanders_are_neither_counted_nor_slowed, "puppet"),
        CASE_IN_BOTH_MODES(bystanders_are_neither_counted_nor_slowed, "puppet-shared"),
        CASE(two_recordings_at_once, "--marks auto"),
        CASE(two_recordings_at_once, "--marks direct"),
        TEST(attach_to_what_run_started),
        TEST(one_recorder_leaves_the_children_of_another_target_alone),
        TEST(nothing_fired),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
