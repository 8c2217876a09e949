/*
 * A thread's last marks are folded as it exits, by a hook that cannot wait for a page that is
 * swapped out or being moved. If that fails the thread becomes an orphan, and stays live until
 * its ring has been read: by the next thread to take over its record, the next to exit, the
 * library's destructor, or the loader (loader/attach/outside.c). Whoever holds its lock does that.
 * While it is in the map the ring is as it was left, since a thread traps before it first writes to
 * one.
 */
#pragma once

#include "bpf/charge.h"
#include "bpf/room.h"

SUBPROGRAM int retire_orphan(uint32_t index, uint32_t drained)
{
    struct cb_thread *thread = thread_at(index);
    if (!thread)
        return 0;
    thread->lost[CB_LOST_LAST_MARKS] += !drained;
    retire_thread(thread, thread->orphaned_ns);
    return 0;
}

/* Takes the lock of the current task's thread with it. */
INLINE void orphan(struct cb_thread *thread, uint64_t now_ns)
{
    const uint32_t key = orphan_key(thread->process, thread->record), index = thread->index;
    struct cb_process *process = process_at(thread->process);
    uint64_t slot = process ? __sync_fetch_and_add(&process->n_orphans, 1) : 0;
    barrier_var(slot);
    if (process)
        process->recent_orphans[slot % CB_RECENT_ORPHANS] = index;
    flush_counters(thread);
    bpf_get_current_comm(thread->name, sizeof thread->name);
    forget_tid(thread);
    thread->orphaned_ns = now_ns;
    unlock_thread(thread);
    if (bpf_map_update_elem(&thread_of_tid, &key, &index, BPF_NOEXIST) == 0)
        __sync_fetch_and_add(&control.orphans, 1);
    else if (try_lock(thread))
        retire_orphan(index, 0);
}

/* The index of the orphan of this record, or 0. */
INLINE uint32_t find_orphan(uint32_t process, uint64_t record)
{
    const uint32_t key = orphan_key(process, record);
    const uint32_t *index = bpf_map_lookup_elem(&thread_of_tid, &key);
    const struct cb_thread *thread = index ? thread_at(*index) : NULL;
    return thread && thread->record == record && thread->process == process ? thread->index : 0;
}

INLINE bool unlist_orphan(const struct cb_thread *thread)
{
    const uint32_t key = orphan_key(thread->process, thread->record);
    if (bpf_map_delete_elem(&thread_of_tid, &key))
        return false;
    __sync_fetch_and_add(&control.orphans, -1);
    return true;
}

struct orphan_claim {
    uint64_t record;
    uint32_t process, locked;
};

static long claim_step(uint32_t step, void *context)
{
    struct orphan_claim *claim = context;
    const uint32_t index = find_orphan(claim->process, claim->record);
    struct cb_thread *thread = thread_at(index);
    (void)step;
    if (index && thread && try_lock(thread))
        claim->locked = index;
    return !index || claim->locked;
}

/* Unlists the orphan of this record, and gives it locked, or 0. The caller is about to write to the
 * ring or to end the process, so it waits for a holder of the lock that has been preempted. */
SUBPROGRAM uint32_t claim_orphan(uint64_t record)
{
    const uint32_t pid = pid_of(bpf_get_current_task_btf());
    const uint32_t *process = bpf_map_lookup_elem(&process_of_pid, &pid);
    if (!process)
        return 0;
    struct orphan_claim claim = {record, *process, 0};
    repeat(BPF_MAX_LOOPS, claim_step, &claim);
    const uint32_t index = find_orphan(claim.process, record);
    const struct cb_thread *thread = thread_at(index);
    if (index && thread)
        unlist_orphan(thread);
    return claim.locked;
}

/* In a trap. */
INLINE void finish_orphan(uint64_t record, uint64_t now_ns)
{
    const uint32_t index = claim_orphan(record);
    if (index)
        retire_orphan(index, drain_sleepable(index, now_ns));
}

INLINE int is_ring_readable(const struct cb_thread *thread)
{
    const uint64_t ring = FIELD_AT(thread->record, ring), size = sizeof(struct cali_abi_mark);
    uint64_t written, word;
    return !read_user(&written, sizeof written, FIELD_AT(thread->record, head.written), 0) &&
           (written == thread->read ||
            (!read_user(&word, sizeof word, ring + thread->read % CALI_ABI_RING_SIZE * size, 0) &&
             !read_user(&word, sizeof word, ring + (written - 1) % CALI_ABI_RING_SIZE * size, 0)));
}

/* Another CPU needs less than this to move a huge page. */
#define PAGE_MOVE_NS 2000000
#define MAX_POLLS 65536

struct ring_wait {
    uint64_t until_ns;
    uint32_t thread;
};

static long ring_wait_step(uint32_t step, void *context)
{
    const struct ring_wait *wait = context;
    const struct cb_thread *thread = thread_at(wait->thread);
    (void)step;
    return !thread || !thread->record || is_ring_readable(thread) || our_time_ns() > wait->until_ns;
}

/* For a ring that goes with its process's memory, so that nobody can read it later. */
SUBPROGRAM int await_ring(uint32_t index, uint64_t now_ns)
{
    struct ring_wait wait = {now_ns + PAGE_MOVE_NS, index};
    repeat(MAX_POLLS, ring_wait_step, &wait);
    return 0;
}

/* One of a process's recent orphans, locked but still listed, or 0. */
SUBPROGRAM uint32_t lock_recent_orphan(uint32_t process_index, uint64_t slot)
{
    const struct cb_process *process = process_at(process_index);
    barrier_var(slot);
    const uint32_t index = process ? process->recent_orphans[slot % CB_RECENT_ORPHANS] : 0;
    struct cb_thread *thread = thread_at(index);
    return index && thread && thread->orphaned_ns &&
                   find_orphan(process_index, thread->record) == index && try_lock(thread)
               ? index
               : 0;
}

/* A page can begin to move at any moment, so a drain that fails leaves the orphan for a later one.
 * Unless somebody has unlisted it meanwhile, and given up at our lock. */
SUBPROGRAM int unlock_orphan(uint32_t index, uint32_t drained)
{
    struct cb_thread *thread = thread_at(index);
    if (!thread)
        return 0;
    if (drained) {
        unlist_orphan(thread);
    } else {
        unlock_thread(thread);
        if (find_orphan(thread->process, thread->record) == index || !try_lock(thread))
            return 0;
    }
    return retire_orphan(index, drained);
}

/* As another thread leaves. If it is the `last`, the process's memory goes with it. */
INLINE void finish_recent_orphans(uint32_t process, uint64_t now_ns, bool last)
{
    for (uint64_t slot = 0; control.orphans && slot < CB_RECENT_ORPHANS; slot++) {
        const uint32_t index = lock_recent_orphan(process, slot);
        if (index && last)
            await_ring(index, now_ns);
        if (index)
            unlock_orphan(index, catch_up(index, now_ns));
    }
}
