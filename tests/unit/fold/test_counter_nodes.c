/* The names in --counters, and what becomes of the kernel's readings. */
#include "loader/tables/nodes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

/* The codes are those that `perf stat -vv` prints. */
static void names_are_perfs(void **state G_GNUC_UNUSED)
{
    static const struct {
        const char *given, *name;
        uint32_t type;
        uint64_t config;
    } cases[] = {
        {"cpu-cycles", "cycles", 0, 0},
        {"branch-misses:u", "branch-misses:u", 0, 5},
        {"migrations", "cpu-migrations", 1, 4},
        {"l1-dcache-load-misses", "L1-dcache-load-misses", 3, 0x10000},
        {"LLC-stores", "LLC-stores", 3, 0x102},
        {"dTLB-prefetch-misses", "dTLB-prefetch-misses", 3, 0x10203},
        {"r1C2", "r01c2", 4, 0x1c2},
    };
    CbPerfEvent event;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_true(cb_perf_event_parse(cases[i].given, &event, NULL));
        assert_string_equal(event.name, cases[i].name);
        assert_int_equal(event.attr.type, cases[i].type);
        assert_int_equal(event.attr.config, cases[i].config);
        assert_int_equal(event.attr.exclude_kernel, g_str_has_suffix(cases[i].name, ":u"));
    }
    static const char *const wrong[] = {"", "r", "rxyz", "cycles:p", "cs:u", "r11112222333344445"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_false(cb_perf_event_parse(wrong[i], &event, NULL));
}

static void a_list_drops_repeats_and_has_a_limit(void **state G_GNUC_UNUSED)
{
    CbCounterList list = {0};
    assert_true(cb_counter_list_add(&list, "cycles, cpu-cycles,io,", NULL));
    assert_true(list.n_events == 1 && list.io && !list.syscalls);
    assert_true(cb_counter_list_add(&list, "r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re,rf", NULL));
    assert_false(cb_counter_list_add(&list, "r10", NULL));
}

static void a_multiplexed_count_is_scaled_and_flagged(void **state G_GNUC_UNUSED)
{
    CbCounterList list = {0};
    CbMetrics metrics = {0};
    uint64_t value = 0;
    assert_true(cb_counter_list_add(&list, "cycles,instructions", NULL));
    struct cb_node node = {.name = CB_COUNTER_KEY(CB_EVENTS, 1),
                           .reading = {UINT64_C(3) << 40, UINT64_C(4) << 40, UINT64_C(1) << 40}};
    cb_node_add_exact_counters(&list, &node, &metrics);
    cb_node_add_counter(&list, &node, 0, &metrics);
    assert_true(cb_counters_get(&metrics.counters, "counter.instructions", &value));
    assert_int_equal(value, UINT64_C(12) << 40);
    assert_true(cb_counters_get(&metrics.counters, "counter.estimated#instructions", &value));
    assert_int_equal(value, UINT64_C(9) << 40);
    assert_false(cb_counters_get(&metrics.counters, "counter.cycles", &value));
    cb_metrics_clear(&metrics);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_perfs),
        cmocka_unit_test(a_list_drops_repeats_and_has_a_limit),
        cmocka_unit_test(a_multiplexed_count_is_scaled_and_flagged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
