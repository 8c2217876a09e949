/* The fast path leaves what fold_mark would have, and takes the usual marks in any order of
 * siblings. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

#include <string.h>

#define SEEDS 40
#define DRAINS 12
#define MARKS_PER_DRAIN 2000
#define POOL_SIZE 4096
#define MAX_DEPTH 3

/* Before an MPI call's end: its traffic, and now and then the end of a burst, or that it was long.
 */
static void write_call_entries(Program *program, GRand *rand)
{
    const uint64_t class = CALI_ABI_CALL_CLASS(CALI_ABI_POINT_TO_POINT, random_below(rand, 3), 0);
    if (random_below(rand, 20) == 0)
        program_put(program, 0, CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_BURST, 7));
    program_put(program, random_bits(rand, 64),
                CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL | random_below(rand, 1024), class));
    if (random_below(rand, 20) == 0)
        program_put(program, 0,
                    CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_BURST | CALI_ABI_LONG_CALL, 7));
}

/* Nested visits of a few names. One mark in `odd` is out of the ordinary, or plain wrong. */
static void write_marks(Program *program, GRand *rand, uint64_t *stamp, uint32_t odd)
{
    const uint32_t time_bits = 4 + random_below(rand, 22);
    for (int i = 0; i < MARKS_PER_DRAIN; i++) {
        const uint32_t depth = program_depth(program);
        uint64_t word;
        if (depth == 0 || (depth < MAX_DEPTH && g_rand_boolean(rand))) {
            program_push(program, NAME(random_below(rand, 3)));
            word = CALI_ABI_WORD(CALI_ABI_OP_BEGIN, depth, program->record.stack[depth].name);
        } else {
            if (program->record.stack[depth - 1].name == NAME(0))
                write_call_entries(program, rand);
            program_pop(program);
            word = CALI_ABI_WORD(CALI_ABI_OP_END, depth - 1, program->record.stack[depth - 1].name);
        }
        *stamp += random_bits(rand, time_bits);
        const struct cali_abi_mark oddities[] = {
            {*stamp, word ^ 1ULL << random_below(rand, 22)},
            {*stamp, word | CALI_ABI_WORD(0, CALI_ABI_IS_ITERATION, 0)},
            {*stamp - random_bits(rand, 30), word},
            {*stamp ^ 1ULL << (40 + random_below(rand, 24)), word},
            {*stamp, CALI_ABI_OP_VALUE},
            {*stamp, CALI_ABI_OP_PAUSE + random_below(rand, 2)},
            {*stamp, 0},
            {*stamp, UINT64_MAX},
        };
        const struct cali_abi_mark mark =
            random_below(rand, odd) ? (struct cali_abi_mark){*stamp, word}
                                    : oddities[random_below(rand, G_N_ELEMENTS(oddities))];
        program_put(program, mark.stamp, mark.word);
    }
}

static void fold_one_by_one(Program *program)
{
    struct cb_thread *thread = program->thread;
    while (thread->read < program->record.head.written) {
        const struct cali_abi_mark *mark =
            &program->record.ring[thread->read++ % CALI_ABI_RING_SIZE];
        fold_mark(thread, mark->stamp, mark->word, program->now_ns);
    }
}

#define APPEND(figures, ...)                                                                       \
    g_array_append_vals(figures, (const uint64_t[]){__VA_ARGS__},                                  \
                        sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

/* Everything that the loader would read. */
static GArray *figures_of(const struct cb_thread *thread)
{
    GArray *figures = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    APPEND(figures, thread->top, thread->marks, thread->last_ns, thread->clock_ns,
           thread->overhead_ns, thread->mismatched_ends, thread->past_stop);
    g_array_append_vals(figures, thread->lost, CB_LOST_CAUSES);
    for (const struct cb_node *open = node_at(thread->top); open->parent;
         open = node_at(open->parent))
        APPEND(figures, open->began_ns, open->depth, open->partial, (uint64_t)open->iteration);
    for (uint32_t index = thread->nodes; index; index = node_at(index)->next) {
        const struct cb_node *node = node_at(index);
        APPEND(figures, node->name, node->parent, node->self_ns, node->count, node->sum_ns,
               node->min_ns, node->max_ns, node->squares_low, node->squares_high,
               (uint64_t)node->slowest_iteration, node->partial_count,
               node->call_state != CB_NO_CALL);
        for (uint32_t at = node->buckets; at; at = bucket_at(at)->next)
            g_array_append_vals(figures, bucket_at(at),
                                sizeof(struct cb_log2_bucket) / sizeof(uint64_t));
    }
    return figures;
}

static GArray *record(guint32 seed, gboolean with_fast_path)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(Program) program = program_new();
    host_start(seed % 8 ? POOL_SIZE : 20, seed % 7 ? POOL_SIZE : 100, 1);
    /* From a counter of 25 MHz to one of 5 GHz, and never a round figure. */
    CONTROL.ns_per_tick =
        (uint64_t)((1 << CB_CLOCK_SHIFT) * g_rand_double_range(rand, 0.2, seed % 4 ? 0.5 : 40));
    CONTROL.mark_cost_ns = random_below(rand, 12);
    program_attach(program);

    uint64_t stamp = CONTROL.counter_base + random_bits(rand, 44);
    for (int drain = 1; drain <= DRAINS; drain++) {
        const uint64_t before_ns = ticks_to_ns(stamp);
        write_marks(program, rand, &stamp, seed % 2 ? 20 : 500);
        program->now_ns = ticks_to_ns(stamp);
        if (drain == DRAINS)
            CONTROL.stop_ns = (before_ns + program->now_ns) / 2;
        if (with_fast_path)
            assert_true(program_drain(program));
        else
            fold_one_by_one(program);
    }
    return figures_of(program->thread);
}

static void test_same_as_one_by_one(void **state G_GNUC_UNUSED)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GArray) quick = record(seed, TRUE);
        g_autoptr(GArray) slow = record(seed, FALSE);
        assert_int_equal(quick->len, slow->len);
        assert_memory_equal(quick->data, slow->data, slow->len * sizeof(uint64_t));
    }
}

static void visit(Program *program, uint64_t name)
{
    program_begin(program, name, 0);
    program_run(program, 100);
    program_end(program, 1);
}

static void test_known_paths_in_any_order(void **state G_GNUC_UNUSED)
{
    const uint32_t siblings = 1000, visits = 30 * CB_CHUNK / 2;
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autoptr(Program) program = program_new();
    host_start(POOL_SIZE, POOL_SIZE, 1);
    program_attach(program);
    for (uint32_t i = 0; i < siblings; i++)
        visit(program, NAME(i));
    assert_true(program_drain(program));

    host.steps = 0;
    for (uint32_t i = 0; i < visits; i++)
        visit(program, NAME(random_below(rand, siblings)));
    assert_true(program_drain(program));
    assert_in_range(host.steps, 30, 32); /* one a chunk */
    program_finish(program);
    assert_matches_model(program);
}

static void test_short_calls_of_any_class(void **state G_GNUC_UNUSED)
{
    const uint64_t calls = 10ULL * CB_CHUNK;
    g_autoptr(Program) program = program_new();
    host_start(POOL_SIZE, POOL_SIZE, 1);
    program_attach(program);
    for (int round = 0; round < 2; round++) {
        host.steps = 0;
        for (uint64_t i = 0; i < calls; i++) {
            program_begin(program, NAME(0), 0);
            program_run(program, 100);
            program_put(program, 3ULL << 32 | UINT32_MAX,
                        CALI_ABI_WORD(CALI_ABI_OP_VALUE,
                                      CALI_ABI_CALL | 31 << CALI_ABI_MESSAGE_BITS | 1,
                                      CALI_ABI_CALL_CLASS(CALI_ABI_COLLECTIVE, i % 2, 8)));
            program_end(program, 1);
        }
        assert_true(program_drain(program));
    }
    assert_in_range(host.steps, 30, 30 * 2 + 2); /* a chunk may end between an entry and its mark */
    const struct cb_node *like = node_at(program->thread->nodes);
    const struct cb_like_calls expected = {
        calls, {calls * UINT32_MAX, calls * 3, calls, calls * 31}, 101};
    assert_memory_equal(&like->like, &expected, sizeof expected);
    assert_int_equal(like->self_ns, calls * 100);
    assert_int_equal(program->thread->marks, 4 * calls);
}

static void test_table_of_logarithms(void **state G_GNUC_UNUSED)
{
    for (uint64_t value = 1; value < G_N_ELEMENTS(floor_log2_of); value++)
        assert_int_equal(floor_log2_of[value], floor_log2(value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_same_as_one_by_one),
        cmocka_unit_test(test_known_paths_in_any_order),
        cmocka_unit_test(test_short_calls_of_any_class),
        cmocka_unit_test(test_table_of_logarithms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
