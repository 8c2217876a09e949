/* --trace. */
#include "tests/e2e/harness.h"

static int64_t records(const char *where)
{
    return query_number("count()", where);
}

DEFINE_TEST(seven_rows_of_a_thread_trace)
{
    record_run("--config thread-trace -- ./puppet example");
    json_t *rows = query("SELECT * WHERE time.inclusive.duration");
    EXPECT_EQUAL(json_array_size(rows), 7);
    assert_string_equal(string(json_array_get(rows, 0), "event.end#phase"), "initialization");
    for (int i = 0; i < 4; i++) {
        json_t *row = json_array_get(rows, 1 + i);
        EXPECT_EQUAL(number(row, "iteration#mainloop"), i);
        assert_string_equal(string(row, "path"), "step_example/mainloop");
        EXPECT_AT_LEAST(number(row, "time.inclusive.duration.ns"), emulated() ? 1 : 19 * MS / 10);
    }
    assert_string_equal(string(json_array_get(rows, 5), "event.end#loop"), "mainloop");
    assert_string_equal(string(json_array_get(rows, 6), "event.end#region"), "step_example");
}

DEFINE_TEST(every_mark_is_a_record)
{
    const int count = scaled(5000, 300);
    json_t *profile = record_run("--trace -- ./puppet threads 3 { work %d }", count);
    expect_only_work(profile, 3L * count);
    EXPECT_EQUAL(records("time.offset.ns"), MARKS_PER_WORK * 3 * count);
    EXPECT_EQUAL(records("event.begin#region=left, region=work"), 3L * count);
    EXPECT_EQUAL(query_number("sum(time.inclusive.duration.ns)", "event.end#region=work"),
                 number(region(profile, "work"), "inclusive_ns"));
}

DEFINE_TEST(records_have_their_context)
{
    /* With a group too, which makes the deepest calls that a verifier has to accept. */
    record_run(
        "--trace --group-by n -- ./puppet attribute n int - attribute mesh int process set mesh 8"
        " with solver cg { set n 1 visit a 2 set n 2 visit a 3 event n 77 } threads 1 { "
        "visit b 1 }");
    EXPECT_EQUAL(records("event.end#region=a, solver=cg, n=1, mesh=8"), 2);
    EXPECT_EQUAL(records("event.end#region=a, solver=cg, n=2"), 3);
    EXPECT_EQUAL(records("event.end#region=b, mesh=8, NOT solver"), 1);
    EXPECT_EQUAL(records("event.set#n"), 2);
    EXPECT_EQUAL(records("event.end#solver=cg"), 1);
    EXPECT_EQUAL(records("n=77, solver=cg"), 1);
}

DEFINE_TEST(late_trace_has_the_context_from_before)
{
    record_rest(start("./puppet with solver cg { in outer { pause visit a 2 } }"), "--trace");
    EXPECT_EQUAL(records("event.end#region=a, region=outer, solver=cg"), 2);
    EXPECT_EQUAL(records("event.begin#region=outer"), 0);
    EXPECT_EQUAL(records("event.end#region=outer, NOT time.inclusive.duration.ns"), 1);
}

DEFINE_TEST(last_marks_of_a_thread_that_runs_on)
{
    Child *target = start("./puppet pause visit a 10 pause");
    Child *recorder = attach("--trace -p %d", target->pid);
    advance(target);
    expect_visits(stop(recorder), "a", 10);
    EXPECT_EQUAL(records("event.end#region=a"), 10);
}

DEFINE_TEST(excluded_regions_are_not_traced)
{
    record_run("--trace --exclude work -- ./puppet work 10");
    EXPECT_EQUAL(records("time.offset.ns"), 40);
    EXPECT_EQUAL(records("region=work"), 0);
}

DEFINE_TEST(regions_that_a_recipe_filters_are_still_context)
{
    expect_only_work(record_run("--config 'event-trace(exclude_regions=work)' -- ./puppet work 10"),
                     10);
    EXPECT_EQUAL(records("time.offset.ns"), 40);
    EXPECT_EQUAL(records("region=work, thread.id"), 40);
}

DEFINE_TEST(services_of_a_programs_own_trace_are_named)
{
    expect_match(remarks(record_run("--config 'event-trace(trace.io)' -- ./puppet work 1")),
                 "trace lacks .*: io;");
}

DEFINE_TEST(drops_are_counted_and_the_totals_stay_exact)
{
    const int64_t count = 40000; /* twice what the buffer holds */
    Child *target =
        start("./puppet with solver cg { in outer { pause work %" PRId64 " set solver gmres pause"
              " sleep 1000 visit after 5 } }",
              count);
    Child *recorder = attach("--trace --trace-buffer 8 -p %d", target->pid);
    kill(recorder->pid, SIGSTOP);
    advance(target);
    kill(recorder->pid, SIGCONT);
    struct stat file;
    POLL_UNTIL(stat("out.cali", &file) == 0 && file.st_size > 4000000);
    resume(target);
    json_t *profile = collect(recorder);

    expect_work(profile, "outer/", count);
    EXPECT_AT_LEAST(loss(profile, "trace"), 1);
    EXPECT_EQUAL(records("time.offset.ns") + loss(profile, "trace"), MARKS_PER_WORK * count + 13);
    EXPECT_EQUAL(records("event.end#region=after, region=outer, solver=gmres"), 5);
}

DEFINE_TEST(killed_profiler_leaves_the_events)
{
    Child *target = start("./puppet pause visit a 100 sleep 1000 pause");
    Child *recorder = attach("--trace -p %d", target->pid);
    advance(target);
    await_checkpoint("a", 100);
    kill(recorder->pid, SIGKILL);
    finish(recorder);
    json_t *profile = report("out.cali");
    expect_visits(profile, "a", 100);
    EXPECT(json_is_false(member(profile, "health/complete")));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(seven_rows_of_a_thread_trace),
        BOTH_MODES(every_mark_is_a_record),
        BOTH_MODES(records_have_their_context),
        TEST(late_trace_has_the_context_from_before),
        BPF_ONLY(last_marks_of_a_thread_that_runs_on),
        TEST(excluded_regions_are_not_traced),
        TEST(regions_that_a_recipe_filters_are_still_context),
        TEST(services_of_a_programs_own_trace_are_named),
        BPF_ONLY(drops_are_counted_and_the_totals_stay_exact),
        BPF_ONLY(killed_profiler_leaves_the_events),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
