/* Running out of room loses detail, but no time, and every loss is counted. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

#define SEEDS 20
#define ROOMY 16384

static void walk_and_close(Program *program, guint32 seed, const struct walk *walk)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    program_attach(program);
    walk_randomly(program, rand, walk);
    while (program_depth(program))
        program_end(program, 1);
    program_finish(program);
    assert_sound(program->thread);
}

static void test_out_of_nodes(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(Program) program = program_new();
        host_start(seed * seed, ROOMY, 1);
        walk_and_close(program, seed, &(struct walk){5000, 8, 5, 16, WALK_WAITS | WALK_TRAPS});

        const struct cb_thread *thread = program->thread;
        uint64_t visits = 0;
        for (uint32_t at = thread->nodes; at; at = node_at(at)->next) {
            if (node_at(at)->name == CB_NAME_OVERFLOW)
                continue;
            assert_non_null(path_of(program, at));
            assert_visits_match(node_at(at), path_of(program, at));
            visits += node_at(at)->count;
        }
        assert_int_not_equal(thread->lost[CB_LOST_PATHS], 0);
        assert_int_equal(2 * visits + thread->lost[CB_LOST_PATHS], program->model.marks);
        assert_int_equal(thread->clock_ns + program->model.overhead_ns, program->now_ns);
    }
}

static void test_out_of_buckets(void **state G_GNUC_UNUSED)
{
    g_autoptr(Program) program = program_new();
    host_start(ROOMY, 20, 1);
    walk_and_close(program, 1, &(struct walk){5000, 3, 3, 30, 0});

    assert_int_not_equal(program->thread->lost[CB_LOST_HISTOGRAM], 0);
    for (uint32_t at = program->thread->nodes; at; at = node_at(at)->next)
        assert_visits_match(node_at(at), path_of(program, at));
}

static void test_endless_names_leave_room_for_others(void **state G_GNUC_UNUSED)
{
    const uint32_t size = 1000, names = 5 * size;
    g_autoptr(Program) greedy = program_new();
    host_start(size, ROOMY, 2);
    program_attach(greedy);
    for (uint32_t i = 0; i < names; i++) {
        program_begin(greedy, NAME(i), 0);
        program_run(greedy, 10);
        program_end(greedy, 1);
    }
    program_finish(greedy);

    const struct cb_node *rest = child_of(greedy->thread, greedy->thread->root, CB_NAME_OVERFLOW);
    assert_in_range(names - rest->count, size * 4 / 5 - 2, size * 4 / 5);
    assert_int_equal(rest->self_ns, 10 * rest->count);
    assert_int_equal(greedy->thread->lost[CB_LOST_PATHS], 2 * rest->count);

    g_autoptr(Program) modest = program_new();
    walk_and_close(modest, 1, &(struct walk){5000, 3, 4, 16, 0});
    assert_matches_model(modest);
}

static void test_out_of_threads(void **state G_GNUC_UNUSED)
{
    host_start(1, 1, 2);
    assert_int_equal(new_thread(new_process(1), 1, 0), 1);

    /* No node for a root: the thread goes to the loader, which alone gives things back. */
    assert_int_equal(new_thread(new_process(2), 2, 0), 0);
    assert_int_equal(thread_at(2)->state, CB_RETIRED);
    assert_int_equal(CONTROL.retirements, 1);

    assert_int_equal(new_thread(new_process(3), 3, 0), 0);
    assert_int_equal(CONTROL.pools[CB_POOL_THREADS].available, 0);
}

static void *take_all(void *unused G_GNUC_UNUSED)
{
    for (uint32_t index; (index = pool_take(CB_POOL_BUCKETS, 0, CB_FAIR_SHARE));)
        __atomic_add_fetch(&bucket_at(index)->tag, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void test_rivals_never_share_an_element(void **state G_GNUC_UNUSED)
{
    const uint32_t size = 500000;
    GThread *rivals[4];
    host_start(1, size, 1);
    for (size_t i = 0; i < G_N_ELEMENTS(rivals); i++)
        rivals[i] = g_thread_new("rival", take_all, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rivals); i++)
        g_thread_join(rivals[i]);

    for (uint32_t index = 1; index <= size; index++)
        assert_int_equal(bucket_at(index)->tag, 1);
    assert_int_equal(CONTROL.pools[CB_POOL_BUCKETS].available, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_out_of_nodes),
        cmocka_unit_test(test_out_of_buckets),
        cmocka_unit_test(test_endless_names_leave_room_for_others),
        cmocka_unit_test(test_out_of_threads),
        cmocka_unit_test(test_rivals_never_share_an_element),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
