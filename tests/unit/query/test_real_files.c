/* Queries on files that Caliper wrote, against the rows that its cali-query gave. */
#include "tests/unit/query/sample.h"

#include <jansson.h>

static void assert_same_rows(json_t *found, const json_t *expected, const char *query)
{
    assert_int_equal(json_array_size(found), json_array_size(expected));
    for (size_t e = 0; e < json_array_size(expected); e++) {
        size_t f = 0;
        while (f < json_array_size(found) &&
               !json_equal(json_array_get(found, f), json_array_get(expected, e)))
            f++;
        if (json_array_remove(found, f) != 0)
            fail_msg("row %zu is missing from %s", e, query);
    }
}

static void the_rows_are_calipers(void **state G_GNUC_UNUSED)
{
    json_auto_t *cases = json_load_file(REAL_FILES "/queries.json", 0, NULL);
    assert_true(json_array_size(cases) > 0);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *item = json_array_get(cases, i);
        g_autofree char *query = g_shell_quote(json_string_value(json_object_get(item, "query")));
        g_autofree char *command =
            g_strdup_printf("query -q %s '" REAL_FILES "/%s'", query,
                            json_string_value(json_object_get(item, "file")));
        g_autofree char *out = run(command, 0);
        json_auto_t *rows = json_loads(out, JSON_REJECT_DUPLICATES, NULL);
        assert_same_rows(rows, json_object_get(item, "rows"), query);
    }
}

static void an_early_trace_is_read(void **state G_GNUC_UNUSED)
{
    assert_prints("SELECT count()", "-e --aggregate-key none '" REAL_FILES "/trace-2016.cali'",
                  "count=45\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_rows_are_calipers),
        SCRATCH_TEST(an_early_trace_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
