/* Time series of iterations. */
#include "tests/unit/tools/support.h"

static char *series_text(const CbSeries *series)
{
    GString *out = g_string_new(NULL);
    cb_series_append(out, series);
    return g_string_free(out, FALSE);
}

static void a_series_stays_small_and_whole(void **state G_GNUC_UNUSED)
{
    CbSeries series = {0};
    for (uint64_t n = 1; n <= 3000; n++) {
        cb_series_add(&series, (int64_t)n - 10, n);
        assert_in_range(series.n_spans, MIN(n, CB_MAX_SPANS / 2 + 1), CB_MAX_SPANS);
        for (uint32_t i = 0; i < series.n_spans; i++) {
            const uint64_t first = i * series.width + 1;
            const uint64_t last = MIN(first + series.width - 1, n);
            const CbSpan expected = {(int64_t)first - 10, last - first + 1,
                                     (first + last) * (last - first + 1) / 2, last};
            assert_memory_equal(&series.spans[i], &expected, sizeof expected);
        }
    }
    cb_series_clear(&series);
}

static void threads_are_laid_over_each_other(void **state G_GNUC_UNUSED)
{
    const char *const parts[] = {"1 0:1:5:5 1:1:7:7 2:1:1:1", "2 0:2:20:15 2:2:30:16 4:1:9:9  "};
    for (int first = 0; first < 2; first++) {
        CbSeries sum = {0};
        assert_true(cb_series_parse(parts[first], &sum));
        assert_true(cb_series_parse(parts[1 - first], &sum));
        assert_text(series_text(&sum), "2 0:4:32:15 2:3:31:16 4:1:9:9");
        cb_series_clear(&sum);
    }
}

static void nonsense_is_refused(void **state G_GNUC_UNUSED)
{
    const char *const texts[] = {"",    "0 0:1:1:1", "3 0:1:1:1", "1 0:1:1",
                                 "1 x", "1 -",       "1 0:1:1:1x"};
    CbSeries series = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_false(cb_series_parse(texts[i], &series));
    assert_int_equal(series.n_spans, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_series_stays_small_and_whole),
        cmocka_unit_test(threads_are_laid_over_each_other),
        cmocka_unit_test(nonsense_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
