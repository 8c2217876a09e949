/* The fold does without wide integers and bit counts, which BPF lacks. The host has both. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

#include <math.h>

typedef unsigned __int128 wide;

static void test_logarithm(void **state G_GNUC_UNUSED)
{
    for (uint32_t log = 0; log < 64; log++) {
        assert_int_equal(floor_log2(1ULL << log), log);
        assert_int_equal(floor_log2(UINT64_MAX >> (63 - log)), log);
    }
}

static void test_squares(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    struct cb_node node = {0};
    wide sum = 0;
    for (uint32_t i = 0; i < 100000; i++) {
        const uint64_t value = i < 64 ? UINT64_MAX >> i : random_bits(rand, 1 + i % 64);
        add_square(&node, value);
        sum += (wide)value * value;
        assert_int_equal(node.squares_low, (uint64_t)sum);
        assert_int_equal(node.squares_high, (uint64_t)(sum >> 64));
    }
}

static uint64_t random_double(GRand *rand, uint64_t near)
{
    static const uint64_t edges[] = {0, 1, (1ULL << 52) - 1, 1ULL << 52, INFINITE - 1, INFINITE};
    const uint64_t sign = (uint64_t)g_rand_boolean(rand) << 63;
    switch (g_rand_int_range(rand, 0, 4)) {
    case 0:
        return sign | edges[g_rand_int_range(rand, 0, G_N_ELEMENTS(edges))];
    case 1: /* close enough to cancel, or to round */
        return sign ^ near ^ random_bits(rand, g_rand_int_range(rand, 1, 59));
    default:
        return random_bits(rand, 64);
    }
}

static void test_adding_doubles(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (uint32_t i = 0; i < 500000; i++) {
        union {
            uint64_t bits;
            double value;
        } one = {random_double(rand, 0)}, other = {random_double(rand, one.bits)}, sum,
          found = {add_doubles(one.bits, other.bits)};
        sum.value = one.value + other.value;
        if (isnan(sum.value))
            assert_true(isnan(found.value));
        else
            assert_int_equal(found.bits, sum.bits);
        if (one.value < other.value)
            assert_true(rank_of(one.bits, CALI_ABI_VALUE_DOUBLE) <
                        rank_of(other.bits, CALI_ABI_VALUE_DOUBLE));
    }
}

static void test_series_halves(void **state G_GNUC_UNUSED)
{
    host_start(16, 16, 1);
    const uint32_t thread = new_thread(new_process(1), 1, 0);
    struct cb_node *top = node_at(thread_at(thread)->top);
    for (int64_t i = 0; i < 1000; i++) {
        top->iteration = i + 7;
        count_in_series(thread, (uint64_t)i);
    }
    const struct cb_series *series = series_at(top->series);
    assert_int_equal(series->count, 1000);
    assert_int_equal(series->shift, 4);
    for (uint64_t span = 0; span <= 1000 / 16; span++) {
        const uint64_t first = 16 * span, last = MIN(first + 15, 999);
        assert_int_equal(series->spans[span].first_iteration, first + 7);
        assert_int_equal(series->spans[span].sum_ns, (first + last) * (last - first + 1) / 2);
        assert_int_equal(series->spans[span].max_ns, last);
    }
}

static void test_ticks(void **state G_GNUC_UNUSED)
{
    static const uint64_t megahertz[] = {1, 24, 1000, 2994, 5700};
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (uint32_t i = 0; i < 10000; i++) {
        const uint64_t ticks = random_bits(rand, i % 54);
        CONTROL.counter_base = random_bits(rand, 64);
        CONTROL.ns_per_tick = (1000ULL << CB_CLOCK_SHIFT) / megahertz[i % G_N_ELEMENTS(megahertz)];
        assert_int_equal(ticks_to_ns(CONTROL.counter_base + ticks),
                         (uint64_t)((wide)ticks * CONTROL.ns_per_tick >> CB_CLOCK_SHIFT));
    }
}

static void visit(Program *program, uint64_t ns)
{
    program_begin(program, NAME(0), 0);
    program_run(program, ns);
    program_end(program, 1);
    program_finish(program);
}

static void test_histogram_counts_past_32_bits(void **state G_GNUC_UNUSED)
{
    g_autoptr(Program) program = program_new();
    host_start(16, 16, 1);
    program_attach(program);
    visit(program, 1023);
    const struct cb_node *node = child_of(program->thread, program->thread->root, NAME(0));
    bucket_at(node->buckets)->counts[0] = UINT32_MAX - 2;

    for (int i = 0; i < 5; i++)
        visit(program, 1023);
    assert_int_equal(histogram_total(node), UINT32_MAX + 3ULL);
    assert_int_equal(program->thread->lost[CB_LOST_HISTOGRAM], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_logarithm),      cmocka_unit_test(test_squares),
        cmocka_unit_test(test_adding_doubles), cmocka_unit_test(test_series_halves),
        cmocka_unit_test(test_ticks),          cmocka_unit_test(test_histogram_counts_past_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
