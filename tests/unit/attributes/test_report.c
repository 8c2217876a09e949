/* Groups, quantities, globals and loops in reports. */
#include "tests/unit/attributes/tracing.h"
#include "tools/analysis/columns.h"
#include "tools/report/format.h"

typedef void Format(const CbView *view, const CbFormatOptions *options, FILE *out);

static CbProfile *make_rank(int64_t rank)
{
    CbProfile *profile = new_profile();
    const CbThread *thread = cb_profile_add_thread(
        profile,
        &(CbThread){
            .process = cb_profile_add_process(
                profile, &(CbProcess){.pid = 1, .merged = 1, .has_rank = TRUE, .rank = rank}),
            .tid = 1,
            .merged = 1});
    cb_profile_set_global(profile, "size", CB_TYPE_DOUBLE, (CbValue){.d = 0.1});
    cb_profile_set_global(profile, "seed", CB_TYPE_INT, integer(rank));
    add_row(profile, thread, "main", 1, 100);

    const CbPath *loop =
        cb_profile_path(profile, make_path(profile, "main"), CB_KIND_LOOP, "steps");
    CbMetrics *whole = cb_profile_row(profile, thread, loop);
    whole->count = whole->threads = 1;
    cb_metrics_add_series(whole, (CbSpan[]){{9, 1, 300, 300}, {10, 1, 600, 600}}, 2);
    for (int64_t i = 10; i >= 9; i--) {
        const CbGroup *group =
            cb_profile_group(profile, NULL, "solver", CB_TYPE_STRING, text("=cg\x1b"));
        group = cb_profile_group(profile, group, "count", CB_TYPE_INT, integer(i));
        CbMetrics *metrics = cb_profile_group_row(profile, thread, loop, group);
        metrics->threads = 1;
        metrics->self_ns = i == 9 ? 300 : 600;
        cb_stats_add(&metrics->iterations, metrics->self_ns);
        cb_metrics_add_quantity(metrics,
                                &(CbQuantity){"bytes", CB_TYPE_INT, 2, 1000 * i, -i, 1001 * i});
    }
    return profile;
}

static char *print(Format *format, CbFormatOptions options, gboolean merge, int n_ranks)
{
    g_autoptr(CbReport) report = cb_report_new(CB_BY_NOTHING, FALSE, FALSE);
    report->merge_values = merge;
    for (int rank = 0; rank < n_ranks; rank++) {
        g_autoptr(CbProfile) profile = make_rank(rank);
        cb_report_add(report, profile, "f.cali");
    }
    g_autoptr(CbView) view = cb_view_new(report, &(CbViewOptions){0});
    char *printed = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&printed, &size);
    format(view, &options, out);
    fclose(out);
    return printed;
}

static void groups_share_the_total(void **state G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) columns =
        cb_columns_parse("count,threads,inclusive,percent,rank_max", NULL);
    assert_text(
        print(cb_format_csv, (CbFormatOptions){.columns = columns}, FALSE, 2),
        "path,name,\"solver\",\"user.count\",count,threads,inclusive_ns,percent,rank_max_ns\n"
        "\"main\",\"main\",,,2,2,200,10.0000,100\n"
        "\"main/steps\",\"steps\",,,2,2,0,0.0000,0\n"
        "\"main\",\"main\",\"'=cg\\x1b\",9,0,0,600,30.0000,300\n"
        "\"main/steps\",\"steps\",\"'=cg\\x1b\",9,0,2,600,30.0000,300\n"
        "\"main\",\"main\",\"'=cg\\x1b\",10,0,0,1200,60.0000,600\n"
        "\"main/steps\",\"steps\",\"'=cg\\x1b\",10,0,2,1200,60.0000,600\n");
    assert_text(print(cb_format_csv, (CbFormatOptions){.columns = columns}, TRUE, 2),
                "path,name,count,threads,inclusive_ns,percent,rank_max_ns\n"
                "\"main\",\"main\",2,2,2000,100.0000,1000\n"
                "\"main/steps\",\"steps\",2,2,1800,90.0000,900\n");
}

static void each_format_has_attributes_and_quantities(void **state G_GNUC_UNUSED)
{
    g_autofree char *json = print(cb_format_json, (CbFormatOptions){0}, FALSE, 2);
    assert_contains(json, "\"globals\": {\"size\": 0.1},");
    assert_contains(json, "\"attributes\": {}");
    assert_contains(json, "\"attributes\": {\"solver\": \"=cg\\u001B\", \"count\": 9}");
    assert_contains(json,
                    "{\"bytes\": {\"count\": 4, \"sum\": 18000, \"min\": -9, \"max\": 9009}}");

    g_autofree char *csv = print(cb_format_csv, (CbFormatOptions){0}, TRUE, 1);
    assert_contains(csv, ",\"sum#bytes\",\"min#bytes\",\"max#bytes\"\n");
    assert_contains(csv, ",19000,-10,10010\n");

    g_autofree char *tree = print(cb_format_tree, (CbFormatOptions){0}, FALSE, 1);
    assert_contains(tree, "size=0.1, seed=0\n");
    assert_true(g_regex_match_simple("solver +count +Calls .* sum#bytes +min#bytes", tree, 0, 0));
    assert_true(g_regex_match_simple("steps +=cg\\\\x1b +10 .* 10,000 +-10 +10,010", tree, 0, 0));
}

static void loops_have_a_series(void **state G_GNUC_UNUSED)
{
    CbFormatOptions options = {.width = 40, .loop_summary = TRUE, .loop_series = TRUE};
    g_autofree char *tree = print(cb_format_tree, options, TRUE, 1);
    assert_contains(tree, "main/steps\n"
                          "Iteration     Time\n"
                          "        9   300 ns  ##########\n"
                          "       10   600 ns  ####################\n");
    assert_text(print(cb_format_csv, options, TRUE, 2),
                "path,name,first_iteration,count,sum_ns,mean_ns,max_ns\n"
                "\"main/steps\",\"steps\",9,2,600,300,300\n"
                "\"main/steps\",\"steps\",10,2,1200,600,600\n");
    g_autofree char *json = print(cb_format_json, options, TRUE, 1);
    assert_contains(json, "\"series\": [{\"first_iteration\": 9, \"count\": 1, \"sum_ns\": 300,");
    assert_lacks(json, "[\"main\"]");

    options.loops = (char *[]){"other", NULL};
    g_autofree char *none = print(cb_format_tree, options, TRUE, 1);
    assert_contains(none, "No iterations of the named loops");
    assert_lacks(none, "steps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_share_the_total),
        cmocka_unit_test(each_format_has_attributes_and_quantities),
        cmocka_unit_test(loops_have_a_series),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
