/* Up to a limit nothing is lost. Past it, the loss is counted and its cure is named. */
#include "tests/e2e/harness.h"

static int64_t count_of_all(json_t *profile, const char *kind)
{
    int64_t count = 0;
    size_t i;
    json_t *row;
    json_array_foreach(member(profile, "regions"), i, row)
    {
        count += strcmp(string(row, "kind"), kind) == 0 ? number(row, "count") : 0;
    }
    return count;
}

static void expect_only_loss(json_t *profile, const char *cause, const char *cure)
{
    EXPECT_AT_LEAST(loss(profile, cause), 1);
    EXPECT_EQUAL(number(profile, "health/lost_marks"), loss(profile, cause));
    EXPECT_EQUAL(number(profile, "health/mismatched_ends"), 0);
    expect_match(remarks(profile), cure);
}

static void expect_overflow_has_the_time(json_t *profile)
{
    json_t *row = row_of_kind(profile, "overflow");
    expect_match(name_of(row), "\\w");
    EXPECT_AT_LEAST(number(row, "self_ns"), emulated() ? 1 : 45 * MS);
}

DEFINE_TEST(a_hundred_thousand_paths)
{
    const int count = scaled(100000, 3000);
    json_t *profile = record_run("-- ./puppet each-name %d { }", count);
    EXPECT_EQUAL(n_regions(profile), count);
    EXPECT_EQUAL(count_of_all(profile, "region"), count);
    EXPECT_EQUAL(loss(profile, "histogram"), 0);
    expect_healthy(profile);
}

DEFINE_TEST(thousands_of_live_threads)
{
    const int count = scaled(4096, 100);
    expect_only_work(record_run("-- ./puppet threads %1$d { work 1 meet %1$d work 1 }", count),
                     INT64_C(2) * count);
}

DEFINE_TEST(too_deep)
{
    record_run("-- ./puppet recurse 1100 { sleep 50000 } work 10");
    json_t *profile = report("--flat out.cali");
    expect_visits(profile, "descend", 1024);
    expect_visits(profile, "work", 10);
    expect_only_loss(profile, "depth", "deeper than");
    EXPECT_BETWEEN(loss(profile, "depth"), INT64_C(2) * 75, INT64_C(2) * 76);
    expect_overflow_has_the_time(profile);
    expect_work(report("--depth 2 out.cali"), "", 10);
}

DEFINE_TEST(too_many_names)
{
    set_variable("CALI_BPF_MAX_NAMES", "100");
    json_t *profile = record_run("-- ./puppet each-name 150 { } in extra { sleep 50000 } work 10");
    expect_visits(profile, "n99", 1);
    expect_work(profile, "", 10);
    EXPECT_EQUAL(count_of_all(profile, "overflow"), 51);
    expect_only_loss(profile, "names", "CALI_BPF_MAX_NAMES");
    EXPECT_EQUAL(loss(profile, "names"), INT64_C(2) * 51);
    expect_overflow_has_the_time(profile);
}

DEFINE_TEST(too_many_paths)
{
    json_t *profile =
        record_run("--max-paths 1000 --max-threads 8 -- ./puppet work 1 each-name 10000 { }"
                   " in extra { sleep 50000 } work 9");
    expect_work(profile, "", 10);
    expect_only_loss(profile, "paths", "--max-paths");
    EXPECT_AT_LEAST(n_regions(profile), 1000);
    EXPECT_EQUAL(count_of_all(profile, "region") + count_of_all(profile, "overflow"), 10031);
    EXPECT_EQUAL(loss(profile, "paths"), 2 * count_of_all(profile, "overflow"));
    expect_overflow_has_the_time(profile);
}

DEFINE_TEST(too_many_threads)
{
    json_t *profile = record_run("--max-threads 8 -- ./puppet threads 200 { work 10 meet 200 }");
    expect_match(remarks(profile), "--max-threads");
    EXPECT_BETWEEN(visits(profile, "work"), 80, 1990);
    EXPECT_EQUAL(visits(profile, "work") / 10 + loss(profile, "threads"), 200);
    EXPECT_BETWEEN(number(profile, "health/lost_marks"), 1,
                   2000 * MARKS_PER_WORK - number(profile, "health/marks"));
}

DEFINE_TEST(endless_names_do_not_crowd_out_others)
{
    Child *greedy = start("./puppet pause each-name %d { work 1 } pause", scaled(50000, 3000));
    Child *modest = start("./puppet pause each-name 10 { work 10 }");
    Child *recorder = attach("--max-paths 2000 --max-threads 8 -p %d,%d", greedy->pid, modest->pid);
    advance(greedy);
    resume(modest);
    expect_exit(modest, 0);
    expect_only_loss(stop(recorder), "paths", "--max-paths");

    json_t *rows = rows_with(report("--by process out.cali"), "pid", modest->pid);
    for (int i = 0; i < 10; i++)
        expect_work(rows, text_of("n%d/", i), 10);
    EXPECT_EQUAL(n_regions(rows), 40);
    member(region(rows, "n9/work"), "p50_ns");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hundred_thousand_paths),
        TEST(thousands_of_live_threads),
        TEST(too_deep),
        TEST(too_many_names),
        BOTH_MODES(too_many_paths),
        TEST(too_many_threads),
        TEST(endless_names_do_not_crowd_out_others),
    };
    return RUN_TESTS(tests, NEEDS_PRIVILEGE);
}
