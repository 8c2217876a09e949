/* Things that happen in the middle of a mark, or at the edges of a recording. */
#include "tests/unit/fold/compare.h"

#define BEGIN(level, number) CALI_ABI_WORD(CALI_ABI_OP_BEGIN, level, NAME(number))
#define END(level) CALI_ABI_WORD(CALI_ABI_OP_END, level, 0)

static int set_up(void **state)
{
    host_start(64, 64, 1);
    *state = program_new();
    return 0;
}

static int tear_down(void **state)
{
    program_free(*state);
    return 0;
}

static const struct cb_node *outermost(const Program *program, uint32_t number)
{
    return child_of(program->thread, program->thread->root, NAME(number));
}

static void test_preempted_between_stamp_and_ring(void **state)
{
    Program *program = *state;
    program_attach(program);
    program_be_preempted(program, 5000);
    program_put(program, stamp_of(0), BEGIN(0, 0));
    program_run(program, 100);
    program_put(program, stamp_of(5100), END(0));
    program_finish(program);

    assert_int_equal(outermost(program, 0)->sum_ns, 5100);
    assert_int_equal(outermost(program, 0)->runqueue_ns, 5000);
    assert_int_equal(node_at(program->thread->root)->self_ns, 0);
}

static void test_a_wait_for_the_recorder_is_in_no_region(void **state)
{
    Program *program = *state;
    program_attach(program);
    program_put(program, stamp_of(0), BEGIN(0, 0));
    program_run(program, 100);
    assert_true(program_drain(program));
    program->thread->off_since_ns = program->now_ns;
    program->thread->sched_state = CB_HELD;
    program->now_ns += 5000;
    back_on_cpu(program->thread, program->now_ns);
    program_run(program, 30);
    program_put(program, stamp_of(5130), END(0));
    program_finish(program);

    assert_int_equal(outermost(program, 0)->sum_ns, 130);
    assert_int_equal(outermost(program, 0)->blocked_ns, 0);
    assert_int_equal(program->thread->held_ns, 5000);
}

/* The scheduler's hook takes 400 ns, after which the thread is off its CPU for `asleep_ns`. */
static uint64_t time_of_a_sleep(Program *program, uint64_t asleep_ns)
{
    program_attach(program);
    program_put(program, stamp_of(0), BEGIN(0, 0));
    program_event(program, 400);
    program->thread->switch_hook_ns = 400;
    program_sleep(program, asleep_ns, 0);
    program_put(program, stamp_of(program->now_ns), END(0));
    program_finish(program);
    assert_int_equal(outermost(program, 0)->blocked_ns, outermost(program, 0)->sum_ns);
    return outermost(program, 0)->sum_ns;
}

static void test_the_hook_at_its_start_does_not_shorten_a_sleep(void **state)
{
    assert_int_equal(time_of_a_sleep(*state, 5000), 5400);
}

static void test_nor_lengthen_one_that_was_over_by_then(void **state)
{
    assert_int_equal(time_of_a_sleep(*state, 0), 0);
}

static void test_attach_between_stack_and_ring(void **state)
{
    Program *program = *state;
    program_push(program, NAME(0));
    program_attach(program);
    program_put(program, stamp_of(0), BEGIN(0, 0));
    program_run(program, 70);
    program_end(program, 1);
    program_finish(program);

    assert_int_equal(outermost(program, 0)->count, 1);
    assert_int_equal(outermost(program, 0)->partial_count, 0);
    assert_int_equal(outermost(program, 0)->sum_ns, 70);
}

static void test_one_unheard_mark_at_the_start_is_no_loss(void **state)
{
    Program *program = *state;
    program_attach(program);
    program_push(program, NAME(0));
    program->record.head.position += CALI_ABI_UNRECORDED;
    program_finish(program);
    program_end(program, 1);
    program_finish(program);
    assert_int_equal(outermost(program, 0)->partial_count, 1);
    assert_int_equal(program->thread->lost[CB_LOST_BEFORE_ATTACH], 0);

    program->record.head.position += CALI_ABI_UNRECORDED;
    program_finish(program);
    assert_int_equal(program->thread->lost[CB_LOST_BEFORE_ATTACH], 1);
}

static void test_drain_between_operand_and_mark(void **state)
{
    Program *program = *state;
    program_attach(program);
    program_put(program, 42, CALI_ABI_OP_VALUE);
    program_finish(program);
    program_put(program, stamp_of(0), BEGIN(0, 0));
    program_put(program, stamp_of(0), END(0));
    program_finish(program);
    assert_int_equal(outermost(program, 0)->slowest_iteration, 42);
}

static void test_counter_behind_on_another_cpu(void **state)
{
    Program *program = *state;
    program_attach(program);
    program_run(program, 1000);
    program_put(program, stamp_of(500), BEGIN(0, 0));
    program_put(program, stamp_of(480), END(0));
    program_finish(program);

    assert_int_equal(outermost(program, 0)->count, 1);
    assert_int_equal(outermost(program, 0)->sum_ns, 0);
    assert_int_equal(program->thread->clock_ns, 1000);
}

static void test_unreadable_ring_is_read_later(void **state)
{
    Program *program = *state;
    program_attach(program);
    for (int i = 0; i < 100; i++) {
        program_begin(program, NAME(i % 2), 0);
        program_run(program, 10);
        program_end(program, 1);
    }
    host.readable_size = offsetof(struct cali_abi_thread, ring[2 * CB_CHUNK]);
    assert_false(drain_to(program->thread, &program->record.head, program->now_ns, 0));
    assert_int_equal(program->thread->marks, 2 * CB_CHUNK);
    program_finish(program);
    assert_matches_model(program);
}

static void test_nothing_counts_after_the_stop(void **state)
{
    Program *program = *state;
    program_attach(program);
    CONTROL.stop_ns = 250;
    for (int i = 0; i < 5; i++) {
        program_begin(program, NAME(0), 0);
        program_run(program, 100);
        program_end(program, 1);
    }
    program->record.head.position += 7 * CALI_ABI_UNRECORDED;
    assert_true(program_drain(program));

    assert_int_equal(outermost(program, 0)->count, 2);
    assert_ptr_equal(node_at(program->thread->top), outermost(program, 0));
    assert_int_equal(program->thread->lost[CB_LOST_BEFORE_ATTACH], 0);
}

static void test_more_mismatches_than_slots(void **state)
{
    Program *program = *state;
    program_attach(program);
    for (uint32_t pair = 0; pair < 2 * CB_MISMATCH_SLOTS; pair++)
        for (uint32_t i = 0; i <= pair; i++)
            program_mismatch(program, NAME(pair), NAME(pair + 1));
    program_finish(program);

    assert_matches_model(program);
    for (uint32_t pair = 0; pair < CB_MISMATCH_SLOTS; pair++) {
        const struct cb_mismatch *slot = &process_at(program->thread->process)->mismatches[pair];
        assert_int_equal(slot->ended, NAME(pair));
        assert_int_equal(slot->open, NAME(pair + 1));
        assert_int_equal(slot->count, pair + 1);
        assert_true(g_hash_table_contains(host.announced, (void *)slot->open));
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_preempted_between_stamp_and_ring),
        TEST(test_a_wait_for_the_recorder_is_in_no_region),
        TEST(test_the_hook_at_its_start_does_not_shorten_a_sleep),
        TEST(test_nor_lengthen_one_that_was_over_by_then),
        TEST(test_attach_between_stack_and_ring),
        TEST(test_one_unheard_mark_at_the_start_is_no_loss),
        TEST(test_drain_between_operand_and_mark),
        TEST(test_counter_behind_on_another_cpu),
        TEST(test_unreadable_ring_is_read_later),
        TEST(test_nothing_counts_after_the_stop),
        TEST(test_more_mismatches_than_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
