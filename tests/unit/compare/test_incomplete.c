/* Every command that reads a recording says what it lacks. */
#include "tests/unit/compare/made_up.h"

static void save_with_loss(CbLoss loss, uint64_t count, gboolean ended, const char *name)
{
    CbProfile *profile = new_profile();
    add_row(profile, add_thread(profile, "app", 1, 1), "main", 1, 1000);
    cb_profile_health(profile)->losses[loss] = count;
    cb_profile_health(profile)->complete = ended;
    save_and_free(profile, name);
}

static void assert_health(gboolean complete, gboolean checkpoint)
{
    static const char *const places[][2] = {
        {"report -f json x.cali", "health"},
        {"\"$0\" diff -f json x.cali x.cali", "new"},
        {"\"$0\" advise -f json x.cali", "recordings/0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        json_auto_t *root = run_for_json(places[i][0], 0);
        const json_t *health = json_at(root, places[i][1]);
        assert_ptr_equal(json_object_get(health, "complete"), json_boolean(complete));
        assert_ptr_equal(json_object_get(health, "checkpoint"), json_boolean(checkpoint));
    }
    g_autofree char *text = run("report x.cali", 0);
    assert_int_equal(strstr(text, "The recording is incomplete") == NULL, complete);
    assert_int_equal(strstr(text, "checkpoint") != NULL, checkpoint);
}

static void a_loss_of_data_makes_it_incomplete(void **state G_GNUC_UNUSED)
{
    static const CbLoss of_data[] = {CB_LOSS_PATHS, CB_LOSS_THREADS, CB_LOSS_UNSEEN_PROGRAMS,
                                     CB_LOSS_TRACE, CB_LOSS_SAMPLES, CB_LOSS_ATTRIBUTES};
    for (size_t i = 0; i < G_N_ELEMENTS(of_data); i++) {
        save_with_loss(of_data[i], 3, TRUE, "x.cali");
        assert_health(FALSE, FALSE);
    }
    save_with_loss(CB_LOSS_SAMPLE_CALLERS, 3, TRUE, "x.cali");
    assert_health(TRUE, FALSE);
    save_with_loss(CB_LOSS_PATHS, 0, FALSE, "x.cali");
    assert_health(FALSE, TRUE);
}

static void lost_marks_leave_a_comparison_without_a_verdict(void **state G_GNUC_UNUSED)
{
    save_and_free(SOLVER(100, 101, 102), "old.cali");
    CbProfile *lossy = SOLVER(100, 101, 102);
    cb_profile_health(lossy)->losses[CB_LOSS_PATHS] = 5;
    save_and_free(lossy, "new.cali");
    g_free(run("\"$0\" diff --fail-above 5 old.cali old.cali", 0));
    assert_says("\"$0\" diff --fail-above 5 old.cali new.cali", 2, "marks were lost");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_loss_of_data_makes_it_incomplete),
        SCRATCH_TEST(lost_marks_leave_a_comparison_without_a_verdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
