/* The fold's platform layer inside the program (see bpf/fold/pool.h), and the fold. */
#pragma once

#include "tools/collector/sender.h"
#include "usdt/sanitizers.h"
#include "usdt/state.h"

#include <errno.h>
#include <string.h>

/* What takes long, or must not be left half done by a handler that never returns, begins with this.
 * It lasts until the thread unlocks, and the time from the mark to then is overhead. It is not
 * `cold`: GCC would then take all of the fold for that, and optimise it for size. */
static __attribute__((noinline)) void begin_slow_work(void)
{
    const uint64_t all = UINT64_MAX;
    if (cb_here.slow || cb_here.paused)
        return;
    cb_mask_signals(&all, &cb_here.blocked);
    cb_here.saved_errno = errno;
    cb_here.slow = 1;
    hide_from_sanitizers();
}

static inline void end_slow_work(void)
{
    const uint64_t blocked = cb_here.blocked;
    if (!cb_here.slow)
        return;
    show_to_sanitizers(NULL);
    cb_here.slow = 0;
    errno = cb_here.saved_errno;
    cb_mask_signals(&blocked, NULL);
}

#define thread_at(index) fold_thread_at(index) /* the library has a thread_at too */
#define BEGIN_TAKING begin_slow_work
#define COUNTS_LEADING_ZEROS
#define TABLES (cb_here.arena->tables)
#define ELEMENT(array, pool, index) ((array) + (index))
#include "loader/tables/host_platform.h"

/* If a signal handler forks during a fold, the child cannot skip the rest of it, and must not write
 * to tables that it shares with its parent. So cb_arena_blank puts zeros in their place, and the
 * fold runs out in those. Zeros do harm only where they lead out of the tables: as an address in
 * the program (here), as the queue (cb_send), and as a place in the ring (fold_into_slots). */
#define LOWEST_ADDRESS (1U << 20)

INLINE long read_user(void *to, uint32_t size, uint64_t address, int may_sleep)
{
    (void)may_sleep;
    if (address < LOWEST_ADDRESS)
        return -EFAULT;
    glimpse(to, (const void *)address, size);
    return 0;
}

/* The process reads its own names and globals in place. */
static void announce_name(uint32_t process, uint64_t address)
{
    if (TABLES.is_own || !cb_name_is_unsent(cb_here.arena, address))
        return;
    begin_slow_work();
    cb_send_name(cb_here.arena, process, address);
}

static void announce_global(uint32_t process, uint64_t attribute, uint64_t value, uint64_t ns)
{
    if (TABLES.is_own)
        return;
    const struct cb_global event = {
        {CB_EVENT_GLOBAL, 0, process, TABLES.processes[process].serial, attribute}, ns, value};
    begin_slow_work();
    if (!cb_send(cb_here.arena, &event, sizeof event, "", 0))
        __sync_fetch_and_add(&CONTROL.lost_globals, 1);
}

static int send_batch(const struct cb_batch *batch)
{
    begin_slow_work();
    return cb_send(cb_here.arena, batch, offsetof(struct cb_batch, marks), batch->marks,
                   MIN(batch->count, CB_BATCH) * sizeof batch->marks[0]);
}

#include "bpf/fold/drain.h"
#undef thread_at
