/* A program may write anything over its record. That must cost only its own figures. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

#define SEEDS 30
#define DRAINS 40
/* Each mark or frame may search the trie twice, and close one path, which searches its buckets. */
#define MAX_STEPS_A_DRAIN                                                                          \
    ((CALI_ABI_RING_SIZE + CALI_ABI_MAX_DEPTH + 1) * (2 * TRIE_DEPTH + MAX_BUCKETS + 5))

/* Pure noise is turned away by the first test, so most of these are nearly right. */
static struct cali_abi_mark garbage_mark(GRand *rand, uint64_t now_ns)
{
    const uint32_t op = random_below(rand, 2) ? CALI_ABI_OP_BEGIN : random_below(rand, 16);
    const uint64_t level = random_bits(rand, random_below(rand, 13));
    const uint64_t name = random_bits(rand, random_below(rand, 2) ? 3 : 48);
    struct cali_abi_mark mark = {stamp_of(now_ns - random_bits(rand, 20)),
                                 CALI_ABI_WORD(op, level, name)};
    if (random_below(rand, 10) == 0)
        mark.stamp = random_bits(rand, 64);
    if (random_below(rand, 10) == 0)
        mark.word = random_bits(rand, 64);
    return mark;
}

static void scribble(Program *program, GRand *rand)
{
    struct cali_abi_thread *record = &program->record;
    for (size_t i = 0; i < G_N_ELEMENTS(record->ring); i++)
        record->ring[i] = garbage_mark(rand, program->now_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(record->stack); i++)
        record->stack[i].name = random_bits(rand, random_below(rand, 500) ? 64 : 1);
    record->head.written += random_bits(rand, random_below(rand, 5) ? 11 : random_below(rand, 65));
    if (random_below(rand, 4) == 0)
        record->head.position = random_bits(rand, random_below(rand, 65));
}

static void test_scribbled_record(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(Program) scribbler = program_new();
        g_autoptr(Program) neighbour = program_new();
        host_start(seed % 2 ? 1000 : 30000, 30000, 2);
        host.tracing = seed % 3 == 0;
        program_attach(scribbler);
        program_attach(neighbour);

        for (int drain = 0; drain < DRAINS; drain++) {
            scribbler->now_ns += 1 << 20;
            scribble(scribbler, rand);
            host.steps = 0;
            assert_true(program_drain(scribbler));
            assert_in_range(host.steps, 0, MAX_STEPS_A_DRAIN);
            walk_randomly(neighbour, rand, &(struct walk){50, 2, 4, 16, WALK_WAITS});
        }
        assert_sound(scribbler->thread);
        assert_int_not_equal(scribbler->thread->lost[CB_LOST_CORRUPT], 0);
        assert_in_range(scribbler->thread->clock_ns, 1, scribbler->now_ns + CLOCK_SLACK_NS);
        assert_matches_model(neighbour);
    }
}

static void test_each_bad_mark_is_counted_and_skipped(void **state G_GNUC_UNUSED)
{
    g_autoptr(Program) program = program_new();
    host_start(16, 16, 1);
    const struct cali_abi_mark marks[] = {
        {stamp_of(0), CALI_ABI_OP_NONE},
        {stamp_of(0), CALI_ABI_WORD(CALI_ABI_OP_ESCAPE, 0, CALI_ABI_ESCAPES - 1)},
        {stamp_of(0), CALI_ABI_WORD(CALI_ABI_OP_BEGIN, 0, 0)},
        {stamp_of(0), CALI_ABI_WORD(CALI_ABI_OP_BEGIN, 0, CB_NAME_OVERFLOW)},
        {stamp_of(0), CALI_ABI_WORD(CALI_ABI_OP_BEGIN, CALI_ABI_MAX_LEVEL + 1, NAME(1))},
    };
    program_attach(program);
    program_begin(program, NAME(0), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        program_put(program, marks[i].stamp, marks[i].word);
    program->model.lost[CB_LOST_CORRUPT] = G_N_ELEMENTS(marks);
    program_run(program, 100);
    program_end(program, 1);
    program_finish(program);
    assert_matches_model(program);
}

/* Far ahead, before the recording, and a second back. */
static void test_stamps_that_jump_cost_only_the_open_visit_its_time(void **state G_GNUC_UNUSED)
{
    const uint64_t second_ns = 1000000000;
    const uint64_t jumps[] = {stamp_of(100 * second_ns), 0, stamp_of(second_ns)};
    for (size_t i = 0; i < G_N_ELEMENTS(jumps); i++) {
        g_autoptr(Program) program = program_new();
        host_start(16, 16, 1);
        program_attach(program);
        program_run(program, 2 * second_ns);
        program_begin(program, NAME(0), 0);
        for (uint64_t mark = 0; mark < 20; mark++)
            program_put(program, jumps[i] + mark * 100 * TICKS_A_NS,
                        CALI_ABI_WORD(mark % 2 ? CALI_ABI_OP_END : CALI_ABI_OP_BEGIN, 1, NAME(1)));
        program_run(program, 5000);
        assert_true(program_drain(program));
        const struct cb_node *outer = node_at(program->thread->top);
        const struct cb_node *inner = node_at(outer->last_child);
        assert_int_equal(inner->count + inner->partial_count, 10);
        assert_in_range(inner->min_ns, 99, 101);
        assert_in_range(inner->max_ns, 99, 101);
        assert_true(outer->partial);
        assert_int_equal(program->thread->lost[CB_LOST_CLOCK], 1 + inner->partial_count);
        assert_int_equal(program->thread->lost[CB_LOST_CORRUPT], 0);
    }
}

static void test_memory_that_is_no_record(void **state G_GNUC_UNUSED)
{
    g_autoptr(Program) program = program_new();
    host_start(16, 16, 1);
    program_attach(program);
    program_begin(program, NAME(0), 0);
    program->record.head.self++;
    assert_false(program_drain(program));
    assert_int_equal(program->thread->marks, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scribbled_record),
        cmocka_unit_test(test_each_bad_mark_is_counted_and_skipped),
        cmocka_unit_test(test_stamps_that_jump_cost_only_the_open_visit_its_time),
        cmocka_unit_test(test_memory_that_is_no_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
