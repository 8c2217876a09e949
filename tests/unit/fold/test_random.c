/* Seeded random walks, each of which must leave the fold with exactly what the model has. */
#include "tests/unit/fold/compare.h"
#include "tests/unit/fold/walk.h"

#define SEEDS 12
#define POOL_SIZE 32768

struct scenario {
    struct walk walk;
    uint32_t open_at_attach;
    uint64_t mark_cost_ns;
    gboolean no_counter;
};

static void test_scenario(void **state)
{
    const struct scenario *scenario = *state;
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autoptr(Program) program = program_new();
        host_start(POOL_SIZE, POOL_SIZE, 1);
        CONTROL.mark_cost_ns = scenario->mark_cost_ns;
        if (scenario->no_counter)
            CONTROL.ns_per_tick = 0;

        /* What the program did before the recording is neither counted nor a loss. */
        program->record.head.written = random_bits(rand, 40);
        program->record.head.position = random_bits(rand, 30) * CALI_ABI_UNRECORDED;
        program_run(program, random_bits(rand, 30));
        for (uint32_t i = 0; i < scenario->open_at_attach; i++)
            program_push(program, NAME(random_below(rand, scenario->walk.names)));

        program_attach(program);
        walk_randomly(program, rand, &scenario->walk);
        assert_matches_model(program);
    }
}

static void test_deepest_stack(void **state G_GNUC_UNUSED)
{
    g_autoptr(Program) program = program_new();
    host_start(POOL_SIZE, POOL_SIZE, 1);
    while (program_depth(program) <= CALI_ABI_MAX_DEPTH)
        program_push(program, NAME(0));
    program_attach(program);
    program_end(program, CALI_ABI_MAX_DEPTH + 1);
    while (program_depth(program) <= CALI_ABI_MAX_DEPTH) {
        program_begin(program, NAME(0), 0);
        program_run(program, 3);
    }
    program_end(program, CALI_ABI_MAX_DEPTH + 1);
    program_finish(program);
    assert_matches_model(program);
}

#define SCENARIO(name, ...)                                                                        \
    {                                                                                              \
        name, test_scenario, NULL, NULL, &(struct scenario)                                        \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define USUAL(extras) .walk = {.steps = 6000, .names = 3, .max_depth = 5, .time_bits = 20, extras}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENARIO("nested and recursive", USUAL(0)),
        SCENARIO("many siblings", .walk = {20000, 3000, 1, 12, 0}),
        SCENARIO("deep", .walk = {3000, 2, 200, 12, 0}),
        SCENARIO("from nanoseconds to hours", .walk = {6000, 2, 3, 44, 0}),
        SCENARIO("as short as a mark", .walk = {6000, 2, 3, 5, 0}, .mark_cost_ns = 9),
        SCENARIO("pending time", USUAL(WALK_WAITS), .mark_cost_ns = 9),
        SCENARIO("pauses", USUAL(WALK_TRAPS | WALK_WAITS), .mark_cost_ns = 9),
        SCENARIO("sloppy marks", USUAL(WALK_SLOPPY)),
        SCENARIO("late start", USUAL(0), .open_at_attach = 4),
        SCENARIO("gaps", USUAL(WALK_GAPS)),
        SCENARIO("overruns", USUAL(WALK_OVERRUNS)),
        SCENARIO("everything", USUAL(WALK_EVERYTHING), .open_at_attach = 3, .mark_cost_ns = 9),
        SCENARIO("everything, no counter", USUAL(WALK_EVERYTHING), .no_counter = TRUE),
        cmocka_unit_test(test_deepest_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
