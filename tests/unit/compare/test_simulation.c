/* How often --fail-above is wrong, on seeded benchmarks that go through the whole comparison. */
#include "tests/unit/compare/made_up.h"
#include "tools/diff/diff.h"

#include <math.h>

#define SEED 20240607

typedef struct {
    const char *name;
    guint n_trials, n_regions, old_runs, new_runs;
    double noise;     /* each region's standard deviation, as a share of its time */
    gboolean skewed;  /* exponential instead of normal */
    double slow_down; /* of the first region, which is the smallest */
    double limit_percent;
} Case;

static double draw(GRand *random, gboolean skewed)
{
    const double exponential = -log(1 - g_rand_double(random));
    return skewed ? exponential - 1 : sqrt(2 * exponential) * cos(2 * G_PI * g_rand_double(random));
}

static CbSide *make_side(GRand *random, const Case *c, guint n_runs, double slow_down)
{
    g_autoptr(CbProfile) benchmark = new_benchmark();
    for (guint number = 1; number <= n_runs; number++) {
        CbProfile *recording = new_profile();
        const CbThread *thread = add_thread(recording, "solver", 1, 1);
        uint64_t elapsed_ns = 0;
        for (guint r = 0; r < c->n_regions; r++) {
            char name[16];
            g_snprintf(name, sizeof name, "r%u", r);
            const double usual_ns = 1e6 * (r + 1) * (r == 0 ? 1 + slow_down : 1);
            const uint64_t ns = (uint64_t)(usual_ns * (1 + c->noise * draw(random, c->skewed)));
            CbMetrics *row =
                cb_profile_row(recording, thread, cb_profile_path(recording, NULL, 0, name));
            *row = (CbMetrics){.self_ns = ns, .unknown = CB_UNKNOWN_COUNT};
            elapsed_ns += ns;
        }
        add_run(benchmark, number, recording, elapsed_ns);
    }
    CbSide *side = cb_side_new();
    assert_true(cb_side_add(side, benchmark, "made up", NULL) && cb_side_finish(side, NULL));
    return side;
}

static double failing_percent(Case c)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    guint n_failed = 0;
    for (guint trial = 0; trial < c.n_trials; trial++) {
        g_autoptr(CbSide) old_side = make_side(random, &c, c.old_runs, 0);
        g_autoptr(CbSide) new_side = make_side(random, &c, c.new_runs, c.slow_down);
        g_autoptr(CbDiff) diff =
            cb_diff_new(old_side, new_side,
                        &(CbDiffOptions){.has_limit = TRUE, .limit_percent = c.limit_percent});
        assert_int_equal(diff->n_tested, c.n_regions + 2);
        n_failed += diff->failures->len > 0;
    }
    print_message("%s: %u of %u fail\n", c.name, n_failed, c.n_trials);
    return 100.0 * n_failed / c.n_trials;
}

/* With a limit of 0, so that only the test holds failures back. */
static void identical_distributions_seldom_fail(void **state G_GNUC_UNUSED)
{
    const Case cases[] = {
        {"1 region", 2000, 1, 10, 10, 0.05, FALSE, 0, 0},
        {"20 regions", 1000, 20, 10, 10, 0.05, FALSE, 0, 0},
        {"100 regions", 400, 100, 10, 10, 0.05, FALSE, 0, 0},
        {"20 regions, skewed", 500, 20, 10, 10, 0.2, TRUE, 0, 0},
        {"20 regions, 3 runs a side", 1000, 20, 3, 3, 0.05, FALSE, 0, 0},
        {"20 regions, 3 runs against 30", 500, 20, 3, 30, 0.05, FALSE, 0, 0},
        {"20 regions, skewed, 20 runs against 4", 500, 20, 20, 4, 0.2, TRUE, 0, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_true(failing_percent(cases[i]) < 5);
}

static void a_slow_down_is_caught(void **state G_GNUC_UNUSED)
{
    const Case cases[] = {
        {"1 region 20% slower", 1000, 1, 10, 10, 0.05, FALSE, 0.2, 5},
        {"1 of 20 regions 20% slower", 500, 20, 10, 10, 0.05, FALSE, 0.2, 5},
        {"1 of 100 regions 20% slower", 200, 100, 10, 10, 0.05, FALSE, 0.2, 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_true(failing_percent(cases[i]) > 95);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(identical_distributions_seldom_fail),
        cmocka_unit_test(a_slow_down_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
