/* The half of threads.h that acts on all threads, from inside a call. */
#include "collector/follower.h"

#include <unistd.h>

static struct process *process;

void cb_threads_init(struct process *state)
{
    process = state;
}

#define EACH_RECORD(record)                                                                        \
    for (struct thread * (record) =                                                                \
             thread_at(__atomic_load_n(&process->abi.threads, __ATOMIC_SEQ_CST));                  \
         record; (record) = thread_at((record)->abi.head.next))

static gboolean hold_from_outside(const struct thread *record, struct follower *follower)
{
    if (follower->held)
        return TRUE;
    if (record != here.thread || follower->holder != OWNER)
        return cb_wait_to_hold(follower, OUTSIDER);
    follower->holder = OUTSIDER; /* a handler that has interrupted a fold is calling exit */
    cb_recover(record, follower);
    return TRUE;
}

static void let_go_from_outside(struct follower *follower)
{
    if (!follower->held)
        let_go(follower);
}

static void send_all(const struct thread *record, struct follower *follower, gboolean with_name)
{
    EACH_SLOT (slot, cb_reachable_slots(record, follower)) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (TRACING && CONTROL.on)
            flush_trace(thread->index);
        if (with_name && !thread->leaving && CONTROL.on)
            cb_note_name(record, thread);
    }
}

/* The kernel counts in the same word, from the bottom. */
static void set_active(uint32_t mask)
{
    uint16_t *semaphore = &process->abi.semaphores[CALI_ABI_SELECTED];
    __atomic_store_n(&cb_active_slots, mask, __ATOMIC_SEQ_CST);
    if (mask)
        __atomic_or_fetch(semaphore, COLLECTING, __ATOMIC_SEQ_CST);
    else
        __atomic_and_fetch(semaphore, (uint16_t)~COLLECTING, __ATOMIC_SEQ_CST);
}

int cb_slot_open(CbArena *arena, uint32_t process_index)
{
    for (int slot = 0; slot < CB_SLOTS; slot++) {
        if (!cb_slots[slot].arena) {
            cb_slots[slot].arena = arena;
            cb_slots[slot].process = process_index;
            cb_timed_slots = (cb_timed_slots & ~(1U << slot)) | arena->header->cpu_times << slot;
            return slot;
        }
    }
    return -1;
}

void cb_slot_start(int slot)
{
    const uint32_t tid = (uint32_t)gettid();
    set_active(cb_active_slots | 1U << slot);
    EACH_RECORD (record) {
        if (cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner) || !record->lives)
            continue;
        if (record->abi.head.tid == tid)
            here.thread = record;
        /* Only a thread itself can take the lock by which a shared arena knows that it lives. */
        struct follower *follower = cb_slots[slot].arena->tables.is_own || record == here.thread
                                        ? cb_follower_of(record)
                                        : NULL;
        if (!follower || !hold_from_outside(record, follower))
            continue;
        cb_retire_last_life(record, follower);
        if (!(follower->folding >> slot & 1)) {
            cb_settle(record, follower);
            cb_follow(record, follower, (uint32_t)slot);
            cb_skip_cpu_times(record, follower);
        }
        if (record == here.thread && follower->folding >> slot & 1)
            follower->threads[slot]->paused = 1; /* the rest of this call is overhead here too */
        let_go_from_outside(follower);
    }
}

static gboolean stop(int slot, gboolean for_good)
{
    gboolean all = TRUE;
    set_active(cb_active_slots & ~(1U << slot));
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_SEQ_CST);
        if (!follower)
            continue;
        const gboolean held = hold_from_outside(record, follower);
        if (held) {
            cb_settle(record, follower);
            send_all(record, follower, record == here.thread);
        }
        __atomic_and_fetch(&follower->folding, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&follower->met, ~(1U << slot), __ATOMIC_SEQ_CST);
        if (held && for_good)
            follower->threads[slot] = NULL;
        if (held)
            let_go_from_outside(follower);
        all &= held;
    }
    return all;
}

void cb_slot_stop(int slot)
{
    stop(slot, FALSE);
}

gboolean cb_slot_close(int slot)
{
    if (!stop(slot, TRUE))
        return FALSE;
    cb_slots[slot].arena = NULL;
    return TRUE;
}

void cb_threads_forget(void)
{
    memset(cb_slots, 0, sizeof cb_slots);
    cb_active_slots = 0;
    /* Under an emulator, the advice to wipe it may have gone unheeded. */
    if (here.thread && here.thread->follower)
        memset(here.thread->follower, 0, offsetof(struct follower, queue));
}

void cb_threads_note_fork(void)
{
    struct follower *follower = here.thread ? here.thread->follower : NULL;
    EACH_SLOT (slot, follower ? follower->folding : 0)
        follower->threads[slot]->forked = 1;
}

void cb_threads_hold(void)
{
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
        if (follower && (follower->held = hold_from_outside(record, follower))) {
            cb_settle(record, follower);
            send_all(record, follower, record == here.thread);
        }
    }
}

void cb_threads_release(void)
{
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
        if (follower && follower->held) {
            follower->held = FALSE;
            let_go(follower);
        }
    }
}

/* The calling thread's follower, held; or NULL. */
static struct follower *hold_own(void)
{
    struct follower *follower = here.thread ? here.thread->follower : NULL;
    return follower && follower->life == here.thread->lives &&
                   hold_from_outside(here.thread, follower)
               ? follower
               : NULL;
}

void cb_threads_pause(void)
{
    here.paused = 1;
    struct follower *follower = hold_own();
    if (!follower)
        return;
    cb_settle(here.thread, follower);
    EACH_SLOT (slot, follower->folding)
        follower->threads[slot]->paused = 1;
    let_go(follower);
}

void cb_threads_resume(void)
{
    struct follower *follower = hold_own();
    if (follower) {
        EACH_SLOT (slot, follower->folding)
            follower->threads[slot]->paused = 0;
        cb_pass_overhead(here.thread, follower);
        let_go(follower);
    }
    here.paused = 0;
}

gboolean cb_threads_is_paused(void)
{
    return here.paused;
}

static void leave(const struct thread *record, gboolean thread_ends)
{
    struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
    if (!follower || !hold_from_outside(record, follower))
        return;
    cb_settle(record, follower);
    send_all(record, follower, TRUE);
    EACH_SLOT (slot, cb_reachable_slots(record, follower))
        follower->threads[slot]->leaving = 1;
    follower->left |= thread_ends;
    let_go(follower);
}

void cb_threads_leave(gboolean all)
{
    if (all) {
        EACH_RECORD (record)
            leave(record, FALSE);
    } else if (here.thread) {
        leave(here.thread, TRUE);
    }
}
