/* What the other commands make of a file of several runs. */
#include "tests/unit/compare/made_up.h"

static void a_report_is_of_the_median_run(void **state G_GNUC_UNUSED)
{
    save_and_free(SOLVER(900, 5000, 1100, 700, 1300), "b.cali");
    json_auto_t *report = run_for_json("report -f json b.cali", 0);
    assert_close(number_at(report, "meta/run"), 3);
    assert_close(number_at(report, "meta/duration_ns"), 4100000);
    assert_close(number_at(report, "health/marks"), 10);
    assert_close(number_at(report, "totals/processes"), 1);
    assert_close(number_at(report, "regions/1/count"), 4);
    assert_close(number_at(report, "regions/1/inclusive_ns"), 1100000);
    assert_contains(text_at(report, "health/notes/0"), "run 3 of a benchmark of 5");
}

static void a_query_sees_every_run(void **state G_GNUC_UNUSED)
{
    save_and_free(SOLVER(900, 1100), "b.cali");
    assert_text(run("query -q 'SELECT sum(time.duration.ns) AS t, bench.run GROUP BY bench.run "
                    "ORDER BY bench.run FORMAT expand' b.cali; cat err",
                    0),
                "t=1900000,bench.run=1\nt=2100000,bench.run=2\n");
    assert_says("query -q 'SELECT sum(time.duration.ns) GROUP BY path' b.cali", 0,
                "all the runs of a benchmark");
}

static void only_whole_runs_count(void **state G_GNUC_UNUSED)
{
    save_and_free(SOLVER(900, 1100, 8000), "b.cali");
    json_auto_t *diff = run_for_json(
        "n=$(grep -n 'rec=ctx.*8000000' b.cali | tail -1 | cut -d: -f1); head -$n b.cali >c.cali; "
        "\"$0\" diff -f json b.cali c.cali",
        0);
    assert_close(number_at(diff, "new/runs"), 2);
    assert_close(number_at(diff, "new/complete"), 0);
    assert_close(number_at(diff, "regions/1/inclusive_ns/new"), 1000000);
    assert_says("sed /rec=ctx/q b.cali | report -", 1, "cut short within its first run");
    assert_says("cat b.cali b.cali | report -", 1, "joined with another recording");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_report_is_of_the_median_run),
        SCRATCH_TEST(a_query_sees_every_run),
        SCRATCH_TEST(only_whole_runs_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
