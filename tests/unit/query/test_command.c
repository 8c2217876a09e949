/* The options, inputs and messages of `cali-bpf query`. */
#include "tests/unit/query/sample.h"

static void options_stand_for_clauses(void **state G_GNUC_UNUSED)
{
    assert_text(run("query -e -s loop,-kind=cg,i\\<5 --print-attributes t s.cali", 0), "t=20\n"
                                                                                       "t=41\n");
    assert_text(run("query -e -s kind=lu --print-attributes=-path,-i s.cali", 0), "kind=lu,t=41\n");
    assert_text(run("query -e --aggregate 'count,sum(t)' --aggregate-key none s.cali", 0),
                "count=6,sum#t=202\n");
    assert_text(run("query -s loop --aggregate count --aggregate-key path -S count -T s.cali", 0),
                "Path      count\n"
                "main\n"
                "  step        1\n"
                "    solve     2\n");
    assert_text(run("query -s i -S i -f '%t%' --title T s.cali", 0), "T\n"
                                                                     "100\n"
                                                                     "20\n"
                                                                     "30\n"
                                                                     "41\n");
    assert_text(run("query -s kind -T --path-attributes kind --print-attributes t s.cali", 0),
                "Path    t\n"
                "cg     30\n"
                "lu     41\n");
    assert_says("query -t -j s.cali", 2, "only one of --json and --table");
    assert_says("query -s =1 s.cali", 2, "lacks an attribute");
    assert_says("query -s \"kind='cg'\" s.cali", 2, "without quotes");
    assert_says("query -s 'kind=\"cg\",t>1' s.cali", 2, "without quotes");
    assert_says("query --aggregate summ\\(t\\) s.cali", 2, "--aggregate, column 1: 'summ'");
}

static void globals_and_attributes(void **state G_GNUC_UNUSED)
{
    assert_text(run("sed s/demo/other/ s.cali >b.cali; query -G -j s.cali b.cali s.cali", 0),
                "[\n"
                "{\"case\":\"other/demo\"}\n"
                "]\n");
    assert_text(run("query --list-attributes -s cali.attribute.prop=1 -f '%cali.attribute.name% "
                    "%cali.attribute.type%' s.cali",
                    0),
                "i int\n"
                "t uint\n"
                "w double\n");
}

static void it_answers_to_cali_query(void **state G_GNUC_UNUSED)
{
    assert_text(run("\"${0%/*}/cali-query\" -e -s t=1 <s.cali", 0), "t=1\n");
    assert_text(run("cat s.cali | \"${0%/*}/cali-query\" | query -e -s t=1", 0), "t=1\n");
}

static void inputs(void **state G_GNUC_UNUSED)
{
    assert_text(run("gzip -k s.cali; cat s.cali | query -e --aggregate count --aggregate-key none "
                    "s.cali.gz - s.cali",
                    0),
                "count=18\n");
    assert_says("rm s.cali.gz; query -e </dev/null", 0, "reading s.cali, the newest");
    assert_text(run("head -c -30 s.cali | query -e --aggregate count --aggregate-key none", 0),
                "count=5\n");
    assert_says("head -c -30 s.cali | query -e", 0, "standard input is truncated");
    assert_says("sed 24s/=20=/=2x=/ s.cali >b.cali; query -j b.cali", 1,
                "b.cali:24: '2x' is no uint");
    assert_text(run("sed 's/$/ \\r/' s.cali | query -e -s t=1", 0), "t=1\n");
    assert_says("query -e none.cali", 1, "cannot read none.cali");
}

static void query_files(void **state G_GNUC_UNUSED)
{
    write_file("q", "\xef\xbb\xbfSELECT t\r\n\r\n WHERE kind=lu\r\nFORMAT expand");
    assert_text(run("query -Q q s.cali", 0), "t=41\n");
    assert_says("printf 'S\\0E\\0' >q; query -Q q s.cali", 1, "save the query as UTF-8");
    assert_says("echo >q; query -Q q s.cali", 1, "q holds no query");
    write_file("q", "SELECT t\n"
                    "WHERE =1\n");
    assert_says("query -Q q s.cali", 2,
                "q, line 2, column 7: expected an attribute, not '='\n"
                "cali-bpf:   WHERE =1\n"
                "cali-bpf:         ^\n");
}

static void warnings(void **state G_GNUC_UNUSED)
{
    assert_says("query -e -q 'SELECT regoin' s.cali", 0,
                "no attribute 'regoin'; did you mean 'region'?");
    assert_says("query -e -q 'SELECT sum(kind)' s.cali", 0, "sum() needs a number");
    assert_says("query -e -q 'WHERE t>many' s.cali", 0, "cannot be compared with 'many'");
    assert_says("query -e -q 'GROUP BY kind' s.cali", 0, "only with an aggregation");
    assert_text(run("query -o o -q 'LET a=first(none,t) SELECT sum(a) AS s GROUP BY path ORDER BY "
                    "s' s.cali 2>&1",
                    0),
                "");
}

static void output_files(void **state G_GNUC_UNUSED)
{
    assert_text(run("query -e -s t=1 -o out s.cali; cat out", 0), "t=1\n");
    assert_says("query -o ./s.cali s.cali", 2, "is also an input");
    assert_says("query -t -o first.cali s.cali", 2, "first.cali is a recording's name");
    assert_text(run("query -q 'FORMAT cali' -o copy.cali s.cali; query -e -s t=1 copy.cali", 0),
                "t=1\n");
    assert_says("query -o out none.cali", 1, "cannot read none.cali");
    assert_says("echo junk | query -o out s.cali -", 1, "is not a profile");
    assert_text(run("cat out; query -e -s t=1 s.cali", 0), "t=1\n"
                                                           "t=1\n");
    assert_says("query -e -o /dev/full s.cali", 1, "No space left");
    assert_says("query -o /dev/full s.cali", 1, "No space left");
}

static void a_filtered_recording_is_still_one(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) profile = new_profile();
    const CbThread *thread = add_thread(profile, "app", 1, 1);
    add_row(profile, thread, "main", 2, 10);
    add_row(profile, thread, "other", 3, 20);
    save_profile(profile, "p.cali");
    assert_text(run("query -s region=main p.cali p.cali | report -f csv --columns count,threads "
                    "2>&1 - | head -2",
                    0),
                "path,name,count,threads\n"
                "\"main\",\"main\",4,2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(options_stand_for_clauses),
        SAMPLE_TEST(globals_and_attributes),
        SAMPLE_TEST(it_answers_to_cali_query),
        SAMPLE_TEST(inputs),
        SAMPLE_TEST(query_files),
        SAMPLE_TEST(warnings),
        SAMPLE_TEST(output_files),
        SAMPLE_TEST(a_filtered_recording_is_still_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
