/* Every visit is counted once, under its true path, however the marks reach the kernel. */
#include "tests/e2e/harness.h"

DEFINE_TEST(nested_regions_under_run)
{
    const int count = scaled(50000, 2000);
    json_t *profile = record_run("-- ./puppet in outer { work %d } work 7", count);
    expect_visits(profile, "outer", 1);
    expect_work(profile, "outer/", count);
    expect_work(profile, "", 7);
    EXPECT_EQUAL(n_regions(profile), 7);
    EXPECT_EQUAL(number(profile, "health/marks"), (count + 7) * MARKS_PER_WORK + 2);
    expect_healthy(profile);
}

DEFINE_TEST(nested_regions_under_attach)
{
    const int count = scaled(50000, 2000);
    expect_only_work(record_rest(start("./puppet pause work %d", count), ""), count);
}

/* Past the point where a program that `run` started stops offering its marks unasked. */
DEFINE_TEST(long_run)
{
    const int count = scaled(2000000, 250000);
    expect_only_work(record_run("-- ./puppet work %d", count), count);
}

DEFINE_TEST(recursion)
{
    json_t *profile = record_run("-- ./puppet repeat 10 { recurse 3 { } } recurse 256 { work 5 }");
    const char *path = "";
    for (int depth = 1; depth <= 256; depth++) {
        expect_visits(profile, text_of("%sdescend", path), depth <= 3 ? 11 : 1);
        path = text_of("%sdescend/", path);
    }
    expect_work(profile, path, 5);
    expect_healthy(profile);
}

DEFINE_TEST(run_time_names)
{
    json_t *profile = record_rest(
        start("./puppet pause repeat 20 { each-name 100 { } } work 3 visit work 4"), "");
    for (int i = 0; i < 100; i++)
        expect_visits(profile, text_of("n%d", i), 20);
    expect_visits(profile, "work", 7);
    EXPECT_EQUAL(n_regions(profile), 103);
    expect_healthy(profile);
}

DEFINE_TEST(threads)
{
    const int count = scaled(10000, 500);
    json_t *profile = record_rest(start("./puppet pause threads 8 { meet 8 work %d }", count), "");
    expect_only_work(profile, INT64_C(8) * count);
    EXPECT_EQUAL(number(region(profile, "work"), "threads"), 8);
}

DEFINE_TEST(threads_keep_their_identity)
{
    Child *target = start("./puppet pause work 1 threads 1 { name-thread one tell-tid one work 10 }"
                          " threads 1 { name-thread two tell-tid two work 20 }");
    record_rest(target, "");
    json_t *profile = report("--by thread out.cali");
    json_t *two = rows_with(profile, "tid", told(target, "two"));
    expect_only_work(rows_with(profile, "tid", target->pid), 1);
    expect_only_work(rows_with(profile, "tid", told(target, "one")), 10);
    expect_only_work(two, 20);
    expect_match(string(region(two, "work"), "thread_name"), "^two$");
    EXPECT_EQUAL(number(region(two, "work"), "pid"), target->pid);
}

DEFINE_TEST(workers_are_roots_unless_nested)
{
    json_t *profile = record_run("-- ./puppet in parallel { threads 4 { work 10 } }");
    expect_work(profile, "", 40);
    EXPECT_EQUAL(number(region(profile, "work"), "threads"), 4);

    profile = report("--nest-threads out.cali");
    expect_visits(profile, "parallel", 1);
    expect_work(profile, "parallel/", 40);
    EXPECT_EQUAL(n_regions(profile), 4);
}

DEFINE_TEST(loop_and_its_slowest_iteration)
{
    Child *target = start("./puppet pause loop steps 200 137 { sleep 100000 }");
    json_t *profile = record_rest(target, "");
    json_t *loop = region(profile, "steps");
    expect_match(string(loop, "kind"), "^loop$");
    EXPECT_EQUAL(number(loop, "count"), 1);
    EXPECT_EQUAL(number(loop, "iterations/count"), 200);
    EXPECT_AT_LEAST(number(loop, "iterations/max_ns"), emulated() ? 0 : 90 * MS);
    EXPECT_AT_MOST(number(loop, "iterations/sum_ns"), number(loop, "inclusive_ns"));
    if (told(target, "surely-slowest"))
        EXPECT_EQUAL(number(loop, "iterations/slowest"), 137);
    expect_work(profile, "steps/", 200);
    EXPECT_EQUAL(n_regions(profile), 4);
    expect_healthy(profile);
}

DEFINE_TEST(nested_loops)
{
    json_t *profile = record_run("-- ./puppet repeat 3 { loop rows 4 0 { loop columns 5 0 { } } }");
    expect_visits(profile, "rows", 3);
    expect_visits(profile, "rows/columns", 3);
    EXPECT_EQUAL(number(region(profile, "rows"), "iterations/count"), 12);
    EXPECT_EQUAL(number(region(profile, "rows/columns"), "iterations/count"), 15);
    expect_work(profile, "rows/columns/", 15);
    expect_healthy(profile);
}

DEFINE_TEST(kinds_of_region)
{
    json_t *profile = record_run("-- ./puppet every-kind");
    expect_visits(profile, "phase", 2);
    expect_visits(profile, "phase/exchange", 2);
    expect_visits(profile, "phase/exchange/statement", 1);
    expect_match(string(region(profile, "phase"), "kind"), "^phase$");
    expect_match(string(region(profile, "phase/exchange"), "kind"), "^comm.region$");
    EXPECT_EQUAL(n_regions(profile), 3);
    expect_healthy(profile);
}

DEFINE_TEST(cxx_scopes_and_exceptions)
{
    bring("scopes");
    json_t *profile = record_run("-- ./scopes");
    EXPECT_EQUAL(number(region(profile, "loop"), "iterations/count"), 100);
    expect_visits(profile, "loop/thrower", 100);
    expect_visits(profile, "loop/thrower/first/second", 100);
    expect_visits(profile, "loop/caught", 50);
    expect_visits(profile, "abandoned", 1);
    EXPECT_EQUAL(number(region(profile, "abandoned"), "iterations/count"), 5);
    expect_visits(profile, "caught", 1);
    expect_visits(profile, "overloaded", 2);
    expect_visits(profile, "generic", 2);
    expect_visits(profile, "thread_local destructor", 1);
    expect_visits(profile, "global destructor", 1);
    expect_healthy(profile);
}

DEFINE_TEST(before_and_after_main)
{
    bring("outside-main");
    json_t *profile = record_run("-- ./outside-main");
    static const char *const paths[] = {"earliest",  "constructor", "life",
                                        "life/main", "life/atexit", "destructor"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        expect_visits(profile, paths[i], 1);
    EXPECT_EQUAL(n_regions(profile), G_N_ELEMENTS(paths));
    expect_healthy(profile);
}

DEFINE_TEST(thread_destructors)
{
    /* For the second four, the first mark of all is in the destructor. */
    expect_only_work(record_run("-- ./puppet threads 4 { work 1 at-thread-exit { work 10 } }"
                                " threads 4 { at-thread-exit { work 100 } }"),
                     444);
}

DEFINE_TEST(signal_handlers)
{
    json_t *profile = record_run("-- ./puppet handle %1$d raise %1$d in outer { repeat 5 {"
                                 " raise %1$d } } threads 1 { raise %1$d }",
                                 SIGUSR1);
    expect_visits(profile, "handler/in handler", 2);
    expect_visits(profile, "outer/handler/in handler", 5);
    expect_healthy(profile);
}

DEFINE_TEST(storm_of_signals)
{
    const int signals = scaled(20000, 500);
    Child *target = start("./puppet pause storm %d", signals);
    json_t *profile = record_rest(target, "");
    expect_work(profile, "", told(target, "laps"));
    expect_healthy(profile);

    profile = report("--flat out.cali");
    expect_visits(profile, "handler", signals);
    expect_visits(profile, "in handler", signals);
    EXPECT_EQUAL(n_regions(profile), 5);
}

DEFINE_TEST(errno_is_left_alone)
{
    expect_healthy(record_run("-- ./puppet check-errno 3000 threads 2 { check-errno 10 }"));
}

static void expect_mismatch(json_t *profile, int64_t count, const char *remark)
{
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), count);
    EXPECT_EQUAL(json_array_size(member(profile, "health/mismatches")), 1);
    EXPECT_EQUAL(number(profile, "health/mismatches/0/count"), count);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), 0);
    expect_match(output_of("cali-bpf report out.cali"), remark);
    expect_work(profile, "", 10);
}

DEFINE_TEST(end_with_nothing_open)
{
    json_t *profile = record_run("-- ./puppet repeat 3 { end stray } work 10");
    expect_mismatch(profile, 3, "\"stray\"");
    EXPECT_EQUAL(n_regions(profile), 3);
}

DEFINE_TEST(end_that_skips_another)
{
    json_t *profile = record_run("-- ./puppet repeat 4 { begin a begin b end a } work 10");
    expect_mismatch(profile, 4, "\"a\".*\"b\"");
    expect_visits(profile, "a", 4);
    expect_visits(profile, "a/b", 4);
    EXPECT_EQUAL(n_regions(profile), 5);
}

DEFINE_TEST(end_of_what_is_not_open)
{
    json_t *profile = record_run("-- ./puppet in a { end typo work 2 } work 10");
    expect_mismatch(profile, 1, "\"typo\".*\"a\"");
    expect_visits(profile, "a", 1);
    expect_work(profile, "a/", 2);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        BOTH_MODES(nested_regions_under_run),
        BOTH_MODES(nested_regions_under_attach),
        TEST(long_run),
        BOTH_MODES(recursion),
        BOTH_MODES(run_time_names),
        BOTH_MODES(threads),
        TEST(threads_keep_their_identity),
        BPF_ONLY(workers_are_roots_unless_nested),
        BOTH_MODES(loop_and_its_slowest_iteration),
        TEST(nested_loops),
        TEST(kinds_of_region),
        BOTH_MODES(cxx_scopes_and_exceptions),
        BOTH_MODES(before_and_after_main),
        TEST(thread_destructors),
        TEST(signal_handlers),
        BOTH_MODES(storm_of_signals),
        TEST(errno_is_left_alone),
        TEST(end_with_nothing_open),
        BOTH_MODES(end_that_skips_another),
        TEST(end_of_what_is_not_open),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
