/* What `cali-bpf report` says above and below its tree. */
#include "tests/unit/views/examples.h"

static void add_image(CbProfile *profile, const char *program, int64_t pid)
{
    add_row(profile, add_thread(profile, program, pid, pid), "main", 1, MS);
}

static void test_an_exec_makes_no_new_process(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_image(profile, "sh", 10);
    add_image(profile, "env", 10);
    add_image(profile, "app", 10);
    add_row(profile, add_thread(profile, "app", 10, 11), "main", 1, MS);
    save_profile(profile, "a.cali");
    assert_shows("report a.cali", "a.cali\n2 threads\n");
    assert_shows("report a.cali a.cali", "\n2 processes, 4 threads\n");

    add_image(profile, "app", 20);
    add_image(profile, "app", 20); /* the pid was used again */
    save_profile(profile, "a.cali");
    assert_shows("report a.cali", "\n3 processes, 4 threads\n");
}

static void test_the_overhead_says_what_it_covers(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    add_image(profile, "app", 10);
    cb_profile_health(profile)->marks = 2;
    cb_profile_health(profile)->overhead_ns = 3 * MS;
    cb_profile_set_text(profile, "collector", "in-process");
    save_profile(profile, "a.cali");
    assert_shows("report a.cali", "3.00 ms, kept out of the regions' times. It covers 2 marks.\n");
    cb_profile_set_text(profile, "collector", "bpf");
    save_profile(profile, "a.cali");
    assert_shows("report a.cali",
                 "It covers 2 marks, and the hooks on switches, faults and ticks.");
}

static void test_async_durations_are_shown_once(void **state G_GNUC_UNUSED)
{
    const CbQuantity duration = {"event.duration.ns", CB_TYPE_UINT, 1, 130, 130, 130};
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 10, 10);
    const CbPath end = {.kind = CB_KIND_ATTRIBUTE, .attribute = "async.end", .name = "queued"};
    CbMetrics *row = cb_profile_row(profile, thread, cb_profile_path_like(profile, NULL, &end));
    *row = (CbMetrics){.count = 1, .threads = 1, .self_ns = 10};
    cb_metrics_add_quantity(row, &duration);
    save_profile(profile, "a.cali");
    assert_shows("report a.cali", "queued           1  130 ns");
    assert_hides("report a.cali", "event.duration.ns");

    /* The program's own attribute of that name. */
    cb_metrics_add_quantity(add_row(profile, thread, "main", 1, MS), &duration);
    save_profile(profile, "a.cali");
    assert_shows("report a.cali", "sum#event.duration.ns");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_an_exec_makes_no_new_process),
        SCRATCH_TEST(test_the_overhead_says_what_it_covers),
        SCRATCH_TEST(test_async_durations_are_shown_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
