/*
 * The fold: the code that aggregates a thread's marks into its tree of call paths (bpf/shared.h).
 * It is compiled three times, so that every collector gives the same numbers: into the BPF
 * programs, into the loader, for threads that cause no event, and into the in-process collector.
 * Read it in this order, in which each header also includes the one before:
 *
 *   pool.h       lock-free allocation of nodes, buckets, threads and processes
 *   tree.h       finding a child by name, and adding a visit to its statistics
 *   fold.h       one mark: account the time since the last, then open or close a path
 *   fast_path.h  the same for a run of plain begins and ends, in one tight loop
 *   drain.h      copying a thread's ring and stack from its memory, and folding them
 *
 * The other headers hold what only some marks or options need. The includer supplies the platform
 * layer:
 *
 *   CONTROL                       the struct cb_control
 *   GROUPS, TRACING               the number of --group-by attributes, and whether --trace is on
 *   PROBING                       if it likes: whether there may be regions of --func or --usdt
 *   BEGIN_TAKING()                if it likes: called before an element is taken from a pool
 *   node_at, bucket_at, series_at, thread_at, process_at, batch_at
 *                                 an element by index, or NULL
 *   free_entry_at(pool, place)    an entry of a pool's free list, or NULL
 *   map_element(pool, index)      whether an element that has just been taken can be used
 *   ask_for_room()                has the pools grown, if anyone has to do that
 *   read_user(to, size, address, may_sleep)            0 if it read the program's memory
 *   announce_name(process, address)                    gets a name's text to the loader
 *   announce_global(process, attribute, value, ns)     and a global attribute's value
 *   send_batch(batch)             whether it got a batch of the trace there
 *   repeat(times, step, context)  calls step(i, context) until it gives 1
 *   INLINE, and SUBPROGRAM for what the verifier is to check once, apart from its callers.
 *   A subprogram takes and gives only integers, and calls nest at most eight deep.
 */
#pragma once

#include "bpf/shared.h"

#ifndef BEGIN_TAKING
#define BEGIN_TAKING()
#endif
#ifndef PROBING
#define PROBING 0
#endif

INLINE uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

INLINE uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

INLINE int try_lock(struct cb_thread *thread)
{
    return __sync_val_compare_and_swap(&thread->lock, 0, 1) == 0;
}

/* A store that others see only after everything before it, and before anything after it. In BPF on
 * aarch64, an atomic operation whose result is unused does not order the others. */
INLINE void publish(uint32_t *word, uint32_t value)
{
    (void)__atomic_exchange_n(word, value, __ATOMIC_SEQ_CST);
}

/* A count that other threads change meanwhile. */
#ifdef __bpf__
#define PEEK(count) (count)
#else
#define PEEK(count) __atomic_load_n(&(count), __ATOMIC_RELAXED)
#endif

INLINE int take_one(int64_t *count)
{
    if (__sync_fetch_and_add(count, -1) > 0)
        return 1;
    __sync_fetch_and_add(count, 1);
    return 0;
}

/* Whether it has fewer elements at hand than it needs and `margin`, and the loader can mend that.
 */
INLINE int pool_is_low(const struct cb_pool *pool, int64_t margin)
{
    const int64_t at_hand = PEEK(pool->listed) + PEEK(pool->untouched);
    return at_hand < cb_pool_need(&CONTROL, pool) + margin && at_hand < PEEK(pool->available);
}

/* The index of a zeroed element, or 0. Nobody waits, whatever is interrupted where. */
SUBPROGRAM uint32_t pool_take(uint32_t id, uint32_t process_index, uint32_t share)
{
    struct cb_process *process = process_at(process_index);
    if (id >= CB_POOLS || !process)
        return 0;
    struct cb_pool *pool = &CONTROL.pools[id];
    int64_t *held = &process->held[id];
    if (PEEK(*held) > PEEK(pool->available) * share)
        return 0;
    /* If the loader has fallen behind, the last nodes are kept for roots and overflow rows. */
    const int64_t at_hand = PEEK(pool->listed) + PEEK(pool->untouched), last = pool->reserve / 2;
    if (id == CB_POOL_NODES && share == CB_FAIR_SHARE && at_hand < last &&
        at_hand + last < PEEK(pool->available)) {
        CONTROL.ran_dry = 1;
        return 0;
    }
    BEGIN_TAKING();
    if (!take_one(&pool->available))
        return 0;
    uint32_t index = 0;
    if (PEEK(pool->listed) > 0 && take_one(&pool->listed)) {
        uint32_t *entry =
            free_entry_at(id, (uint32_t)(__sync_fetch_and_add(&pool->reused, 1) % pool->list_size));
        index = entry ? __atomic_exchange_n(entry, 0, __ATOMIC_SEQ_CST) : 0;
    } else if (take_one(&pool->untouched)) {
        index = (uint32_t)__sync_fetch_and_add(&pool->taken, 1) + 1;
    } else {
        __sync_fetch_and_add(&pool->available, 1);
        CONTROL.ran_dry = 1;
    }
    if (pool_is_low(pool, pool->reserve))
        ask_for_room();
    if (!index || !map_element(id, index))
        return 0;
    if (process_index)
        __sync_fetch_and_add(held, 1);
    return index;
}

/* A live process that nothing refers to yet, or 0. */
SUBPROGRAM uint32_t new_process(uint32_t pid)
{
    const uint32_t index = pool_take(CB_POOL_PROCESSES, 0, CB_FAIR_SHARE);
    struct cb_process *process = process_at(index);
    if (!index || !process)
        return 0;
    process->pid = pid;
    process->serial = __sync_fetch_and_add(&CONTROL.serial, 1) + 1;
    publish(&process->state, CB_LIVE);
    return index;
}

/* Hands a thread or process over to the loader. */
INLINE void retire(uint32_t *state)
{
    publish(state, CB_RETIRED);
    __sync_fetch_and_add(&CONTROL.retirements, 1);
}
