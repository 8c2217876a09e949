/* Every command that reads a recording says what it lacks. */
#include "tests/unit/compare/made_up.h"
#include "tools/session/output/trace.h"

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

static void save_trace_with_loss(const char *name)
{
    g_autoptr(CbProfile) profile = load_profile("x.cali");
    g_autoptr(CbOutput) output = cb_output_open(name, (uid_t)-1, (gid_t)-1, NULL);
    g_autoptr(CbTrace) trace = cb_trace_open(output, NULL, NULL);
    assert_true(cb_output_publish(output, NULL));
    assert_true(cb_trace_finish(trace, profile, NULL));
}

static void losses_go_to_stderr_where_the_output_is_data(void **state G_GNUC_UNUSED)
{
    static const char *const commands[] = {
        "query $f",
        "query -t -q 'SELECT count() GROUP BY path' $f",
        "query -G <$f",
        "query $f 2>/dev/null | query -t",
        "report -f csv $f",
        "report -f json $f",
        "\"$0\" diff -f json $f $f",
        "\"$0\" diff -f html $f $f",
        "\"$0\" advise -f json $f",
        "\"$0\" advise $f | tr -s ' \\n' ' ' >&2",
        "\"$0\" export -f callgrind $f",
        "\"$0\" export -f dot $f",
        "\"$0\" export -f folded $f",
        "\"$0\" export -f html $f",
        "\"$0\" export -f pprof -o out $f",
        "\"$0\" export -f perfetto t.cali",
    };
    static const struct {
        uint64_t dropped;
        gboolean ended;
        const char *file, *remark;
    } cases[] = {
        {12, TRUE, "x.cali", "incomplete: 12 events were dropped"},
        {12, TRUE, "t.cali", "incomplete: 12 events were dropped"},
        {0, FALSE, "x.cali", "incomplete: it is a checkpoint"},
        {0, TRUE, "t.cali", NULL},
    };
    for (size_t c = 0; c < G_N_ELEMENTS(cases); c++) {
        save_with_loss(CB_LOSS_TRACE, cases[c].dropped, cases[c].ended, "x.cali");
        save_trace_with_loss("t.cali");
        for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
            g_autofree char *command = g_strdup_printf("f=%s; %s", cases[c].file, commands[i]);
            g_free(run(command, 0));
            g_autofree char *said = read_file("err");
            if (cases[c].remark)
                assert_contains(said, cases[c].remark);
            else
                assert_lacks(said, "incomplete");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_loss_of_data_makes_it_incomplete),
        SCRATCH_TEST(lost_marks_leave_a_comparison_without_a_verdict),
        SCRATCH_TEST(losses_go_to_stderr_where_the_output_is_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
