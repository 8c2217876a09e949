/* `cali-bpf export` as a command, and folded stacks. test_readers.c has the other formats. */
#include "tests/unit/views/examples.h"

#define FOLDED "$0 export -f folded "

static void test_folded_regions_samples_and_both(void **state G_GNUC_UNUSED)
{
    save_example("regions.cali", WITH_REGIONS);
    save_example("samples.cali", WITH_SAMPLES);
    save_example("both.cali", WITH_BOTH);
    const char *times = "main 100000000\nmain;io 300000000\nmain;solve 600000000\n";
    assert_prints(FOLDED "regions.cali", times);
    assert_prints(FOLDED "--event time both.cali", times);
    assert_prints(FOLDED "--event calls regions.cali regions.cali",
                  "main 2\nmain;io 4\nmain;solve 8\n");
    assert_prints(FOLDED "--event samples samples.cali | sort", "main 12\n"
                                                                "main;solve;solve;solve 9\n"
                                                                "main;solve;sweep 40\n"
                                                                "main;solve;sweep;dot 11\n"
                                                                "main;write;vfs_write_[k] 8\n"
                                                                "solve 20\n");
    assert_shows(FOLDED "both.cali", "main;solve;main;solve;sweep 400000000\n");
    assert_prints(FOLDED "--event off-cpu - <both.cali",
                  "main;io;main;write;schedule_[k] 220000000\n");
    assert_says(FOLDED "--event cpu regions.cali", 1,
                "no event 'cpu'; it has time, calls, page_faults");
}

static void test_folded_names(void **state G_GNUC_UNUSED)
{
    save_named("a.cali", "a;b\nstep 2");
    assert_prints(FOLDED, "a:b\\nstep_2;a:b\\nstep_2 7000000\n");
    save_named("a.cali", "");
    assert_prints(FOLDED "--event time", "\"\" 5000000\n");
}

static void test_programs_and_threads_are_roots(void **state G_GNUC_UNUSED)
{
    save_named("a.cali", "a");
    save_named("b.cali", "b");
    assert_prints(FOLDED "a.cali b.cali", "Program a;a;a 7000000\nProgram b;b;b 7000000\n");
    assert_prints(FOLDED "--by thread a.cali", "Thread 10 \"a\" of process 10 (a);a;a 7000000\n");
}

static void test_counters_and_losses(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    cb_profile_health(profile)->losses[CB_LOSS_PATHS] = 3;
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    CbCounters *counters = &add_row(profile, thread, "main", 1, MS)->counters;
    cb_counters_add(counters, "counter.cycles", 70);
    cb_counters_add(counters, "counter.estimated#cycles", 7);
    cb_counters_add(counters, CB_ATTRIBUTE(MAX_RSS), 4096);
    cb_counters_add(&cb_profile_row(profile, thread, NULL)->counters, "counter.cycles", 30);
    save_profile(profile, "a.cali");
    assert_prints(FOLDED "--event counter.cycles", "main 70\n(outside regions) 30\n");
    assert_says(FOLDED, 0, "3 marks were past the limit");
    assert_says(FOLDED, 0, "Partly estimates, since they shared the hardware: counter.cycles");
    assert_says(FOLDED "--event memory.rss.max.bytes", 1, "no event");
}

static void test_a_failure_loses_nothing(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_REGIONS);
    assert_prints(FOLDED "-o out; head -1 out", "main 100000000\n");
    assert_says(FOLDED "-o out --event cycles", 1, "no event");
    assert_says(FOLDED "-o out nowhere.cali", 1, "cannot read nowhere.cali");
    assert_prints("head -1 out", "main 100000000\n");
    assert_says("ln a.cali link; " FOLDED "-o link", 2, "also an input");
    assert_says(FOLDED "-o ../older.cali", 2, "a recording's name");
    assert_says(FOLDED ">/dev/full", 1, "cannot write");
    assert_says("$0 export -f pprof >/dev/full", 1, "No space left");

    g_autoptr(CbProfile) empty = new_profile();
    save_profile(empty, "empty.cali");
    assert_says("$0 export -f callgrind empty.cali", 1, "nothing to export");
}

static void test_wrong_usage(void **state G_GNUC_UNUSED)
{
    assert_says("$0 export", 2, "--format takes callgrind, folded, pprof, perfetto, dot");
    assert_says("$0 export -f svg", 2, "html, spot or cali, not 'svg'");
    assert_says("$0 export -f perfetto --by rank", 2, "takes no --by");
    assert_says(FOLDED "--min-percent 1", 2, "takes no --min-percent");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_folded_regions_samples_and_both), SCRATCH_TEST(test_folded_names),
        SCRATCH_TEST(test_programs_and_threads_are_roots),  SCRATCH_TEST(test_counters_and_losses),
        SCRATCH_TEST(test_a_failure_loses_nothing),         SCRATCH_TEST(test_wrong_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
