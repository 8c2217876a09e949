#include "tools/collector/cost.h"

#include "tools/collector/program.h"
#include "tools/collector/thread_state.h"
#include "usdt/ring.h"

#include <unistd.h>

#define ROUNDS 32
#define VISITS 32
#define SOME_NAME 64

/* The least of several rounds, so that none of the program's time is taken for ours. */
static uint64_t time_marks(struct thread *record)
{
    uint64_t least = UINT64_MAX;
    here.paused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t first = arch_counter();
        for (int i = 0; i < 2 * VISITS; i++) {
            ring_put(record, arch_counter(),
                     CALI_ABI_WORD(i % 2 ? CALI_ABI_OP_END : CALI_ABI_OP_BEGIN, 0, SOME_NAME));
            cb_threads_fold(record);
        }
        least = MIN(least, arch_counter() - first);
    }
    here.paused = 1;
    return least / VISITS / 2;
}

/* With a made-up thread, in an arena of its own. 0 if that could not be had. */
static uint64_t measure_ticks(const struct cb_control *like)
{
    static const struct cali_abi_process no_values;
    CbArena arena = {0};
    if (!cb_arena_create(&arena, &(CbRecordOptions){.max_paths = 64, .max_threads = 4}, -1, NULL))
        return 0;
    arena.tables.control->counter_base = like->counter_base;
    arena.tables.control->ns_per_tick = like->ns_per_tick;
    arena.tables.control->on = 1;

    g_autofree struct thread *record = g_new0(struct thread, 1);
    g_autofree struct follower *follower = record->follower = g_malloc0(sizeof *follower);
    record->abi.head = (struct cali_abi_head){.semaphores = (uint64_t)&no_values,
                                              .self = (uint64_t)&record->abi,
                                              .tid = (uint32_t)gettid()};
    follower->met = cb_active_slots;
    uint64_t ticks = 0;
    const int slot = cb_slot_open(&arena, cb_program_enter(&arena));
    if (slot >= 0) {
        ticks = cb_follow(record, follower, (uint32_t)slot) ? time_marks(record) : 0;
        cb_slots[slot].arena = NULL;
    }
    cb_arena_clear(&arena);
    return ticks;
}

void cb_calibrate_marks(CbArena *arena)
{
    struct cb_control *control = arena->tables.control;
    static uint64_t ticks;
    if (!control->ns_per_tick ||
        __atomic_exchange_n(&arena->header->calibrated, 1, __ATOMIC_RELAXED))
        return;
    if (!ticks)
        ticks = MAX(measure_ticks(control), 1);
    control->mark_cost_ns =
        MAX(control->mark_cost_ns, ticks * control->ns_per_tick >> CB_CLOCK_SHIFT);
}
