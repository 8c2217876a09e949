/* Walks the table of metrics through each output. Prometheus and the advisor, which a build may
 * lack, have their walks in their own tests. */
#include "tests/unit/compare/made_up.h"

static void save_both(void)
{
    for (int64_t pid = 1; pid <= 2; pid++) {
        CbProfile *profile = new_profile();
        add_every_metric(add_row(profile, add_thread(profile, "app", pid, pid), "main", 0, 0));
        save_and_free(profile, pid == 1 ? "a.cali" : "b.cali");
    }
}

/* An estimate needs a whole job, and so has its walk in views/test_parallel.c. */
static const char *column_of(CbMetricId id)
{
    if (cb_metric_table[id].is_estimate)
        return NULL;
    return id < CB_N_FIXED_METRICS ? cb_metric_table[id].column : example_name(id);
}

static void rows_are_complete_and_consistent(void **state G_GNUC_UNUSED)
{
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (id >= CB_N_FIXED_METRICS) /* or an earlier row has taken its names */
            assert_ptr_equal(cb_metric_find(example_name(id)), metric);
        else
            assert_int_equal(metric->merge, CB_MERGE_SUM);
        if (id >= CB_N_FIXED_METRICS && !metric->label && !metric->total_of)
            assert_true(metric->title && metric->json &&
                        (metric->prometheus || metric->is_estimate));
        if (id >= CB_N_FIXED_METRICS)
            assert_int_equal(metric->is_gauge, metric->merge == CB_MERGE_MAX);
        if (!metric->prometheus)
            continue;
        assert_non_null(metric->help);
        assert_int_equal(g_str_has_suffix(metric->prometheus, "_total"), !metric->is_gauge);
        assert_int_equal(!!strstr(metric->prometheus, "_seconds"), metric->unit == CB_UNIT_NS);
        assert_int_equal(!!strstr(metric->prometheus, "_bytes"), metric->unit == CB_UNIT_BYTES);
    }
}

static void files_and_queries_have_each(void **state G_GNUC_UNUSED)
{
    save_both();
    json_auto_t *rows = run_for_json("query -q 'select * format json' a.cali", 0);
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        const json_t *value = json_object_get(json_array_get(rows, 0), example_name(id));
        assert_int_equal(json_integer_value(value),
                         cb_metric_table[id].total_of ? 0 : example_value(id));
    }
}

static void columns_merge_each_by_its_rule(void **state G_GNUC_UNUSED)
{
    save_both();
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        if (!column_of(id))
            continue;
        const uint64_t sum =
            example_value(id) * (cb_metric_table[id].merge == CB_MERGE_SUM ? 2 : 1);
        g_autofree char *command =
            g_strdup_printf("report -f csv --columns '%s' a.cali b.cali | tail -1", column_of(id));
        g_autofree char *line = g_strdup_printf("\"main\",\"main\",%" G_GUINT64_FORMAT "\n", sum);
        assert_text(run(command, 0), line);
    }
}

static void json_has_each(void **state G_GNUC_UNUSED)
{
    save_both();
    json_auto_t *report = run_for_json("report -f json a.cali", 0);
    json_t *region = json_at(report, "regions/0");
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        const char *key = metric->column ? metric->column : metric->json;
        if (metric->label && metric->json_object)
            key = example_name(id) + strlen(metric->attribute);
        json_t *object = metric->json_object ? json_at(region, metric->json_object) : region;
        if (key && !metric->is_estimate)
            assert_int_equal(json_integer_value(json_object_get(object, key)), example_value(id));
    }
}

static void text_csv_the_page_and_diff_have_each(void **state G_GNUC_UNUSED)
{
    save_both();
    g_autofree char *text =
        run("report --counts a.cali; report --columns open,threads,overhead,counters a.cali", 0);
    g_autofree char *csv = run("report -f csv a.cali | head -1 | tr -d '\"' | tr '\\n' ,", 0);
    g_autofree char *page = run("\"$0\" export -f html a.cali", 0);
    json_auto_t *diff = run_for_json("\"$0\" diff -f json a.cali b.cali", 0);
    g_autofree char *compared = json_dumps(json_at(diff, "regions/0"), JSON_COMPACT);
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (!column_of(id) || metric->detail != CB_DETAIL_MAIN)
            continue;
        const char *title =
            metric->title ? metric->title : example_name(id) + strlen(metric->attribute);
        assert_contains(text, title);
        g_autofree char *cell = g_strconcat(",", column_of(id), ",", NULL);
        assert_contains(csv, cell);
        g_autofree char *column =
            g_strdup_printf("{\"name\":\"%s\",\"heading\":\"%s\"", column_of(id), title);
        assert_contains(page, column);
        g_autofree char *change =
            g_strdup_printf("\"%s\":{\"old\":%" G_GUINT64_FORMAT, column_of(id), example_value(id));
        if (id >= CB_FIRST_OS_METRIC && !metric->total_of)
            assert_contains(compared, change);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_are_complete_and_consistent),
        SCRATCH_TEST(files_and_queries_have_each),
        SCRATCH_TEST(columns_merge_each_by_its_rule),
        SCRATCH_TEST(json_has_each),
        SCRATCH_TEST(text_csv_the_page_and_diff_have_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
