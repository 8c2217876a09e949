/* Programs whose memory, code or stacks are not as a profiler would like them. */
#include "tests/e2e/harness.h"

#include <cali-bpf/abi.h>
#include <sys/personality.h>
#include <sys/prctl.h>

// clang-format off
#define BPF_CASE(test, text) {#test " (bpf): " text, test, set_up, tear_down, (void *)(text)}
// clang-format on

static void expect_incomplete(json_t *profile, const char *cause, int64_t count, const char *remark)
{
    EXPECT_EQUAL(loss(profile, cause), count);
    EXPECT(json_is_false(member(profile, "health/complete")));
    expect_match(remarks(profile), remark);
}

/* ---- Rings that cannot be read at an exit ---- */

/* `state` is what comes after the exit: another thread, or the end. */
DEFINE_TEST(last_marks_of_a_thread_are_fetched_later)
{
    json_t *profile = record_run("-- ./puppet work 1 threads 1 { work 100 hide-ring } show-ring %s",
                                 (char *)*state);
    expect_only_work(profile, 102);
}

DEFINE_TEST(or_by_the_loader)
{
    Child *target = start("./puppet pause threads 1 { work 100 hide-ring } show-ring pause");
    attach("-p %d", target->pid);
    advance(target);
    expect_work(await_checkpoint("work/right", 100), "", 100);
}

DEFINE_TEST(attaching_again_to_a_busy_program_loses_nothing)
{
    const Child *target = start("./puppet work 1 pause repeat 100000000 { work 1000 sleep 100 }");
    resume(target);
    for (int i = 0; i < scaled(5, 2); i++)
        expect_healthy(collect(spawn_recorder(NULL, "attach -p %d -d 0.05", target->pid)));
}

DEFINE_TEST(last_marks_that_cannot_be_had_are_told_of)
{
    json_t *profile = record_run("-- ./puppet work 100 hide-ring %s", (char *)*state);
    /* A context switch may have fetched them just in time. */
    if (visits(profile, "work") == 100 && !loss(profile, "last_marks"))
        expect_healthy(profile);
    else
        expect_incomplete(profile, "last_marks", 1, "last marks may be missing");
}

DEFINE_TEST(and_direct_marks_cure_that)
{
    expect_only_work(record_run("--marks direct -- ./puppet work 100 hide-ring _exit 0"), 100);
}

DEFINE_TEST(a_mark_lost_to_no_known_cause_is_counted)
{
    json_t *profile = record_run("-- ./puppet work 5 threads 2 { work 1 mislay-mark } mislay-mark");
    expect_work(profile, "", 7);
    expect_incomplete(profile, "unaccounted", 3, "unaccounted for");
}

DEFINE_TEST(and_so_at_the_end_of_a_recording)
{
    Child *target = start("./puppet pause work 5 mislay-mark pause");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    expect_incomplete(stop(recorder), "unaccounted", 1, "unaccounted for");
}

DEFINE_TEST(fork_at_every_depth)
{
    const int depth = scaled(520, 210); /* a page of the stack ends at 203 and at 459 */
    record_run("-- ./puppet repeat %d { begin r fork { visit c 1 _exit 0 } }", depth);
    json_t *profile = report("--flat out.cali");
    expect_visits(profile, "c", depth);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), 0);
}

/* ---- Code that is copied ---- */

DEFINE_TEST(code_copied_under_run)
{
    bring("puppet-shared");
    bring_shared_library();
    expect_only_work(
        record_run("-- ./%s work 1 copy-code work %d", (char *)*state, past_the_window()),
        1 + past_the_window());
}

DEFINE_TEST(code_copied_around_an_attach)
{
    json_t *profile = record_rest(start("./puppet in outer { %s work 5000 }", (char *)*state), "");
    expect_work(profile, "outer/", 5000);
    expect_healthy(profile);
}

DEFINE_TEST(a_bystander_notices_nothing)
{
    Child *target = start("./puppet pause work 1");
    Child *recorder = attach("-p %d", target->pid);
    output_of("./puppet %s work 5000", (char *)*state);
    resume(target);
    expect_only_work(collect(recorder), 1);
}

/* As `cp` does it: the inode stays, and the old probes' places are now in other code. */
DEFINE_TEST(a_file_loses_its_probes_before_it_is_overwritten)
{
    bring("puppet-foreign");
    Child *target =
        start("./puppet-foreign pause fork { exec ./puppet { work 1 sleep 500000 } } pause");
    Child *recorder = attach("-p %d", target->pid);
    advance(target);
    copy_file("puppet", "same");
    copy_file("same", "puppet");
    EXPECT_EQUAL(semaphore(start("./puppet work 1 show-semaphores pause"), CALI_ABI_PRESENT), 0);
    stop(recorder);
}

/* ---- Skipped ends ---- */

/* `state` has the steps around, which may or may not end. */
DEFINE_TEST(skipped_ends_do_not_swallow_the_run)
{
    json_t *profile = record_run(
        "-- ./puppet begin main parse-errors 3000 1 { in step { sleep 10 } } %s", (char *)*state);
    expect_visits(profile, "main/step", 3000);
    EXPECT_EQUAL(number(region(profile, "main/parse"), "inclusive_ns"), 0);
    EXPECT(!json_is_integer(json_object_get(region(profile, "main/parse"), "max_ns")));
    EXPECT_AT_LEAST(number(region(profile, "main/step"), "self_ns"), 10 * US * 3000);
    expect_visits(profile, "main/parse", 3000);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), 0);
    expect_incomplete(profile, "untimed_visits", 3000, "end was skipped");
}

DEFINE_TEST(visits_that_do_end_keep_their_time)
{
    json_t *profile =
        record_run("-- ./puppet in main { parse-errors 100 10 { in step { } sleep 2000 } }");
    expect_visits(profile, "main/parse", 100);
    expect_visits(profile, "main/parse/lex", 100);
    expect_visits(profile, "main/step", 100);
    EXPECT_EQUAL(n_regions(profile), 4);
    EXPECT_EQUAL(loss(profile, "untimed_visits"), 10);
    EXPECT_AT_LEAST(number(region(profile, "main"), "self_ns"), 180 * MS);
    EXPECT_AT_MOST(number(region(profile, "main/parse"), "self_ns"),
                   90 * number(region(profile, "main/parse"), "max_ns"));
}

/* `state` has the steps of the run, and the first that fails. */
DEFINE_TEST(nor_does_one_skipped_end)
{
    json_t *profile = record_run(
        "-- ./puppet in main { parse-errors %s { } in rest { sleep 50000 } }", (char *)*state);
    expect_visits(profile, "main/rest", 1);
    EXPECT_EQUAL(loss(profile, "untimed_visits"), 1);
    EXPECT_AT_MOST(number(region(profile, "main/parse"), "inclusive_ns"),
                   number(region(profile, "main"), "inclusive_ns") - 50 * MS);
}

/* `state` has how many steps there are for each that fails. */
DEFINE_TEST(nor_do_two_at_once)
{
    json_t *profile =
        record_run("-- ./puppet fail-in-lex in main { parse-errors 99 3 { in step { } } }");
    expect_visits(profile, "main/parse", 99);
    expect_visits(profile, "main/parse/lex", 99);
    expect_visits(profile, "main/step", 99);
    EXPECT_EQUAL(n_regions(profile), 4);
    EXPECT_EQUAL(loss(profile, "untimed_visits"), 66);
}

DEFINE_TEST(nor_two_at_once_a_single_time)
{
    json_t *profile = record_run("-- ./puppet fail-in-lex in main { parse-errors 99 50 { } }");
    expect_visits(profile, "main/parse", 99);
    expect_visits(profile, "main/parse/lex", 99);
    EXPECT_EQUAL(n_regions(profile), 3);
    EXPECT_EQUAL(loss(profile, "untimed_visits"), 2);
}

DEFINE_TEST(nor_a_single_one_before_a_deeper_region)
{
    json_t *profile =
        record_run("-- ./puppet %s in main { parse-errors 99 50 { in step { } } }", (char *)*state);
    expect_visits(profile, "main/parse", 99);
    expect_visits(profile, "main/parse/lex", 99);
    expect_visits(profile, "main/step", 99);
    EXPECT_EQUAL(n_regions(profile), 4);
    EXPECT_EQUAL(loss(profile, "untimed_visits"), *(char *)*state ? 2 : 1);
}

DEFINE_TEST(nor_one_that_no_outer_end_shows)
{
    json_t *profile = record_run("-- ./puppet parse-errors 99 50 { }");
    expect_visits(profile, "parse", 99);
    expect_visits(profile, "parse/lex", 99);
    expect_incomplete(profile, "untimed_visits", 1, "end was skipped");
}

DEFINE_TEST(an_exit_within_a_recursion_is_no_skipped_end)
{
    json_t *profile = record_run("-- ./puppet recurse 2 { recurse 2 { } work 20 exit 0 }");
    EXPECT_EQUAL(number(region(profile, "descend/descend"), "open"), 1);
    expect_visits(profile, "descend/descend/descend/descend", 1);
    expect_healthy(profile);
    EXPECT(json_is_true(member(profile, "health/complete")));
}

DEFINE_TEST(a_child_spends_its_time_before_its_first_mark)
{
    json_t *profile =
        record_run("-- ./puppet begin job fork { sleep 300000 end job _exit 0 } end job");
    EXPECT_AT_LEAST(number(region(profile, "job"), "self_ns"), 590 * MS);
}

DEFINE_TEST(regions_nested_by_a_loop_are_no_skipped_ends)
{
    json_t *profile = record_run("-- ./puppet repeat 100 { begin r } repeat 100 { end r }");
    EXPECT_EQUAL(n_regions(profile), 100);
    expect_healthy(profile);
}

DEFINE_TEST(leaving_out_a_deep_recursion_cures_it)
{
    const char *command = "./puppet repeat 3 { recurse 2000 { in leaf { sleep 100000 } } }";
    json_t *profile = record_run("-- %s", command);
    expect_incomplete(profile, "depth", INT64_C(3) * 2 * (2000 - 1024), "--exclude");
    expect_visits(report("--flat out.cali"), "leaf", 3);

    profile = record_run("--exclude descend -- %s", command);
    expect_visits(profile, "leaf", 3);
    EXPECT_EQUAL(n_regions(profile), 1);
    expect_healthy(profile);
}

/* ---- Fibers ---- */

DEFINE_TEST(overlapping_visits_on_fibers)
{
    json_t *profile =
        record_run("%s -- ./puppet in serve { fibers 4 { repeat 5 { in request { sleep 5000 yield"
                   " in query { yield } } } } }",
                   (char *)*state);
    expect_visits(profile, "serve/request", 20);
    expect_visits(profile, "serve/request/query", 20);
    EXPECT_EQUAL(n_regions(profile), 3);
    expect_healthy(profile);
    /* Each waits for the sleeps of at least those that have not had their turn yet. */
    json_t *request = region(profile, "serve/request");
    EXPECT_AT_LEAST(20 * number(request, "mean_ns"), 5 * MS * (5 * (4 + 3 + 2 + 1) + 4 * 6));
    EXPECT_AT_MOST(number(request, "max_ns"), number(profile, "meta/duration_ns"));
    if (strstr(*state, "--trace"))
        EXPECT_EQUAL(query_number("count()", "event.end#region=request"), 20);
}

static gboolean stop_randomizing(void)
{
    return personality(ADDR_NO_RANDOMIZE) >= 0;
}

/* Their stacks then lie close below the main thread's, as they often do on aarch64. */
DEFINE_TEST(and_with_addresses_that_are_not_random)
{
    json_t *profile = collect(spawn_recorder(
        &(Launch){.prepare = stop_randomizing},
        "run -- ./puppet in serve { fibers 4 { repeat 5 { in request { yield } } } }"));
    expect_visits(profile, "serve/request", 20);
}

DEFINE_TEST(and_of_nested_attributes)
{
    json_t *profile = record_run("-- ./puppet attribute task string nested"
                                 " fibers 3 { repeat 5 { with task request { yield } } }");
    expect_visits(profile, "request", 15);
    EXPECT_EQUAL(n_regions(profile), 1);
    expect_healthy(profile);
}

DEFINE_TEST(wide_frames_are_no_fibers)
{
    json_t *profile = record_run("-- ./puppet recurse-widely 3");
    expect_visits(profile, "wide/wide/wide", 1);
    expect_healthy(profile);
}

/* ---- The cycle counter ---- */

/* `state` is the jump in ticks: about an hour forward, and back to before the recording. */
DEFINE_TEST(a_jump_of_the_counter_costs_no_count)
{
    json_t *profile =
        record_run("-- ./puppet in outer { jump-counter %s 50 } work 10", (char *)*state);
    expect_visits(profile, "outer/jumped/jumped", 50);
    expect_visits(profile, "outer", 1);
    expect_work(profile, "", 10);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), 0);
    expect_incomplete(profile, "clock", 2, "counter jumped");
    EXPECT(!json_is_integer(json_object_get(region(profile, "outer"), "max_ns")));
    EXPECT_AT_MOST(number(region(profile, "outer"), "inclusive_ns"),
                   number(profile, "meta/duration_ns"));
    EXPECT_AT_MOST(number(region(profile, "outer/jumped/jumped"), "max_ns"), 1 * MS);
}

/* Of a thread that does `work 100` after forbid-counter, where the kernel may not know of that. */
static void expect_counter_forbidden(json_t *profile, int other_work)
{
    int mode;
    if (prctl(PR_GET_TSC, &mode) != 0) {
        expect_only_work(profile, other_work + 100);
        return;
    }
    if (other_work)
        expect_work(profile, "", other_work);
    expect_incomplete(profile, "counter_forbidden", 100 * MARKS_PER_WORK, "PR_SET_TSC");
}

DEFINE_TEST(a_thread_without_the_counter_lives)
{
    json_t *profile = record_run("-- ./puppet threads 1 { forbid-counter work 100 } work 7");
    expect_counter_forbidden(profile, 7);
}

DEFINE_TEST(and_so_does_one_that_is_attached_to)
{
    json_t *profile = record_rest(start("./puppet work 1 forbid-counter pause work 100"), "");
    expect_counter_forbidden(profile, 0);
}

/* ---- Attributes that are nested and of process scope ---- */

DEFINE_TEST(timers_of_process_scope_are_regions)
{
    json_t *profile =
        record_run("-- ./puppet attribute timer string process,nested with timer outer"
                   " { repeat 3 { with timer inner { } } }");
    expect_visits(profile, "outer", 1);
    expect_visits(profile, "outer/inner", 3);
    expect_healthy(profile);
}

DEFINE_TEST(another_thread_may_end_one)
{
    json_t *profile = record_run("-- ./puppet attribute timer string process,nested set timer first"
                                 " threads 1 { sleep 20000 set timer second } sleep 500000 work 1");
    expect_visits(profile, "first", 1);
    expect_work(profile, "", 1);
    EXPECT_BETWEEN(number(region(profile, "first"), "max_ns"), 20 * MS,
                   number(profile, "meta/duration_ns") - 500 * MS);
    expect_healthy(profile);
}

/* Its thread has two to end, and never marks again. */
DEFINE_TEST(or_several_of_an_idle_thread)
{
    json_t *profile = record_run(
        "-- ./puppet attribute a string process,nested attribute b string process,nested"
        " thread { set a outer set b inner meet 2 hang } meet 2 sleep 20000 set b next end-value b"
        " sleep 20000 end-value a sleep 500000");
    expect_visits(profile, "outer", 1);
    expect_visits(profile, "outer/inner", 1);
    EXPECT_BETWEEN(number(region(profile, "outer/inner"), "max_ns"), 19 * MS,
                   number(region(profile, "outer"), "max_ns") - 19 * MS);
    EXPECT_AT_MOST(number(region(profile, "outer"), "inclusive_ns"),
                   number(profile, "meta/duration_ns") - 500 * MS);
    expect_healthy(profile);
}

/* ---- Programs that come too quickly ---- */

DEFINE_TEST(short_programs_are_recorded_or_counted)
{
    copy_file("puppet", "other");
    Child *target = start("./puppet pause repeat 20 { fork { exec ./other { work 1 } } }");
    json_t *profile = record_rest(target, "");
    EXPECT_EQUAL(number(profile, "health/marks") + loss(profile, "before_attach") +
                     MARKS_PER_WORK * loss(profile, "unseen_programs"),
                 20 * MARKS_PER_WORK);
    EXPECT_EQUAL(number(profile, "health/lost_marks") > 0,
                 visits(profile, "work") < 20 || loss(profile, "before_attach"));
}

/* The start-up window runs out, and threads come and go with nobody listening. */
DEFINE_TEST(threads_that_a_stopped_recorder_never_selected_are_counted)
{
    Child *target =
        start("./puppet pause fork { exec ./puppet { work %d repeat 5 { threads 2 { work 1 } } } }"
              " pause",
              past_the_window());
    Child *recorder = attach("-p %d", target->pid);
    kill(recorder->pid, SIGSTOP);
    advance(target);
    kill(recorder->pid, SIGCONT);
    json_t *profile = stop(recorder);
    EXPECT_AT_LEAST(loss(profile, "before_attach"), 10 * MARKS_PER_WORK);
    expect_accounted_for(profile, (past_the_window() + 10) * MARKS_PER_WORK);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BPF_CASE(last_marks_of_a_thread_are_fetched_later, "threads 1 { work 1 } _exit 0"),
        BPF_CASE(last_marks_of_a_thread_are_fetched_later,
                 "work 1 threads 1 { attribute a int none }"),
        BPF_CASE(last_marks_of_a_thread_are_fetched_later, "work 1"),
        BPF_CASE(last_marks_of_a_thread_are_fetched_later, "work 1 _exit 0"),
        BPF_ONLY(or_by_the_loader),
        BPF_CASE(last_marks_that_cannot_be_had_are_told_of, "_exit 0"),
        BPF_CASE(last_marks_that_cannot_be_had_are_told_of, "exec ./puppet { }"),
        BPF_ONLY(attaching_again_to_a_busy_program_loses_nothing),
        BPF_ONLY(and_direct_marks_cure_that),
        BPF_ONLY(a_mark_lost_to_no_known_cause_is_counted),
        BPF_ONLY(and_so_at_the_end_of_a_recording),
        TEST(fork_at_every_depth),
        CASE(code_copied_under_run, "puppet"),
        CASE(code_copied_under_run, "puppet-shared"),
        BPF_CASE(code_copied_around_an_attach, "pause copy-code"),
        BPF_CASE(code_copied_around_an_attach, "copy-code pause"),
        BPF_CASE(a_bystander_notices_nothing, "copy-code"),
        BPF_CASE(a_bystander_notices_nothing, "forbid-counter"),
        BPF_ONLY(a_file_loses_its_probes_before_it_is_overwritten),
        TEST(a_thread_without_the_counter_lives),
        BPF_ONLY(and_so_does_one_that_is_attached_to),
        CASE(skipped_ends_do_not_swallow_the_run, "end main"),
        CASE(skipped_ends_do_not_swallow_the_run, ""),
        TEST(visits_that_do_end_keep_their_time),
        CASE(nor_does_one_skipped_end, "1 1"),
        CASE(nor_does_one_skipped_end, "9 5"),
        TEST(nor_do_two_at_once),
        TEST(nor_two_at_once_a_single_time),
        CASE(nor_a_single_one_before_a_deeper_region, ""),
        CASE(nor_a_single_one_before_a_deeper_region, "fail-in-lex"),
        TEST(nor_one_that_no_outer_end_shows),
        TEST(an_exit_within_a_recursion_is_no_skipped_end),
        TEST(a_child_spends_its_time_before_its_first_mark),
        TEST(regions_nested_by_a_loop_are_no_skipped_ends),
        TEST(leaving_out_a_deep_recursion_cures_it),
        CASE(overlapping_visits_on_fibers, ""),
        CASE(overlapping_visits_on_fibers, "--trace"),
        TEST(and_with_addresses_that_are_not_random),
        TEST(and_of_nested_attributes),
        TEST(wide_frames_are_no_fibers),
        CASE(a_jump_of_the_counter_costs_no_count, "10000000000000"),
        CASE(a_jump_of_the_counter_costs_no_count, "-10000000000000"),
        TEST(timers_of_process_scope_are_regions),
        TEST(another_thread_may_end_one),
        TEST(or_several_of_an_idle_thread),
        BPF_ONLY(short_programs_are_recorded_or_counted),
        BPF_ONLY(threads_that_a_stopped_recorder_never_selected_are_counted),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
