/* From snapshots of a recording to the text that Prometheus reads, and to the rotating files. */
#include "tests/unit/tools/support.h"
#include "tools/serve/serve.h"

#include <glib/gstdio.h>

#define MAIN "{program=\"app\",path=\"main\",region=\"main\""

static char *expose(CbMeter *meter, const CbProfile *snapshot, const char *buckets)
{
    g_autoptr(GArray) bounds = cb_bounds_parse(buckets, NULL);
    cb_meter_update(meter, snapshot);
    return g_string_free(cb_exposition(meter, bounds), FALSE);
}

static void times_and_counters(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbMeter) meter = cb_meter_new(10);
    for (int round = 0; round < 2; round++) { /* the second snapshot is behind the first */
        g_autoptr(CbProfile) snapshot = new_profile();
        const CbThread *thread = add_thread(snapshot, "app", 1, 1);
        CbMetrics *row = add_row(snapshot, thread, "main", 3, round ? 1400000000 : 1500000000);
        add_row(snapshot, thread, "main/a/b", 1, 2);
        set_counter(row, CB_METRIC_CPU_NS, 1000000000);
        cb_counters_add(&row->counters, "counter.cache-misses", 70);
        cb_counters_add(&row->counters, "counter.estimated#cache-misses", 7);
        cb_counters_add(&row->counters, "counter.task-clock", 250000000);
        cb_counters_add(&row->counters, "syscall.ns#read", 5000);
        cb_counters_add(&row->counters, CB_ATTRIBUTE(BYTES_READ), 9);
        cb_counters_add(&row->counters, CB_ATTRIBUTE(MAX_RSS), 4096);
        g_autofree char *text = expose(meter, snapshot, NULL);
        assert_contains(text, "\ncali_bpf_region_calls_total" MAIN "} 3\n");
        assert_contains(text, "_self_seconds_total" MAIN "} 1.5\n");
        assert_contains(text, "_inclusive_seconds_total" MAIN "} 1.500000002\n");
        assert_contains(text, "_cpu_seconds_total" MAIN "} 1\n");
        assert_contains(text, "_events_total" MAIN ",event=\"cache-misses\"} 70\n");
        assert_contains(text, "_events_estimated_total" MAIN ",event=\"cache-misses\"} 7\n");
        assert_contains(text, "_clock_seconds_total" MAIN ",event=\"task-clock\"} 0.25\n");
        assert_lacks(text, "_events_total" MAIN ",event=\"task-clock");
        assert_contains(text, "_syscall_seconds_total" MAIN ",syscall=\"read\"} 0.000005\n");
        assert_contains(text, "_read_bytes_total" MAIN "} 9\n");
        assert_contains(text, "gauge\ncali_bpf_region_max_resident_bytes" MAIN "} 4096\n");
        assert_lacks(text, "blocked");
        assert_lacks(text, "estimated#");
    }
}

static void each_metric_of_the_table_has_its_series(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbMeter) meter = cb_meter_new(10);
    g_autoptr(CbProfile) profile = new_profile();
    add_every_metric(add_row(profile, add_thread(profile, "app", 1, 1), "main", 0, 0));
    g_autofree char *text = expose(meter, profile, NULL);
    for (CbMetricId id = 0; id < CB_N_METRICS; id++) {
        const CbMetric *metric = &cb_metric_table[id];
        if (!metric->prometheus)
            continue;
        g_autoptr(GString) line = g_string_new(metric->is_gauge ? "gauge" : "counter");
        g_string_append_printf(line, "\ncali_bpf_%s" MAIN, metric->prometheus);
        if (metric->label)
            g_string_append_printf(line, ",%s=\"%s\"", metric->label,
                                   example_name(id) + strlen(metric->attribute));
        g_string_append_printf(line, "} %s%" G_GUINT64_FORMAT,
                               metric->unit == CB_UNIT_NS ? "0.00000" : "", example_value(id));
        while (metric->unit == CB_UNIT_NS && g_str_has_suffix(line->str, "0"))
            g_string_truncate(line, line->len - 1);
        assert_contains(text, g_string_append_c(line, '\n')->str);
    }
}

static void a_bound_counts_exactly_what_is_at_or_below_it(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbMeter) meter = cb_meter_new(10);
    g_autoptr(CbProfile) snapshot = new_profile();
    CbMetrics *row = add_row(snapshot, add_thread(snapshot, "app", 1, 1), "main", 4, 1);
    const uint64_t durations_ns[] = {1022, 1023, 1011125, 1011126};
    for (size_t i = 0; i < G_N_ELEMENTS(durations_ns); i++)
        cb_stats_add(&row->visits, durations_ns[i]);
    g_autofree char *usual = expose(meter, snapshot, NULL);
    assert_contains(usual, MAIN ",le=\"0.000001022\"} 1\n");
    assert_contains(usual, MAIN ",le=\"34.359738366\"} 4\n");
    g_autofree char *own = expose(meter, snapshot, "0.001, 0.001001");
    assert_contains(own, "histogram\ncali_bpf_region_duration_seconds_bucket" MAIN
                         ",le=\"0.001011125\"} 3\ncali_bpf_region_duration_seconds_bucket" MAIN
                         ",le=\"+Inf\"} 4\n");

    row->visits.count++;
    cb_profile_health(snapshot)->losses[CB_LOSS_HISTOGRAM] = 1;
    g_autofree char *incomplete = expose(meter, snapshot, NULL);
    assert_lacks(incomplete, "_bucket");
}

static void cardinality_is_bounded_and_nothing_is_lost(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbMeter) meter = cb_meter_new(20);
    uint64_t made = 0;
    for (int round = 0; round < 50; round++) {
        g_autoptr(CbProfile) snapshot = new_profile();
        g_autofree char *program = g_strdup_printf("p%d", round);
        const CbThread *thread = add_thread(snapshot, program, 1, 1);
        for (int i = 0; i < 100; i++, made++) {
            g_autofree char *path = g_strdup_printf("n%d/inner", i);
            add_row(snapshot, thread, path, 1, 1);
        }
        g_autofree char *text = expose(meter, snapshot, "none");
        if (round == 1) /* the first has left it room */
            assert_contains(text, "{program=\"p1\",path=\"n0/inner\"");
    }
    uint64_t counted = 0;
    for (guint i = 0; i < meter->regions->len; i++) {
        const CbRegionTotals *totals = meter->regions->pdata[i];
        counted += totals->own.count;
        if (strstr(totals->labels, "overflow"))
            assert_int_equal(totals->inclusive_ns, totals->own.self_ns);
    }
    assert_int_equal(counted, made);
    assert_int_equal(meter->held, 20);
    assert_in_range(meter->regions->len, 21, 2 * 20 + 1);
    assert_int_equal(cb_profile_contents(meter->reached)->rows->len, 100);
}

static void labels_keep_names_apart(void **state G_GNUC_UNUSED)
{
    assert_text(cb_label_path("a", "b/c\\"), "a/b\\/c\\\\");
    assert_text(cb_label_value("\r\xff"), "\xef\xbf\xbd"
                                          "0D\xef\xbf\xbd"
                                          "FF");
    g_autoptr(GString) name = g_string_new("x");
    for (int i = 0; i < 1000; i++)
        g_string_append(name, "\xe6\x97\xa5");
    g_autofree char *one = cb_label_value(name->str);
    g_autofree char *other = cb_label_value(g_string_insert(name, 1501, "y")->str);
    assert_true(g_utf8_validate(one, -1, NULL));
    assert_in_range(strlen(one), 400, CB_MAX_LABEL_BYTES);
    assert_string_not_equal(one, other);
}

static gboolean write_look(CbRotation *rotation, uint64_t count)
{
    g_autoptr(CbProfile) snapshot = new_profile();
    add_row(snapshot, add_thread(snapshot, "app", 1, 1), "main", count, count);
    return cb_rotation_write(rotation, snapshot, NULL);
}

static void an_interval_that_cannot_be_written_goes_into_the_next(void **state G_GNUC_UNUSED)
{
    assert_int_equal(g_mkdir("kept", 0700), 0);
    g_autoptr(CbRotation) rotation = cb_rotation_open("kept", 1, (uid_t)-1, (gid_t)-1, NULL);
    assert_true(write_look(rotation, 1));
    assert_int_equal(g_rename("kept", "away"), 0);
    write_file("kept", "in the way");
    assert_false(write_look(rotation, 11));
    assert_int_equal(g_unlink("kept"), 0);
    assert_int_equal(g_rename("away", "kept"), 0);
    assert_true(write_look(rotation, 111));
    assert_text(
        run("ls kept | wc -l; report kept/* --format csv --columns count | tail -1; rm -r kept", 0),
        "1\n\"main\",\"main\",110\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_counters),
        cmocka_unit_test(each_metric_of_the_table_has_its_series),
        cmocka_unit_test(a_bound_counts_exactly_what_is_at_or_below_it),
        cmocka_unit_test(cardinality_is_bounded_and_nothing_is_lost),
        cmocka_unit_test(labels_keep_names_apart),
        SCRATCH_TEST(an_interval_that_cannot_be_written_goes_into_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
