/* The fold does without wide integers and bit counts, which BPF lacks. The host has both. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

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

static void test_ticks(void **state G_GNUC_UNUSED)
{
    static const uint64_t megahertz[] = {1, 24, 1000, 2994, 5700};
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    for (uint32_t i = 0; i < 10000; i++) {
        const uint64_t ticks = random_bits(rand, i % 54);
        CONTROL.counter_base = random_bits(rand, 64);
        CONTROL.ns_a_tick = (1000ULL << CB_CLOCK_SHIFT) / megahertz[i % G_N_ELEMENTS(megahertz)];
        assert_int_equal(ticks_to_ns(CONTROL.counter_base + ticks),
                         (uint64_t)((wide)ticks * CONTROL.ns_a_tick >> CB_CLOCK_SHIFT));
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
    octave_at(node->octaves)->counts[0] = UINT32_MAX - 2;

    for (int i = 0; i < 5; i++)
        visit(program, 1023);
    assert_int_equal(histogram_total(node), UINT32_MAX + 3ULL);
    assert_int_equal(program->thread->lost[CB_LOST_HISTOGRAM], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_logarithm),
        cmocka_unit_test(test_squares),
        cmocka_unit_test(test_ticks),
        cmocka_unit_test(test_histogram_counts_past_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
