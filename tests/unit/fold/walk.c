#include "tests/unit/fold/walk.h"

uint64_t random_bits(GRand *rand, uint32_t bits)
{
    const uint64_t high = g_rand_int(rand);
    return bits ? (high << 32 | g_rand_int(rand)) >> (64 - bits) : 0;
}

uint32_t random_below(GRand *rand, uint32_t limit)
{
    return g_rand_int(rand) % limit;
}

static uint64_t random_ns(GRand *rand, const struct walk *walk)
{
    return random_bits(rand, random_below(rand, walk->time_bits + 1));
}

static gboolean goes_deeper(const Program *program, GRand *rand, const struct walk *walk)
{
    /* The nearer to the limit, the likelier an end, so that the same paths come round again. */
    return random_below(rand, walk->max_depth) >= program_depth(program);
}

static void move_stack(Program *program, GRand *rand, const struct walk *walk)
{
    if (goes_deeper(program, rand, walk))
        program_push(program, NAME(random_below(rand, walk->names)));
    else
        program_pop(program);
}

static void mark(Program *program, GRand *rand, const struct walk *walk)
{
    if (!goes_deeper(program, rand, walk)) {
        program_end(program, 1);
        return;
    }
    const uint32_t name = random_below(rand, walk->names);
    program_begin(program, NAME(name), name % 2 ? (int64_t)random_bits(rand, 64) : 0);
}

static void mark_sloppily(Program *program, GRand *rand, const struct walk *walk)
{
    const uint32_t choice = random_below(rand, 5);
    if (choice == 0)
        program_too_deep(program);
    else if (choice == 1)
        program_mismatch(program, NAME(random_below(rand, walk->names)), NAME(0));
    else if (choice == 2 && program_depth(program))
        program_end(program, 1 + random_below(rand, program_depth(program)));
    else
        move_stack(program, rand, walk);
}

static void wait_somehow(Program *program, GRand *rand, const struct walk *walk)
{
    const uint32_t choice = random_below(rand, 3);
    const uint64_t ns = random_ns(rand, walk);
    if (choice == 0)
        program_sleep(program, ns, random_ns(rand, walk));
    else if (choice == 1)
        program_be_preempted(program, ns);
    else
        program_event(program, ns);
}

static void trap(Program *program, GRand *rand, const struct walk *walk)
{
    program_pause(program);
    program_run(program, random_ns(rand, walk));
    if (walk->flags & WALK_WAITS && g_rand_boolean(rand))
        wait_somehow(program, rand, walk);
    program_resume(program);
}

/* Marks that the fold never sees. Their time is nobody's, and the stack has to be read again. */
static void miss_marks(Program *program, GRand *rand, const struct walk *walk,
                       enum cb_loss_id cause, uint32_t count)
{
    program_finish(program);
    for (uint32_t i = 0; i < count; i++) {
        move_stack(program, rand, walk);
        if (cause == CB_LOST_RING)
            program_put(program, stamp_of(program->now_ns), CALI_ABI_OP_END);
        else
            program->record.head.position += CALI_ABI_UNRECORDED;
    }
    program->now_ns += random_ns(rand, walk);
    program->model.lost[cause] += count;
    model_find_stack(&program->model, program->record.stack, program_depth(program));
    assert_true(program_drain(program));
}

void walk_randomly(Program *program, GRand *rand, const struct walk *walk)
{
    for (uint32_t step = 0; step < walk->steps; step++) {
        program_run(program, random_ns(rand, walk));
        const uint32_t choice = random_below(rand, 1000);
        if (choice < 100 && walk->flags & WALK_WAITS)
            wait_somehow(program, rand, walk);
        else if (choice / 50 == 2 && walk->flags & WALK_TRAPS)
            trap(program, rand, walk);
        else if (choice / 100 == 2 && walk->flags & WALK_SLOPPY)
            mark_sloppily(program, rand, walk);
        else if (choice / 5 == 100 && walk->flags & WALK_GAPS)
            miss_marks(program, rand, walk, CB_LOST_BEFORE_ATTACH, 2 + random_below(rand, 20));
        else if (choice == 999 && walk->flags & WALK_OVERRUNS)
            miss_marks(program, rand, walk, CB_LOST_RING,
                       CALI_ABI_RING_SIZE + 1 + random_below(rand, 3));
        else
            mark(program, rand, walk);
    }
    program_finish(program);
}
