/* The differences between snapshots of a recording. */
#include "loader/model/profile.h"
#include "tests/unit/tools/support.h"
#include "tools/analysis/totals.h"

#include <math.h>

static CbProfile *step(CbProfile **reached, CbProfile *snapshot, gboolean keep_idle)
{
    CbProfile *now = cb_totals_of(snapshot, NULL);
    CbProfile *gain = cb_totals_gain(*reached, now, keep_idle);
    cb_profile_free(snapshot);
    cb_profile_free(*reached);
    *reached = now;
    return gain;
}

static CbProfile *snapshot_with(int64_t pid, uint64_t count, uint64_t self_ns)
{
    CbProfile *snapshot = new_profile();
    CbMetrics *row =
        add_row(snapshot, add_thread(snapshot, "app", pid, pid), "main", count, self_ns);
    cb_counters_add(&row->counters, CB_ATTRIBUTE(READS), self_ns);
    cb_counters_add(&row->counters, CB_ATTRIBUTE(MAX_RSS), 4096);
    cb_profile_health(snapshot)->overhead_ns = self_ns;
    return snapshot;
}

static void a_forecast_that_was_ahead_is_not_counted_twice(void **state G_GNUC_UNUSED)
{
    const uint64_t snapshots[] = {100, 90, 95, 130}, gains[] = {100, 0, 0, 30};
    g_autoptr(CbProfile) reached = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(snapshots); i++) {
        /* The process ends, and is summed with others. */
        g_autoptr(CbProfile) gain =
            step(&reached, snapshot_with(i < 2 ? 7 : 0, 1, snapshots[i]), TRUE);
        const CbMetrics *row = &find_row(gain, "main")->metrics;
        uint64_t reads, resident;
        assert_int_equal(row->self_ns, gains[i]);
        assert_int_equal(row->count, i == 0);
        assert_true(cb_counters_get(&row->counters, CB_ATTRIBUTE(READS), &reads));
        assert_int_equal(reads, gains[i]);
        assert_true(cb_counters_get(&row->counters, CB_ATTRIBUTE(MAX_RSS), &resident));
        assert_int_equal(resident, 4096);
        assert_int_equal(cb_profile_health(gain)->overhead_ns, gains[i]);
    }
}

static void idle_rows_can_be_left_out(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) reached = NULL;
    g_autoptr(CbProfile) first = step(&reached, snapshot_with(7, 1, 100), FALSE);
    g_autoptr(CbProfile) second = step(&reached, snapshot_with(7, 1, 100), FALSE);
    assert_int_equal(cb_profile_contents(first)->rows->len, 1);
    assert_int_equal(cb_profile_contents(second)->rows->len, 0);
}

static CbProfile *snapshot_with_visits(const CbStats *visits)
{
    CbProfile *snapshot = new_profile();
    CbMetrics *row = add_row(snapshot, add_thread(snapshot, "app", 7, 7), "main", visits->count, 1);
    cb_stats_merge(&row->visits, visits);
    return snapshot;
}

static void assert_near(double value, double expected, double share)
{
    assert_true(fabs(value - expected) <= share * expected + 1);
}

static void statistics_are_those_of_the_interval(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    g_autoptr(CbProfile) reached = NULL;
    CbStats all = {0};
    for (int round = 0; round < 200; round++) {
        CbStats new = {0};
        const int power = g_rand_int_range(random, 4, 20);
        for (int n = g_rand_int_range(random, 1, 40); n > 0; n--)
            cb_stats_add(&new, (uint64_t)g_rand_int_range(random, 1 << power, 8 << power));
        cb_stats_merge(&all, &new);
        g_autoptr(CbProfile) gain = step(&reached, snapshot_with_visits(&all), TRUE);
        const CbStats *got = &find_row(gain, "main")->metrics.visits;
        assert_int_equal(got->count, new.count);
        assert_int_equal(got->sum_ns, new.sum_ns);
        assert_int_equal(got->n_buckets, new.n_buckets);
        for (uint32_t i = 0; i < new.n_buckets; i++) {
            assert_int_equal(got->buckets[i].bucket, new.buckets[i].bucket);
            assert_int_equal(got->buckets[i].count, new.buckets[i].count);
        }
        assert_near((double)got->min_ns, (double)new.min_ns, 0.036);
        assert_near((double)got->max_ns, (double)new.max_ns, 0.036);
        assert_near(cb_stats_stddev_ns(got), cb_stats_stddev_ns(&new), 0.01);
        cb_stats_clear(&new);
    }
    cb_stats_clear(&all);
}

static void a_histogram_read_as_it_changed_loses_nothing(void **state G_GNUC_UNUSED)
{
    /* The second snapshot misses a bucket that the first had. */
    const uint64_t snapshots[][2] = {{3, 1}, {5, 0}, {6, 2}};
    g_autoptr(CbProfile) reached = NULL;
    CbStats sum = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(snapshots); i++) {
        CbStats visits = {0};
        for (uint64_t n = 0; n < snapshots[i][0] + snapshots[i][1]; n++)
            cb_stats_add(&visits, n < snapshots[i][0] ? 100 : 9000);
        g_autoptr(CbProfile) gain = step(&reached, snapshot_with_visits(&visits), TRUE);
        cb_stats_merge(&sum, &find_row(gain, "main")->metrics.visits);
        cb_stats_clear(&visits);
    }
    assert_int_equal(sum.count, 8);
    assert_int_equal(sum.buckets[0].count, 6);
    assert_int_equal(sum.buckets[1].count, 2);
    cb_stats_clear(&sum);
}

static CbProfile *snapshot_with_samples(uint64_t count)
{
    CbProfile *snapshot = new_profile();
    const CbFrame *outer =
        cb_profile_frame(snapshot, NULL, &(CbFrame){.function = "f", .module = "m"});
    const CbFrame *inner =
        cb_profile_frame(snapshot, outer, &(CbFrame){.function = "g", .module = "m"});
    for (int pid = 1; pid <= 2; pid++)
        cb_profile_add_sample(snapshot, &(CbSample){add_thread(snapshot, "app", pid, pid),
                                                    make_path(snapshot, "a"), NULL, inner,
                                                    CB_SAMPLE_CPU, count, 10 * count});
    return snapshot;
}

static void samples_are_subtracted(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) reached = NULL;
    cb_profile_free(step(&reached, snapshot_with_samples(3), FALSE));
    g_autoptr(CbProfile) gain = step(&reached, snapshot_with_samples(8), FALSE);
    const GPtrArray *samples = cb_profile_contents(gain)->samples;
    assert_int_equal(samples->len, 1);
    const CbSample *sample = samples->pdata[0];
    assert_int_equal(sample->count, 10);
    assert_int_equal(sample->weight, 100);
    assert_string_equal(sample->stack->caller->function, "f");
}

static void threads_can_be_chosen(void **state G_GNUC_UNUSED)
{
    g_autoptr(CbProfile) snapshot = new_profile();
    add_row(snapshot, add_thread(snapshot, "a", 1, 1), "main", 1, 1);
    add_row(snapshot, add_thread(snapshot, "a", 1, 2), "main", 10, 1);
    add_row(snapshot, add_thread(snapshot, "a", 3, 3), "main", 100, 1);
    add_row(snapshot, add_thread(snapshot, "b", 4, 4), "main", 1000, 1);
    const CbChoice choices[] = {{"a", 0, 0}, {"a", 1, 0}, {"a", 1, 2}, {"b", 0, 0}};
    const uint64_t counts[] = {111, 11, 10, 1000};
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        g_autoptr(CbProfile) totals = cb_totals_of(snapshot, &choices[i]);
        assert_int_equal(cb_profile_contents(totals)->rows->len, 1);
        assert_int_equal(find_row(totals, "main")->metrics.count, counts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forecast_that_was_ahead_is_not_counted_twice),
        cmocka_unit_test(idle_rows_can_be_left_out),
        cmocka_unit_test(statistics_are_those_of_the_interval),
        cmocka_unit_test(a_histogram_read_as_it_changed_loses_nothing),
        cmocka_unit_test(samples_are_subtracted),
        cmocka_unit_test(threads_can_be_chosen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
