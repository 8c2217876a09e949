#include "tests/unit/tools/support.h"

static void equal_paths_are_one(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = cb_profile_new();
    char name[] = "solve";
    const CbPath *path = cb_profile_path(profile, make_path(profile, "main"), CB_KIND_REGION, name);
    name[0] = 'x';
    assert_ptr_equal(path, make_path(profile, "main/solve"));
    assert_ptr_not_equal(path, cb_profile_path(profile, path->parent, CB_KIND_LOOP, "solve"));
    assert_int_equal(path->depth, 2);
}

static void the_slowest_iteration_survives_a_merge(void **state G_GNUC_UNUSED)
{
    const uint64_t durations[] = {0, 90, 20};
    CbMetrics sum = {0};
    for (int i = 0; i < 3; i++) {
        CbMetrics part = {.slowest_iteration = 10 + i};
        cb_stats_add(&part.iterations, durations[i]);
        cb_metrics_merge(&sum, &part);
        cb_metrics_clear(&part);
        assert_int_equal(sum.slowest_iteration, i == 0 ? 10 : 11);
    }
    cb_metrics_clear(&sum);
}

static void appending_copies_everything_and_keeps_threads_apart(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) all = cb_profile_new();
    const CbContents *contents = cb_profile_contents(all);
    for (int round = 0; round < 2; round++) {
        g_autoptr(CbProfile) part = new_profile();
        cb_profile_health(part)->complete = round == 0;
        CbThread *thread = add_thread(part, "app", 7, 7);
        thread->origin = make_path(part, "start");
        add_row(part, thread, "main/solve", 3, 100);
        for (int i = 0; i < 70; i++)
            cb_profile_add_mismatch(part, (char[]){(char)('0' + i), '\0'}, NULL, 1);
        cb_profile_add_note(part, "Once.");
        cb_profile_append(all, part);
        assert_int_equal(contents->health.complete, round == 0);
    }
    assert_int_equal(contents->threads->len, 2);
    assert_int_equal(contents->rows->len, 2);
    assert_ptr_equal(find_row(all, "main/solve")->thread->origin, make_path(all, "start"));
    assert_string_equal(find_row(all, "main/solve")->thread->process->program, "app");
    assert_int_equal(contents->health.mismatched_ends, 140);
    assert_int_equal(contents->mismatches->len, 64);
    assert_int_equal(((CbMismatch *)contents->mismatches->pdata[0])->count, 2);
    assert_int_equal(contents->notes->len, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_paths_are_one),
        cmocka_unit_test(the_slowest_iteration_survives_a_merge),
        cmocka_unit_test(appending_copies_everything_and_keeps_threads_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
