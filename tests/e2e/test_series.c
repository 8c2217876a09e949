/* Time series: the monitors, and loop-report and spot, which are made of their snapshots. */
#include "tests/e2e/harness.h"

#define MONITOR                                                                                    \
    "CALI_SERVICES_ENABLE=loop_monitor,timer,trace,recorder CALI_RECORDER_FILENAME=out.cali "
#define EVERY "CALI_LOOP_MONITOR_ITERATION_INTERVAL="
#define BLOCKS "Block +Iterations .*\n"

G_GNUC_PRINTF(1, 2) static Child *ran(const char *format, ...)
{
    Child *child = spawn(NULL, "env CALI_LOG_VERBOSITY=0 %s", FORMATTED(format));
    expect_exit(child, 0);
    return child;
}

static const char *printed(const Child *child)
{
    return child->out.text->str;
}

/* The records of out.cali, each as the values of the attributes with ":" between, and a space. */
static const char *listed(const char *attributes, const char *where)
{
    json_t *records = query_file("out.cali", text_of("SELECT * WHERE %s", where));
    char **names = keep(g_strsplit(attributes, ",", -1), (GDestroyNotify)g_strfreev);
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(records); i++) {
        for (char **name = names; *name; name++) {
            json_t *value = json_object_get(json_array_get(records, i), *name);
            if (json_is_number(value))
                g_string_append_printf(text, "%.0f", json_number_value(value));
            g_string_append(text, json_is_string(value) ? json_string_value(value) : "");
            g_string_append_c(text, name[1] ? ':' : ' ');
        }
    }
    return keep(g_string_free(text, FALSE), g_free);
}

/* ---- Records ---- */

DEFINE_TEST(snapshots_come_at_the_ends_and_the_interval)
{
    ran(MONITOR EVERY
        "3 ./puppet attribute solver string default set solver cg in main {"
        " iterate steps 10 5 7 { iterate inner 0 1 4 { } } iterate empty 0 1 0 { } }");
    assert_string_equal(
        listed("path,iteration#steps,loop.start_iteration,loop.iterations", "solver=cg"),
        "main:::0 main/steps:20:10:3 main/steps:35:25:3 main/steps::40:1 main:::0 main/empty:::0 ");
}

DEFINE_TEST(an_inner_loop_is_watched_at_each_entry)
{
    ran(MONITOR EVERY "2 CALI_LOOP_MONITOR_TARGET_LOOPS=none,inn ./puppet"
                      " iterate steps 0 1 2 { iterate inner 1 1 3 { } }");
    assert_string_equal(
        listed("iteration#steps,iteration#inner,loop.start_iteration,loop.iterations",
               "loop=inner"),
        "0:2:1:2 0::3:1 1:2:1:2 1::3:1 ");
}

DEFINE_TEST(snapshots_come_when_the_time_is_over)
{
    ran(MONITOR
        "CALI_LOOP_MONITOR_TIME_INTERVAL=0.001 ./puppet iterate steps 0 1 5 { sleep 1500 }");
    assert_string_equal(listed("loop.iterations", "loop"), "1 1 1 1 1 0 ");
    EXPECT_EQUAL(query_number("count()", "loop,time.duration.ns>1000000"), 5);
    EXPECT_EQUAL(json_array_size(query("SELECT count() WHERE loop")),
                 1); /* iterations are values */
}

DEFINE_TEST(each_thread_has_a_series)
{
    ran(MONITOR EVERY "4 ./puppet repeat 100 { threads 2 { iterate steps 0 1 6 { work 1 } } }");
    EXPECT_EQUAL(query_number("sum(loop.iterations)", "loop.start_iteration=0"), 800);
    EXPECT_EQUAL(query_number("sum(loop.iterations)", "loop.start_iteration=4"), 400);
}

DEFINE_TEST(skipped_ends_lose_no_iteration)
{
    ran(MONITOR EVERY "1 ./puppet careless-loop");
    assert_string_equal(listed("loop.start_iteration", "loop.iterations=1"), "0 1 2 3 4 5 ");
}

DEFINE_TEST(a_full_log_makes_the_series_coarser_and_says_so)
{
    const Child *child = ran("CALI_BPF_MAX_PATHS=1000 " MONITOR EVERY "1 ./puppet"
                             " iterate long 0 1 50000 { } repeat 3000 { iterate often 0 1 2 { } }");
    expect_match(child->err.text->str, "snapshots were merged with others");
    EXPECT_EQUAL(query_number("sum(loop.iterations)", "loop=long,loop.start_iteration"), 50000);
    EXPECT_EQUAL(query_number("sum(loop.iterations)", "loop=often"), 6000);
    EXPECT_AT_LEAST(query_number("count()", "loop=often,loop.start_iteration=1"), 3000 - 1025);
    EXPECT_BETWEEN(json_array_size(query("SELECT *")), 200, 1000);
}

DEFINE_TEST(timeseries_has_a_profile_of_each_interval)
{
    ran("CALI_SERVICES_ENABLE=loop_monitor,timeseries,memstat,trace,recorder " EVERY "2"
        " CALI_TIMESERIES_PROFILE_OPTIONS=io.bytes CALI_RECORDER_FILENAME=out.cali"
        " ./puppet iterate steps 0 1 3 { visit a 2 in b { copy 100 2 } }");
    assert_string_equal(
        listed("timeseries.snapshot,loop.start_iteration,path,sum#region.count,count",
               "loop,sum#time.duration.ns"),
        "1:0:steps:2:10 1:0:steps/a:4:4 1:0:steps/b:2:2 2:2:steps:2:6 2:2:steps/a:2:2 "
        "2:2:steps/b:1:1 ");
    assert_string_equal(listed("sum#io.bytes.read", "region=b"), "400 200 ");
    EXPECT_EQUAL(query_number("count()", "memstat.vmrss>0,timeseries.duration"), 3);
}

DEFINE_TEST(regions_that_were_long_are_measured)
{
    ran("CALI_SERVICES_ENABLE=region_monitor,timer,trace,recorder CALI_RECORDER_FILENAME=out.cali"
        " CALI_REGION_MONITOR_TIME_INTERVAL=0.005 ./puppet"
        " iterate steps 0 1 3 { in outer { in long { in part { } sleep 6000 } } }");
    assert_string_equal(listed("path,iteration#steps", "region=long,time.duration.ns>5999999"),
                        "steps/outer/long:1 steps/outer/long:2 ");
}

/* ---- Recipes ---- */

DEFINE_TEST(loop_report_has_blocks)
{
    const char *text = printed(ran("CALI_CONFIG='loop-report(iteration_interval=15)' ./puppet"
                                   " iterate 'a \"b\\' 0 1 40 { iterate inner 0 1 2 { } }"));
    expect_match(text, "\\A\nLoop summary:\n-+\n\nLoop +Iterations Time \\(s\\) .*\n"
                       "a \"b\\\\ +40( +[0-9.]*[1-9][0-9.]*){4} *\n");
    expect_match(text, "^Iteration summary \\(a \"b\\\\\\):\n-+\n\n" BLOCKS
                       " +0 +15 .*\n +15 +15 .*\n +30 +10 .*\n\\z");
    expect_match(printed(ran("CALI_CONFIG='loop-report(iteration_interval=2,summary=false,"
                             "timeseries.maxrows=3)' ./puppet iterate steps 0 1 31 { }")),
                 "\\A\nIteration summary.*\n-+\n\n" BLOCKS
                 " +0 +10 .*\n +10 +10 .*\n +20 +10 .*\n +30 +1 .*\n\\z");
}

DEFINE_TEST(recipes_have_their_own_intervals)
{
    const char *text = printed(
        ran("CALI_CONFIG='loop-report(iteration_interval=4),spot(output=out.cali,timeseries,"
            "timeseries.iteration_interval=3,timeseries.metrics=\"region.count,io.bytes\")'"
            " ./puppet copy 7 1 iterate steps 0 1 7 { visit a 2 copy 100 2 }"));
    expect_match(text, BLOCKS " +0 +4 .*\n +4 +3 .*\n\\z");
    assert_string_equal(
        listed("path,block,max#sum#loop.iterations,sum#sum#rc.count,sum#sum#ibr.bytes",
               "spot.channel=timeseries"),
        "steps:0:3:9:600 steps:3:3:9:600 steps:6:1:4:200 ");
    const char *globals = output_of("cali-bpf query -G -e out.cali");
    expect_match(globals, "spot.channels=regionprofile,timeseries");
    expect_match(globals, "spot.timeseries.metrics=max#sum#loop.iterations,");
    expect_visits(report("out.cali"), "steps/a", 14);
}

DEFINE_TEST(values_have_their_range_in_each_interval)
{
    ran(MONITOR "CALI_SERVICES_ENABLE=loop_monitor,io,trace,recorder " EVERY
                "1 ./puppet attribute size int summed"
                " loop steps 3 1 { event size 5 event size 9 }");
    assert_string_equal(
        listed("loop.start_iteration,min#size,max#size,sum#size", "loop.iterations=1"),
        "0::: 1:5:9:14 2::: ");
}

DEFINE_TEST(a_manager_may_start_and_flush_within_the_loop)
{
    const char *text =
        printed(ran("./puppet manager 0 add 'loop-report(iteration_interval=1,timeseries=false)'"
                    " iterate steps 0 1 4 { manager 0 start manager 0 flush } manager 0 flush"));
    expect_match(text, "(?s)^steps +1 .*^steps +2 .*^steps +3 [^\n]*\n\\z");
}

DEFINE_TEST(a_killed_program_leaves_its_series)
{
    expect_exit(spawn(NULL, "env CALI_CONFIG='loop-report(iteration_interval=2,output=r.txt)'"
                            " ./puppet loop steps 9 5 { raise 9 }"),
                128 + SIGKILL);
    POLL_UNTIL(access("r.txt", F_OK) == 0);
    expect_match(read_file("r.txt", NULL), BLOCKS " +0 +2 .*\n +2 +2 .*\n\\z");
}

DEFINE_TEST(loop_stats_are_of_each_entry)
{
    ran("CALI_CONFIG='spot(loop.stats,output=out.cali)' ./puppet iterate steps 0 1 3 { sleep 1000 }"
        " iterate steps 0 1 5 { iterate inner 0 1 2 { } }");
    assert_string_equal(listed("path,max#max#max#iter.count", "loop"), "steps:5 steps/inner:2 ");
    assert_string_equal(listed("path", "max#max#ls.max>0.001,min#min#ls.min<0.001,not loop=inner"),
                        "steps ");
}

DEFINE_TEST(wrong_options_are_named)
{
    const char *const cases[][2] = {
        {"spot(timeseries.maxrows=3)",
         "timeseries.maxrows is set but the timeseries option is not"},
        {"spot(timeseries,timeseries.metrics=nonsense)", "Unknown option: nonsense"},
        {"loop-report(iteration_interval=-1)", "cannot be negative"},
        {"loop-report(summary=false,timeseries=false)", "nothing to show"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_match(ran("CALI_CONFIG='%s' ./puppet work 1", cases[i][0])->err.text->str,
                     cases[i][1]);
}

/* ---- The command ---- */

DEFINE_TEST(the_command_says_when_it_has_only_spans)
{
    const char *run = CALI_BPF_COMMAND " run --collector in-process";
    const Child *exact = ran("%s --config 'loop-report(iteration_interval=75)' -o out.cali --"
                             " ./puppet iterate steps 0 1 130 { }",
                             run);
    expect_match(printed(exact), BLOCKS " +0 +75 .*\n +75 +55 ");
    EXPECT(!matches(exact->err.text->str, "spans"));
    EXPECT_EQUAL(query_number("sum(snapshot.duration.ns)", "loop"),
                 number(region(report("out.cali"), "steps"), "inclusive_ns"));

    MUST(unlink("out.cali") == 0);
    ran("%s -o plain.cali -- ./puppet iterate steps 0 1 130 { }"
        " repeat 3 { iterate again 0 1 33 { } }",
        run);
    const Child *export =
        ran(CALI_BPF_COMMAND
            " export --format spot --options 'timeseries,timeseries.iteration_interval=75' "
            "-o out.cali plain.cali");
    assert_string_equal(listed("block,max#sum#loop.iterations", "spot.channel=timeseries"),
                        "0:76 76:54 ");
    expect_match(export->err.text->str, "64 spans");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(snapshots_come_at_the_ends_and_the_interval),
        TEST(an_inner_loop_is_watched_at_each_entry),
        TEST(snapshots_come_when_the_time_is_over),
        TEST(each_thread_has_a_series),
        TEST(skipped_ends_lose_no_iteration),
        TEST(a_full_log_makes_the_series_coarser_and_says_so),
        TEST(timeseries_has_a_profile_of_each_interval),
        TEST(regions_that_were_long_are_measured),
        TEST(loop_report_has_blocks),
        TEST(recipes_have_their_own_intervals),
        TEST(values_have_their_range_in_each_interval),
        TEST(a_manager_may_start_and_flush_within_the_loop),
        TEST(a_killed_program_leaves_its_series),
        TEST(loop_stats_are_of_each_entry),
        TEST(wrong_options_are_named),
        TEST(the_command_says_when_it_has_only_spans),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
