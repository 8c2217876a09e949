/* The page as a file, with no browser: this much also runs under the sanitizers. */
#include "tests/unit/attributes/tracing.h"
#include "tests/unit/views/examples.h"

#define OPENING "<script type=\"application/json\" id=\"data\">"
#define NAME "</script><!--"

/* The first "<" after the opening is where a browser could take the data to end. */
static json_t *data_of(const char *command)
{
    g_autofree char *page = run(command, 0);
    assert_contains(page, OPENING);
    const char *start = strstr(page, OPENING) + strlen(OPENING);
    json_t *data = json_loadb(start, strcspn(start, "<"), JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(data);
    return data;
}

static void test_a_name_cannot_end_the_data(void **state G_GNUC_UNUSED)
{
    save_named("a.cali", NAME);
    json_auto_t *profile = data_of("$0 export -f html a.cali");
    assert_json(json_object_get(profile, "names"), "['(all)','" NAME "']");
    assert_json(json_object_get(profile, "nodes"), "[-1,0,0,0,1,1,1,2,1]");
    json_auto_t *comparison = data_of("$0 diff -f html a.cali a.cali");
    assert_json(json_object_get(comparison, "names"),
                "['(all regions)','inclusive_ns','" NAME "','self_ns','count']");
}

static void test_a_trace_among_other_files(void **state G_GNUC_UNUSED)
{
    Tracing tracing = start_tracing("trace.cali");
    trace_example(&tracing, 2);
    stop_tracing(&tracing, NULL);
    save_example("other.cali", WITH_BOTH);
    json_auto_t *data = data_of("$0 export -f html other.cali trace.cali");
    const json_t *timeline = json_object_get(data, "timeline");
    assert_int_equal(json_array_size(json_object_get(timeline, "slices")), 5);
    assert_json(json_object_get(timeline, "notes"),
                "['The timeline leaves out 1 file that is no trace.']");
    assert_json(json_object_get(data, "alarm"), "true");
}

static void test_a_bad_file_gives_no_page(void **state G_GNUC_UNUSED)
{
    save_example("a.cali", WITH_BOTH);
    assert_text(run("$0 export -f html a.cali missing.cali", 1), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_name_cannot_end_the_data),
        SCRATCH_TEST(test_a_trace_among_other_files),
        SCRATCH_TEST(test_a_bad_file_gives_no_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
