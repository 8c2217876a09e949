/* The options whose figures the collector reads at each mark, or in wrappers of its own. */
#include "tests/e2e/harness.h"

static json_t *rows_of(const char *options, const char *step)
{
    bring("gauged");
    set_variable("CALI_CONFIG",
                 text_of("runtime-profile(output=stdout,output.format=json,%s)", options));
    return parse_json(output_of("./gauged %s", step));
}

static json_t *row_at(json_t *rows, const char *path)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (g_strcmp0(json_string_value(json_object_get(json_array_get(rows, i), "path")), path) ==
            0)
            return json_array_get(rows, i);
    fail_test("no row has the path %s", path);
}

DEFINE_TEST(the_heap_is_followed_exactly)
{
    json_t *rows = rows_of("alloc.stats", "heap");
    json_t *grow = row_at(rows, "grow"), *churn = row_at(rows, "churn");
    EXPECT_EQUAL(number(grow, "Alloc count"), 3);
    EXPECT_EQUAL(number(grow, "Mem HWM"), 3500);
    EXPECT_EQUAL(number(grow, "Alloc tMax"), 3500);
    EXPECT_EQUAL(json_integer_value(json_object_get(grow, "Max Bytes/alloc")), 3000);
    EXPECT_EQUAL(number(row_at(rows, "hold"), "Mem HWM"), 3000);
    EXPECT(!json_object_get(row_at(rows, "hold"), "Alloc count"));
    EXPECT_EQUAL(number(churn, "Alloc count"), 80000);
    EXPECT_EQUAL(number(churn, "Alloc tMax"), 800000);
    EXPECT_EQUAL(number(row_at(rows, "empty"), "Mem HWM"), 0);
}

DEFINE_TEST(the_profilers_blocks_are_not_the_programs)
{
    json_t *ask = row_at(rows_of("alloc.stats", "ask"), "ask");
    EXPECT_EQUAL(number(ask, "Alloc count"), 1);
    EXPECT_EQUAL(number(ask, "Mem HWM"), 7);
}

DEFINE_TEST(an_allocators_own_operators_are_followed)
{
    bring("gauged");
    bring("pool.so");
    set_variable("CALI_CONFIG", "runtime-profile(output=stdout,output.format=json,alloc.stats)");
    json_t *row = row_at(parse_json(output_of("env LD_PRELOAD=./pool.so ./gauged new")), "new");
    EXPECT_EQUAL(number(row, "Alloc count"), 2);
    EXPECT_EQUAL(number(row, "Mem HWM"), 300);
}

DEFINE_TEST(a_malloc_within_the_program_gives_no_figures)
{
    bring("gauged-with-pool");
    set_variable("CALI_CONFIG", "runtime-profile(output=stdout,output.format=json,alloc.stats)");
    Child *child = spawn(NULL, "./gauged-with-pool new");
    expect_exit(child, 0);
    expect_match(child->err.text->str, "will lack the heap: malloc is linked into the program");
    EXPECT(!json_object_get(row_at(parse_json(child->out.text->str), "new"), "Mem HWM"));
}

DEFINE_TEST(run_follows_the_heap_too)
{
    bring("gauged");
    const char *text = output_of("cali-bpf run --collector in-process -o out.cali --config "
                                 "runtime-report(output=stdout,mem.highwatermark) ./gauged heap");
    expect_match(text, "^grow .* 0\\.003500 *$");
}

DEFINE_TEST(pages_are_read_at_each_mark)
{
    json_t *rows = rows_of("mem.pages", "pages");
    json_t *before = row_at(rows, "before"), *mapped = row_at(rows, "mapped");
    EXPECT_BETWEEN(number(mapped, "VmSize") - number(before, "VmSize"), 10000, 19999);
    EXPECT_AT_MOST(number(mapped, "Data") - number(before, "Data"), 9999);
    EXPECT_AT_MOST(number(mapped, "VmRSS") - number(before, "VmRSS"), 9999);
}

DEFINE_TEST(a_query_has_the_values_that_it_names)
{
    json_t *rows = rows_of("local_query=\"SELECT max(max#size) AS Size GROUP BY order\"", "values");
    EXPECT_EQUAL(number(row_at(rows, "small"), "Size"), 100);
    EXPECT_EQUAL(number(row_at(rows, "large"), "Size"), 200);
    assert_string_equal(string(row_at(rows, "large"), "order"), "NlogN");
}

static const char *report_of(const char *services, const char *query, const char *step)
{
    bring("gauged");
    set_variable("CALI_SERVICES_ENABLE", services);
    set_variable("CALI_REPORT_CONFIG", query);
    return output_of("sh -c './gauged %s 2>&1'", step);
}

DEFINE_TEST(pushed_snapshots_are_counted)
{
    const char *text = report_of("aggregate,report", "SELECT region,count FORMAT expand", "push");
    expect_match(text, "^region=pushing,count=3$");
    EXPECT(!strstr(text, "quiet"));
}

DEFINE_TEST(events_that_only_a_trace_has_are_named)
{
    const char *text = report_of("aggregate,event,report",
                                 "SELECT event.end#region,event.set#order FORMAT expand", "values");
    expect_match(text, "There are no events of order,");
    EXPECT(!strstr(text, "no events of region"));
}

DEFINE_TEST(bandwidth_is_of_the_time_in_the_calls)
{
    json_t *rows = rows_of("io.read.bandwidth", "io"), *reads = NULL;
    double seconds = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        if (json_object_get(row, "path") && json_object_get(row, "I/O"))
            reads = row;
        else if (json_object_get(row, "path"))
            seconds = json_number_value(member(row, "time"));
    }
    EXPECT(reads && seconds >= 0.05);
    EXPECT_EQUAL(number(reads, "Bytes read"), 65536);
    /* Times are printed in whole microseconds. */
    const double read_us = 65536 * 8 / json_number_value(json_object_get(reads, "Read Mbit/s"));
    EXPECT_BETWEEN((int64_t)(1e6 * json_number_value(member(reads, "time")) - read_us), -1, 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_heap_is_followed_exactly),
        TEST(run_follows_the_heap_too),
        TEST(pages_are_read_at_each_mark),
        TEST(a_query_has_the_values_that_it_names),
        TEST(the_profilers_blocks_are_not_the_programs),
        TEST(an_allocators_own_operators_are_followed),
        TEST(a_malloc_within_the_program_gives_no_figures),
        TEST(pushed_snapshots_are_counted),
        TEST(events_that_only_a_trace_has_are_named),
        TEST(bandwidth_is_of_the_time_in_the_calls),
    };
    return RUN_TESTS(tests, NEEDS_NOTHING);
}
