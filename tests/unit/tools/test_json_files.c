/* Caliper's JSON layouts, through the commands. */
#include "tests/unit/tools/support.h"

#define VALUE "{\"is_value\": true}"
#define INDEX "{\"is_value\": false}"
#define COLUMNS                                                                                    \
    "\"columns\": [\"time\", \"mpi.rank\", \"path\"],\n"                                           \
    "\"column_metadata\": [{\"is_value\": true, \"attribute.unit\": \"msec\"}, " VALUE ", " INDEX  \
    "],\n"
#define NODES "\"nodes\": [{\"label\": \"top\"}, {\"label\": \"a/b\", \"parent\": 0}]"
#define SPLIT                                                                                      \
    "{\"data\": [[1, 0, 0], [3.5, 0, 1], [1, 1, 0], [5, 1, 1], [9, 1, null]],\n" COLUMNS NODES     \
    ",\n\"problem_size\": \"30\", \"version\": \"2.10\"}\n"

#define TIMES "report -f csv --columns inclusive,rank_max,slowest_rank "
#define ROWS " | tail -n +2 | cut -d, -f2-"
#define SPLIT_ROWS "\"top\",10500000,6000000,1\n\"a/b\",8500000,5000000,1\n"

static void json_split_is_a_profile_however_it_was_saved(void **state G_GNUC_UNUSED)
{
    write_file("in.json", SPLIT);
    assert_text(run(TIMES "in.json" ROWS, 0), SPLIT_ROWS);
    assert_text(run("gzip <in.json >in.gz; " TIMES "in.gz" ROWS, 0), SPLIT_ROWS);
    assert_text(
        run("(printf '\\357\\273\\277\\r\\n'; sed 's/$/\\r/' in.json) | " TIMES "-" ROWS, 0),
        SPLIT_ROWS);
    /* One line, longer than any of a .cali file. */
    assert_text(run("(tr -d '\\n' <in.json; head -c 17000000 /dev/zero | tr '\\0' ' ') | " TIMES
                    "-" ROWS,
                    0),
                SPLIT_ROWS);
}

static void queries_see_its_columns_and_globals(void **state G_GNUC_UNUSED)
{
    write_file("in.json", SPLIT);
    assert_text(run("query -q 'select mpi.rank,sum(time) where path group by mpi.rank "
                    "order by mpi.rank format expand' in.json",
                    0),
                "mpi.rank=0,sum#time=4.500000\nmpi.rank=1,sum#time=6.000000\n");
    assert_text(run("query -G -e in.json", 0), "problem_size=30,version=2.10\n");
}

static void columns_may_share_nodes(void **state G_GNUC_UNUSED)
{
    write_file("in.json", "{\"data\": [[4, 0.02, 0, 0]],"
                          "\"columns\": [\"count\", \"time\", \"Function\", \"path\"],"
                          "\"column_metadata\": [" VALUE "," VALUE "," INDEX "," INDEX "],"
                          "\"nodes\": [{\"label\": \"main\", \"column\": \"Function\"}]}");
    assert_text(run("\"$0\" export -f folded in.json", 0), "main;main 20000000\n");
}

static void rows_as_objects_are_read_too(void **state G_GNUC_UNUSED)
{
#define RECORDS                                                                                    \
    "[{\"path\": \"top\", \"mpi.rank\": \"1\", \"time\": 2.5, \"a\": -nan, \"b\": Infinity},\n"    \
    " {\"path\": \"top/\xff nan\", \"mpi.rank\": 1, \"time\": \"1.000000\"}]"
    const char *const files[] = {RECORDS, "{\"records\": " RECORDS ", \"globals\": {}}"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        write_file("in.json", files[i]);
        assert_text(run("report -f csv --by rank --columns inclusive in.json" ROWS, 0),
                    "\"top\",1,3500000000\n\"\xef\xbf\xbd nan\",1,1000000000\n");
    }
}

static void a_time_that_is_no_number_is_told_of(void **state G_GNUC_UNUSED)
{
    write_file("in.json", "[{\"path\": \"a\", \"time\": 2.5}, {\"path\": \"a\", \"time\": NaN}]");
    assert_says("report in.json >&2", 0, "1 of the file's times and counts is NaN");
}

static void cells_may_be_any_json(void **state G_GNUC_UNUSED)
{
    write_file("in.json",
               "[{}, {\"a\": 1, \"\\u00e9\": \"x\\\"y\", \"a\": -2, \"b\": null,"
               " \"c\": true, \"d\": [1, {}], \"e\": 1E+2, \"f\": 18446744073709551615}]");
    assert_text(
        run("query -q 'select a,\xc3\xa9,b,c,d,e where f>1e19 format json' in.json | tr -d ' \\n'",
            0),
        "[{\"a\":-2,\"\\u00E9\":\"x\\\"y\",\"c\":\"true\",\"d\":\"[1,{}]\",\"e\":100.000000}]");
}

/* As runtime-report has them. One of the four ranks has `rare`. */
static void shares_tell_how_many_ranks_have_a_path(void **state G_GNUC_UNUSED)
{
    write_file("in.json",
               "{\"records\": [{\"path\": \"top\", \"Avg time/rank\": 5, \"Time %\": 100},"
               "{\"path\": \"top/rare\", \"Avg time/rank\": 2, \"Time %\": 10}],"
               "\"globals\": {\"mpi.world.size\": \"4\"}}");
    assert_text(run("report -f csv --columns inclusive,ranks in.json" ROWS, 0),
                "\"top\",20000000000,4\n\"rare\",2000000000,1\n");
    g_autofree char *text = run("sed 's/Time %/other/g' in.json >bare.json; report bare.json", 0);
    assert_contains(text, "does not say how many ranks have a region");
    assert_text(run("report -f csv --columns ranks,rank_mean bare.json" ROWS, 0),
                "\"top\",,5000000000\n\"rare\",,2000000000\n");
}

static void bad_json_is_refused_with_its_cause(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"{\"data\": [[1, 0,\n", "cut short"},
        {"{\"data\": [,]}", "in.json:1: this is not a profile in valid JSON"},
        {"{\"data\": [[1 2]]}", "valid JSON"},
        {"{\"data\": [[1-]]}", "valid JSON"},
        {"[{\"a\": 1,}]", "valid JSON"},
        {"[{\"a\": 1}] [", "valid JSON"},
        {"{\"regions\": []}", "it has no \"data\" and no \"records\""},
        {"[1]", "row 0 is no object"},
        {"{\"data\": []}", "it needs \"columns\""},
        {"{\"data\": [[1, 0]]," COLUMNS NODES "}", "row 0 has no value for each of the 3 columns"},
        {"{\"data\": [[1, 0, 2]]," COLUMNS NODES "}", "in row 0, path is no place in \"nodes\""},
        {"{\"data\": []," COLUMNS "\"nodes\": [{\"label\": \"a\", \"parent\": 0}]}",
         "the parent of node 0 is no earlier node"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_file("in.json", cases[i][0]);
        assert_says("report in.json", 1, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(json_split_is_a_profile_however_it_was_saved),
        SCRATCH_TEST(queries_see_its_columns_and_globals),
        SCRATCH_TEST(columns_may_share_nodes),
        SCRATCH_TEST(rows_as_objects_are_read_too),
        SCRATCH_TEST(a_time_that_is_no_number_is_told_of),
        SCRATCH_TEST(cells_may_be_any_json),
        SCRATCH_TEST(shares_tell_how_many_ranks_have_a_path),
        SCRATCH_TEST(bad_json_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
