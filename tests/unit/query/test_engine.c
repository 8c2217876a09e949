/* What each clause and operator computes. */
#include "tests/unit/query/sample.h"

#include "tools/query/engine.h"
#include "tools/query/parser.h"

static void conditions(void **state G_GNUC_UNUSED)
{
    assert_rows("SELECT t WHERE kind", "t=30\n"
                                       "t=41\n");
    assert_rows("SELECT t WHERE NOT loop", "t=1\n"
                                           "t=10\n"
                                           "t=100\n");
    assert_rows("SELECT t WHERE region=io", "t=100\n");
    assert_rows("SELECT t WHERE path=step, NOT kind=cg", "t=20\n"
                                                         "t=41\n");
    assert_rows("SELECT t WHERE kind!=cg, t>=41", "t=41\n"
                                                  "t=100\n");
    assert_rows("SELECT t WHERE i<0", "t=100\n");
    assert_rows("SELECT t WHERE NOT i<0", "t=20\n"
                                          "t=30\n"
                                          "t=41\n");
    assert_rows("SELECT t WHERE t>-1, t<=10.5", "t=1\n"
                                                "t=10\n");
    assert_rows("SELECT t WHERE w=1.5", "t=30\n");
    assert_rows("SELECT t WHERE kind>d", "t=41\n");
    assert_rows("SELECT t WHERE t>many", "");
}

static void let_operators(void **state G_GNUC_UNUSED)
{
    assert_rows("LET a=scale(t,0.5), b=ratio(t,w,2), c=truncate(t,7), d=sum(t,i,w,none), e=leaf(), "
                "f=first(none,kind,t) SELECT a,b,c,d,e,f WHERE i=0",
                "a=10.000000,b=80.000000,c=14,d=20.500000,e=step,f=20\n"
                "a=15.000000,b=40.000000,c=28,d=31.500000,e=solve,f=cg\n");
    assert_rows("LET a=truncate(i,2), b=ratio(t,i) SELECT a,b WHERE i", "a=0\n"
                                                                        "a=0\n"
                                                                        "a=0,b=41.000000\n"
                                                                        "a=-2,b=-33.333333\n");
    assert_rows("LET t=scale(t,2) IF kind=lu, u=first(t) IF t>50 SELECT u", "u=82.000000\n"
                                                                            "u=100\n");
    assert_rows("LET region=leaf(region) SELECT region WHERE i<0", "region=put\n");
}

static void aggregations(void **state G_GNUC_UNUSED)
{
    assert_prints(
        "SELECT count(), sum(t), min(i), max(kind), any(t), avg(t), avg(w), variance(w), "
        "scale(t,0.1), scale_count(3), ratio(w,t,91), percent_total(t) WHERE loop GROUP BY loop",
        "-j s.cali",
        "[\n"
        "{\"count\":3,\"sum#t\":91,\"min#i\":0,\"max#kind\":\"lu\",\"any#t\":20,\"avg#t\":30,\"avg#"
        "w\":1.000000,\"variance#w\":0.250000,\"scale#t\":9.100000,\"scount\":9.000000,\"ratio#w/"
        "t\":2.000000,\"percent_total#t\":100.000000}\n"
        "]\n");
    assert_rows("SELECT scale(t,1), scale(t,2) AS twice, ratio(t,i) WHERE i=0 GROUP BY i",
                "scale#t=50.000000,twice=100.000000\n");
}

static void inclusive_aggregations_make_missing_parents(void **state G_GNUC_UNUSED)
{
    assert_prints("SELECT path, inclusive_sum(t) AS s, inclusive_min(t) AS lo, inclusive_max(t) AS "
                  "hi, inclusive_scale(t,2) AS x, inclusive_ratio(w,t,201) AS r, "
                  "inclusive_percent_total(t) AS p WHERE region GROUP BY path FORMAT table",
                  "s.cali",
                  "path               s   lo   hi          x        r          p\n"
                  "main             201   10  100 402.000000 2.000000 100.000000\n"
                  "main/step         91   20   41 182.000000 4.417582  45.273632\n"
                  "main/step/solve   71   30   41 142.000000 4.246479  35.323383\n"
                  "main/io/put      100  100  100 200.000000           49.751244\n"
                  "main/io          100  100  100 200.000000           49.751244\n");
}

static void grouping(void **state G_GNUC_UNUSED)
{
    assert_rows("SELECT region, count() GROUP BY region", "count=1\n"
                                                          "region=main,count=2\n"
                                                          "region=main/solve,count=2\n"
                                                          "region=main/io/put,count=1\n");
    assert_rows("SELECT kind, i, sum(t) WHERE loop GROUP BY kind, i", "i=0,sum#t=20\n"
                                                                      "kind=cg,i=0,sum#t=30\n"
                                                                      "kind=lu,i=1,sum#t=41\n");
    assert_rows("SELECT kind, count() WHERE region=solve", "kind=cg,count=1\n"
                                                           "kind=lu,count=1\n");
}

static void files_may_declare_a_key_in_their_own_ways(void **state G_GNUC_UNUSED)
{
    write_file("b.cali", "__rec=node,id=40,attr=8,data=i,parent=2\n"
                         "__rec=node,id=41,attr=8,data=t,parent=5\n"
                         "__rec=node,id=42,attr=40,data=1\n"
                         "__rec=ctx,ref=42,attr=41,data=0.25\n");
    assert_prints("SELECT i, sum(t) WHERE i=1 GROUP BY i", "-e s.cali b.cali",
                  "i=1,sum#t=41.250000\n");
}

static void results_can_be_aggregated_again(void **state G_GNUC_UNUSED)
{
    static const char columns[] =
        "SELECT path, count(), sum(t), avg(t), min(i), variance(t), ratio(w,t), inclusive_sum(t), "
        "inclusive_percent_total(t) WHERE NOT region=io GROUP BY path";
    g_autofree char *once = g_strdup_printf("query -q '%s ORDER BY path' -t s.cali", columns);
    g_autofree char *twice = g_strdup_printf(
        "query -q '%s, region' s.cali | query -q '%s ORDER BY path' -t", columns, columns);
    g_autofree char *expected = run(once, 0);
    assert_contains(expected, "30.250000");
    assert_text(run(twice, 0), expected);
}

static void huge_numbers_keep_their_digits(void **state G_GNUC_UNUSED)
{
    write_file("b.cali", "__rec=node,id=40,attr=8,data=t,parent=2\n"
                         "__rec=ctx,attr=40,data=10000000000000000001\n"
                         "__rec=ctx,attr=40,data=10000000000000000003\n");
    assert_prints("SELECT max(t), sum(t)", "-e b.cali",
                  "max#t=10000000000000000003,sum#t=20000000000000000000.000000\n");
    assert_prints("LET u=truncate(t,2) SELECT u WHERE t>10000000000000000002", "-e b.cali",
                  "u=10000000000000000002\n");
    assert_text(
        run("sed s/0000000000000000/000000000000/ b.cali | query -e -q 'SELECT variance(t)'", 0),
        "variance#t=1.000000\n");
}

static void a_repeated_immediate(void **state G_GNUC_UNUSED)
{
    write_file("b.cali", "__rec=node,id=40,attr=8,data=t,parent=2\n"
                         "__rec=ctx,attr=40=40,data=1=2\n");
    assert_prints("SELECT sum(t)", "-e b.cali", "sum#t=3\n");
    assert_prints("SELECT t", "-j b.cali",
                  "[\n"
                  "{\"t\":2}\n"
                  "]\n");
}

static void order(void **state G_GNUC_UNUSED)
{
    assert_rows("SELECT t ORDER BY i DESC", "t=41\n"
                                            "t=20\n"
                                            "t=30\n"
                                            "t=100\n"
                                            "t=1\n"
                                            "t=10\n");
    assert_rows("SELECT t WHERE i ORDER BY t DESC, i", "t=100\n"
                                                       "t=30\n"
                                                       "t=20\n"
                                                       "t=41\n");
    assert_rows("SELECT sum(t) AS s GROUP BY loop ORDER BY s", "s=91\n"
                                                               "s=111\n");
    assert_rows("SELECT max(t) GROUP BY kind ORDER BY max(t) ASC", "max#t=30\n"
                                                                   "max#t=41\n"
                                                                   "max#t=100\n");
}

static void note_progress(uint64_t done_bytes, void *last)
{
    assert_true(done_bytes > *(uint64_t *)last);
    *(uint64_t *)last = done_bytes;
}

static void count_row(const CbRecord *row, void *n_rows)
{
    *(int *)n_rows += row->kind == CB_RECORD_SNAPSHOT;
}

static void progress_rises_to_the_size_of_the_file(void **state G_GNUC_UNUSED)
{
    g_free(run("yes __rec=ctx | head -50000 >b.cali", 0));
    g_autoptr(CbQuery) query = cb_query_new();
    g_autoptr(CbStore) store = cb_store_new();
    int n_rows = 0;
    uint64_t done_bytes = 0;
    gboolean truncated = FALSE;
    g_autoptr(CbEngine) engine = cb_engine_new(query, store, count_row, &n_rows);
    assert_true(cb_engine_read(engine, "b.cali", &(CbProgress){note_progress, &done_bytes},
                               &truncated, NULL));
    assert_int_equal(done_bytes, 500000);
    assert_int_equal(n_rows, 50000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SAMPLE_TEST(conditions),
        SAMPLE_TEST(let_operators),
        SAMPLE_TEST(aggregations),
        SAMPLE_TEST(inclusive_aggregations_make_missing_parents),
        SAMPLE_TEST(grouping),
        SAMPLE_TEST(files_may_declare_a_key_in_their_own_ways),
        SAMPLE_TEST(results_can_be_aggregated_again),
        SAMPLE_TEST(huge_numbers_keep_their_digits),
        SAMPLE_TEST(a_repeated_immediate),
        SAMPLE_TEST(order),
        SAMPLE_TEST(progress_rises_to_the_size_of_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
