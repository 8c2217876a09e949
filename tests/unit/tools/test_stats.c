#include "tests/unit/tools/support.h"

#include <math.h>
#include <stdlib.h>

static int compare_durations(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void buckets_follow_the_formula(void **state G_GNUC_UNUSED)
{
    assert_int_equal(cb_stats_bucket_of(0), 0);
    assert_int_equal(cb_stats_bucket_of(1), 14);
    assert_int_equal(cb_stats_bucket_of(2), 21);
    assert_int_equal(cb_stats_bucket_of(1023), 140);
    assert_int_equal(cb_stats_bucket_of(1535), 147);
    assert_int_equal(cb_stats_bucket_of(UINT64_MAX), 64 * 14 - 1);
}

static void merged_parts_give_the_statistics_of_the_whole(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        uint64_t durations[500];
        size_t n = (size_t)g_rand_int_range(rand, 2, G_N_ELEMENTS(durations));
        double most_log2 = g_rand_double_range(rand, 1, 40);
        CbStats parts[3] = {0};
        double mean = 0;
        for (size_t i = 0; i < n; i++) {
            durations[i] = (uint64_t)exp2(g_rand_double_range(rand, 0, most_log2));
            mean += (double)durations[i] / (double)n;
            cb_stats_add(&parts[g_rand_int_range(rand, 0, 3)], durations[i]);
        }
        CbStats all = {0};
        for (int i = 0; i < 3; i++) {
            cb_stats_merge(&all, &parts[i]);
            cb_stats_clear(&parts[i]);
        }

        qsort(durations, n, sizeof *durations, compare_durations);
        double squares = 0;
        for (size_t i = 0; i < n; i++)
            squares += pow((double)durations[i] - mean, 2);
        double stddev = sqrt(squares / (double)(n - 1));
        assert_int_equal(all.count, n);
        assert_int_equal(all.min_ns, durations[0]);
        assert_int_equal(all.max_ns, durations[n - 1]);
        assert_true(fabs(cb_stats_stddev_ns(&all) - stddev) <= 1e-9 * (stddev + 1));
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t found = 0;
            size_t rank = (n * percent + 99) / 100;
            double truth = (double)durations[rank - 1];
            assert_true(cb_stats_percentile(&all, percent, &found));
            assert_true(fabs((double)found - truth) <= 0.036 * truth + 1);
        }
        cb_stats_clear(&all);
    }
}

static void long_steady_durations_keep_their_deviation(void **state G_GNUC_UNUSED)
{
    CbStats stats = {0};
    for (uint64_t i = 0; i < 3; i++)
        cb_stats_add(&stats, UINT64_C(1000000000000) + 10 * i);
    assert_true(fabs(cb_stats_stddev_ns(&stats) - 10) < 0.01);
    cb_stats_clear(&stats);
}

static void a_short_histogram_has_no_percentiles(void **state G_GNUC_UNUSED)
{
    CbStats stats = {0};
    uint64_t found = 0;
    assert_false(cb_stats_percentile(&stats, 50, &found));
    cb_stats_add(&stats, 100);
    stats.count++;
    assert_false(cb_stats_percentile(&stats, 50, &found));
    cb_stats_clear(&stats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_follow_the_formula),
        cmocka_unit_test(merged_parts_give_the_statistics_of_the_whole),
        cmocka_unit_test(long_steady_durations_keep_their_deviation),
        cmocka_unit_test(a_short_histogram_has_no_percentiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
