/* The half of threads.h that runs in a thread's own marks, and so in signal handlers too. */
#include "collector/follower.h"
#include "collector/life.h"

#define NO_LIMIT_NS (UINT64_MAX / 2)

/* The ring's marks may be from before a handler's, or from after it has jumped out. */
static void fold_ring_until(const struct thread *record, struct cb_thread *thread, uint64_t stamp)
{
    for (uint64_t at = thread->read; at < record->abi.head.written; at++) {
        const struct cali_abi_mark *mark = &record->abi.ring[at % CALI_ABI_RING_SIZE];
        if (CALI_ABI_WORD_OP(mark->word) == CALI_ABI_OP_VALUE)
            continue;
        if (mark->stamp > stamp)
            return;
        while (thread->read <= at) {
            mark = &record->abi.ring[thread->read++ % CALI_ABI_RING_SIZE];
            fold_mark(thread, mark->stamp, mark->word, now_ns());
        }
    }
}

static __attribute__((noinline)) void fold_queue(const struct thread *record,
                                                 const struct follower *follower, uint32_t slot,
                                                 uint32_t queued)
{
    struct cb_thread *thread = follower->threads[slot];
    for (uint32_t at = follower->dequeued; at != queued; at++) {
        const struct nested_mark *mark = &follower->queue[at % QUEUE_SIZE];
        fold_ring_until(record, thread, mark->stamp);
        const uint64_t outer_operand = thread->operand;
        thread->operand = mark->operand;
        fold_mark(thread, mark->stamp, mark->word, now_ns());
        thread->operand = outer_operand;
        thread->lost[CB_LOST_RING] -= mark->counted >> slot & 1;
    }
}

static __attribute__((noinline)) void fold_slowly(const struct thread *record,
                                                  struct cb_thread *thread)
{
    const struct cali_abi_head head = head_of(record);
    begin_slow_work();
    drain_to(thread, &head, now_ns(), 1);
}

/* The lock of a cb_thread only tells `cali-bpf run` to wait, when it ends the recording. */
INLINE void fold_into_slots(const struct thread *record, struct follower *follower)
{
    uint32_t queued = __atomic_load_n(&follower->queued, __ATOMIC_RELAXED);
    const uint64_t written = record->abi.head.written;
    if (__builtin_expect(queued != follower->dequeued, 0)) {
        begin_slow_work();
        queued = __atomic_load_n(&follower->queued, __ATOMIC_RELAXED);
    }
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (__builtin_expect(CONTROL.on, 1)) {
            if (__builtin_expect(written - thread->read > CB_CHUNK || thread->trace_broken, 0))
                fold_slowly(record, thread);
            if (__builtin_expect(queued != follower->dequeued, 0))
                fold_queue(record, follower, slot, queued);
            const uint64_t limit_ns = CONTROL.ns_a_tick ? NO_LIMIT_NS : now_ns();
            while (thread->read < written) {
                const struct cali_abi_mark *mark =
                    &record->abi.ring[thread->read++ % CALI_ABI_RING_SIZE];
                fold_mark(thread, mark->stamp, mark->word, limit_ns);
            }
        }
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
    follower->dequeued = queued;
}

void cb_recover(const struct thread *record, struct follower *follower)
{
    if (follower->life != record->lives)
        return;
    fold_into_slots(record, follower);
    const struct cali_abi_head head = head_of(record);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (CONTROL.on) {
            thread->lost[CB_LOST_RING]++;
            start_following(thread, &head, thread->last_ns);
        }
    }
}

static __attribute__((noinline)) gboolean hold_slowly(const struct thread *record,
                                                      struct follower *follower)
{
    begin_slow_work();
    if (follower->holder == OWNER)
        cb_recover(record, follower);
    else if (!cb_wait_to_hold(follower, OWNER))
        return FALSE; /* the marks stay in the ring */
    return TRUE;
}

INLINE void fold_and_let_go(const struct thread *record, struct follower *follower)
{
    for (;;) {
        const gboolean timed = (follower->folding & cb_timed_slots) != 0;
        if (__builtin_expect(timed, 0))
            cb_charge_cpu_times(record, follower);
        fold_into_slots(record, follower);
        if (__builtin_expect(timed | here.slow, 0))
            cb_pass_overhead(record, follower);
        let_go(follower);
        if (__builtin_expect(here.slow, 0))
            end_slow_work();
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        /* A handler may have come since we looked. */
        if (__builtin_expect(follower->queued == follower->dequeued, 1) ||
            !try_hold(follower, OWNER))
            return;
    }
}

static void meet(struct thread *record, struct follower *follower)
{
    const uint32_t wanted = __atomic_load_n(&cb_active_slots, __ATOMIC_SEQ_CST);
    cb_retire_last_life(record, follower);
    EACH_SLOT (slot, follower->folding) { /* a mark was under way, unheard, when it was adopted */
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread->unheard != record->abi.head.position >> CALI_ABI_DEPTH_BITS && CONTROL.on)
            start_following(thread, &record->abi.head, thread->last_ns);
    }
    fold_into_slots(record, follower);
    cb_settle(record, follower);
    EACH_SLOT (slot, wanted & ~follower->folding & ~follower->met)
        if (!cb_follow(record, follower, slot))
            __sync_fetch_and_add(&CONTROL.lost_threads, CONTROL.on);
    follower->met = wanted;
    cb_pass_overhead(record, follower);
}

/* Gives the follower, held; or NULL. */
static __attribute__((noinline)) struct follower *hold_and_meet(struct thread *record)
{
    const int saved_errno = errno;
    here.thread = record;
    cb_life_thread_marks();
    errno = saved_errno;
    begin_slow_work();
    struct follower *follower = cb_follower_of(record);
    if (follower && (try_hold(follower, OWNER) || hold_slowly(record, follower))) {
        meet(record, follower);
        return follower;
    }
    EACH_SLOT (slot, follower ? 0 : cb_active_slots)
        __sync_val_compare_and_swap(&cb_slots[slot].arena->header->control.lost_threads, 0, 1);
    end_slow_work();
    return NULL;
}

void cb_threads_meet(struct thread *thread)
{
    struct follower *follower = here.paused ? NULL : hold_and_meet(thread);
    if (!follower)
        return;
    EACH_SLOT (slot, follower->folding) /* until the library has touched its ring */
        enter_slot(follower, slot)->paused = CONTROL.ns_a_tick != 0;
    let_go(follower);
    end_slow_work();
}

__attribute__((flatten)) void cb_threads_fold(struct thread *thread)
{
    struct follower *follower = thread->follower;
    if (__builtin_expect(here.paused, 0)) /* the program's own malloc, say, has marks */
        return;
    if (__builtin_expect(
            !follower || follower->met != cb_active_slots || follower->life != thread->lives, 0)) {
        if (!(follower = hold_and_meet(thread)))
            return;
    } else if (__builtin_expect(!try_hold(follower, OWNER), 0) && !hold_slowly(thread, follower)) {
        end_slow_work();
        return;
    }
    fold_and_let_go(thread, follower);
}

void cb_threads_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand)
{
    if (here.paused)
        return;
    CbArena *const interrupted = here.arena;
    struct follower *follower = thread->follower;
    if (!follower || follower->life != thread->lives) { /* it has interrupted the first mark */
        cb_threads_fold(thread);
    } else {
        begin_slow_work();
        const uint32_t counted = follower->holder == OWNER ? follower->folding : 0;
        EACH_SLOT (slot, counted)
            follower->threads[slot]->lost[CB_LOST_RING]++;
        if (follower->queued - follower->dequeued < QUEUE_SIZE)
            follower->queue[follower->queued++ % QUEUE_SIZE] =
                (struct nested_mark){stamp, word, operand, counted};
        if (follower->holder != OWNER && cb_wait_to_hold(follower, OWNER))
            fold_and_let_go(thread, follower);
        else
            end_slow_work();
    }
    here.arena = interrupted;
}
