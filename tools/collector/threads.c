/* The half of threads.h that acts on all threads, from inside a call. */
#include "tools/collector/life.h"
#include "tools/collector/thread_state.h"

#include <unistd.h>

static struct process *process;
static gboolean is_child;

void cb_threads_init(struct process *state)
{
    process = state;
    cb_followers_init();
}

#define EACH_RECORD(record)                                                                        \
    for (struct thread * (record) =                                                                \
             thread_at(__atomic_load_n(&process->abi.threads, __ATOMIC_SEQ_CST));                  \
         record; (record) = thread_at((record)->abi.head.next))

static gboolean hold_from_outside(const struct thread *record, struct follower *follower)
{
    if (follower->held)
        return TRUE;
    if (record != here.thread || holder_of(follower) != OWNER)
        return cb_wait_to_hold(follower, OUTSIDER, CB_PATIENT_NAPS);
    /* A handler that has interrupted a fold is calling exit. */
    __atomic_store_n(&follower->holder, OUTSIDER, __ATOMIC_RELAXED);
    cb_recover(record, follower);
    return TRUE;
}

static void let_go_from_outside(const struct thread *record, struct follower *follower)
{
    if (follower->held)
        return;
    cb_catch_up(record, follower);
    let_go(follower);
}

static void send_all(const struct thread *record, struct follower *follower, gboolean with_name)
{
    EACH_SLOT (slot, cb_reachable_slots(record, follower)) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (TRACING && CONTROL.on) {
            publish(&thread->lock, 1);
            unlock_thread(thread);
        }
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
            cb_forget_sent_names(); /* an earlier arena may have had this one's address */
            cb_slots[slot].arena = arena;
            cb_slots[slot].process = process_index;
            cb_timed_slots = (cb_timed_slots & ~(1U << slot)) | arena->header->cpu_times << slot;
            return slot;
        }
    }
    return -1;
}

int cb_slot_open_shared(CbArena *arena, uint32_t process_index)
{
    cb_arena_of_run = arena;
    return cb_slot_open(arena, process_index);
}

/* A fork that runs no handlers leaves the parent's other threads listed. */
static gboolean has_thread(const struct thread *record)
{
    return life_of(record) && !cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner) &&
           (record == here.thread || !is_child ||
            tgkill(cb_life_pid(), (pid_t)tid_of(record), 0) == 0);
}

/* The new slot goes on from the very mark at which the old one stops. */
static void hand_over(const struct thread *record, struct follower *follower, int old, int slot)
{
    if (follower->folding >> slot & 1)
        cb_step_back(record, enter_slot(follower, (uint32_t)slot), follower->threads[old]->read);
    send_all(record, follower, record == here.thread);
    __atomic_and_fetch(&follower->folding, ~(1U << old), __ATOMIC_SEQ_CST);
    __atomic_and_fetch(&follower->known, ~(1U << old), __ATOMIC_SEQ_CST);
}

void cb_slot_start(int slot, int old)
{
    const uint32_t replaced = old < 0 ? 0 : 1U << old;
    const uint32_t tid = (uint32_t)cb_life_tid();
    set_active((cb_active_slots & ~replaced) | 1U << slot);
    if (here.meeting) /* a forked child's first mark, and each thread sees to itself */
        return;
    EACH_RECORD (record) {
        if (!has_thread(record))
            continue;
        if (tid_of(record) == tid)
            here.thread = record;
        /* Only a thread itself can take the lock by which `run` knows that it lives. */
        struct follower *follower = cb_slots[slot].arena != cb_arena_of_run || record == here.thread
                                        ? cb_follower_of(record)
                                        : NULL;
        if (!follower || !hold_from_outside(record, follower))
            continue;
        cb_retire_last_life(record, follower);
        if (!(follower->folding >> slot & 1)) {
            cb_settle(record, follower);
            cb_follow(record, follower, (uint32_t)slot);
            cb_skip_cpu_times(record, follower);
            if (follower->folding & replaced)
                hand_over(record, follower, old, slot);
        }
        if (record == here.thread && follower->folding >> slot & 1)
            follower->threads[slot]->paused = 1; /* the rest of this call is overhead here too */
        let_go_from_outside(record, follower);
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
        __atomic_and_fetch(&follower->starved, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&follower->known, ~(1U << slot), __ATOMIC_SEQ_CST);
        if (held && for_good)
            follower->threads[slot] = NULL;
        if (held)
            let_go_from_outside(record, follower);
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

void cb_threads_before_fork(void)
{
    const struct follower *follower = here.thread ? here.thread->follower : NULL;
    here.forks_in_fold = follower && holder_of(follower) == OWNER;
}

void cb_threads_after_fork(void)
{
    here.forks_in_fold = 0;
}

gboolean cb_threads_forget(void)
{
    const gboolean in_fold = here.forks_in_fold;
    here.forks_in_fold = 0;
    is_child = TRUE;
    memset(cb_slots, 0, sizeof cb_slots);
    cb_active_slots = 0;
    cb_arena_of_run = NULL;
    if (here.thread)
        here.thread->abi.head.tid = (uint32_t)gettid();
    /* Under an emulator, the advice to wipe it may have gone unheeded. */
    if (here.thread && here.thread->follower)
        memset(here.thread->follower, 0, offsetof(struct follower, queue));
    return in_fold;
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
            let_go_from_outside(record, follower);
        }
    }
}

/* The calling thread's follower, held; or NULL. */
static struct follower *hold_own(void)
{
    struct follower *follower = here.thread ? here.thread->follower : NULL;
    return follower && follower->life == life_of(here.thread) &&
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
        cb_catch_up(here.thread, follower);
        EACH_SLOT (slot, follower->folding)
            follower->threads[slot]->paused = 0;
        cb_pass_overhead(here.thread, follower);
        EACH_SLOT (slot, IS_CHECKED ? follower->folding : 0) /* for map_element, if it ends here */
            __atomic_add_fetch(&cb_slots[slot].arena->tables.control->news, 0, __ATOMIC_RELEASE);
        let_go(follower);
    }
    here.paused = 0;
}

void *cb_threads_step_aside(void)
{
    here.paused = 1;
    return here.arena;
}

void cb_threads_step_back(void *interrupted)
{
    cb_threads_resume();
    here.arena = interrupted;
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
