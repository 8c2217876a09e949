/* The expected values are SciPy 1.10's, unless they follow from a formula. */
#include "tests/unit/compare/made_up.h"
#include "tools/diff/statistics.h"

#include <math.h>

#define SUMMARY(...)                                                                               \
    cb_summarise((const double[]){__VA_ARGS__}, G_N_ELEMENTS(((const double[]){__VA_ARGS__})))
#define EIGHT_RUNS SUMMARY(1012, 987, 1003, 1041, 969, 995, 1022, 1008)

static void students_distribution(void **state G_GNUC_UNUSED)
{
    for (int power = -10; power < 12; power++) {
        const double t = ldexp(1.3, power);
        assert_close(cb_student_tails(t, 1), 2 * atan(1 / t) / G_PI);
        assert_close(cb_student_tails(-t, 2), 1 - t / sqrt(2 + t * t));
    }
    assert_close(cb_student_tails(0, 5), 1);
    assert_close(cb_student_tails(2, 3.7), 0.12181720190523394);
    assert_close(cb_student_tails(30, 18), 8.016968967131114e-17);

    const double critical[][2] = {{1, 12.706204736},   {2, 4.302652730},    {4, 2.776445105},
                                  {9, 2.262157163},    {12.5, 2.169185943}, {30, 2.042272456},
                                  {1000, 1.962339081}, {99999, 1.959987708}};
    for (size_t i = 0; i < G_N_ELEMENTS(critical); i++)
        assert_close(cb_student_critical(critical[i][0]), critical[i][1]);
}

static void summaries(void **state G_GNUC_UNUSED)
{
    const CbSummary eight = EIGHT_RUNS;
    assert_close(eight.median, 1005.5);
    assert_close(eight.mean, 1004.625);
    assert_close(eight.stddev, 21.928047923020547);
    assert_close(eight.min, 969);
    assert_close(eight.max, 1041);
    assert_close(eight.median_deviation, 13.5);
    assert_close(cb_summary_margin(&eight), 18.33230682962827);
    assert_close(SUMMARY(1e15 + 1, 1e15 + 2, 1e15 + 3).stddev, 1);

    const CbSummary one = SUMMARY(7);
    assert_close(one.median, 7);
    assert_true(isnan(one.stddev) && isnan(cb_summary_margin(&one)));
}

static void outliers(void **state G_GNUC_UNUSED)
{
    const CbSummary eight = EIGHT_RUNS; /* the fence is 3.5 * 13.5 / 0.6745 = 70.05 away */
    assert_false(cb_is_outlier(&eight, 1075));
    assert_true(cb_is_outlier(&eight, 1076));
    assert_true(cb_is_outlier(&eight, 935));
    const CbSummary few = SUMMARY(10, 10, 11, 500), steady = SUMMARY(1000, 1000, 1000, 1000, 1001);
    assert_false(cb_is_outlier(&few, 500));
    assert_false(cb_is_outlier(&steady, 1001));
}

static void tests_of_means(void **state G_GNUC_UNUSED)
{
    const CbSummary eight = EIGHT_RUNS;
    const CbSummary slower = SUMMARY(1050, 1110, 1004, 1093, 1075, 1139, 1021, 1066);
    assert_close(cb_test_means(&eight, &slower).p, 0.004071050828910986);
    assert_close(cb_test_means(&slower, &eight).margin, 39.24976363744117);

    const CbSummary narrow = SUMMARY(1031, 1033, 1036), wide = SUMMARY(990, 1100, 1210);
    assert_close(cb_test_means(&eight, &narrow).p, 0.05637529897899037); /* Student's */
    assert_close(cb_test_means(&eight, &wide).p, 0.2710606685977576);    /* Welch's */

    const CbSummary zeros = SUMMARY(0, 0), ones = SUMMARY(1, 1), many = SUMMARY(90, 90);
    assert_close(cb_test_means(&zeros, &zeros).p, 1);
    assert_true(cb_test_means(&zeros, &ones).p > 0.05);
    assert_true(cb_test_means(&zeros, &many).p < 0.001);
}

static void holms_correction(void **state G_GNUC_UNUSED)
{
    double p[] = {0.04, 0.01, 0.6, 0.03, 0.005, 0.7};
    const double expected[] = {0.12, 0.05, 1, 0.12, 0.03, 1};
    cb_holm_adjust((double *[]){p, p + 1, p + 2, p + 3, p + 4, p + 5}, G_N_ELEMENTS(p));
    for (size_t i = 0; i < G_N_ELEMENTS(p); i++)
        assert_close(p[i], expected[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_distribution),
        cmocka_unit_test(summaries),
        cmocka_unit_test(outliers),
        cmocka_unit_test(tests_of_means),
        cmocka_unit_test(holms_correction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
