#include "tools/collector/following.h"

#include "tools/collector/events.h"

#define STEADY_TRIES 8

void cb_pass_overhead(const struct thread *record, struct thread_state *state)
{
    const uint64_t cpu_before_ns = state->cpu.cpu_ns;
    cb_skip_cpu_times(record, state);
    /* Reading a CPU clock makes the kernel see that a time slice is over, so on a full machine most
     * waits for a CPU begin here. They are the program's. Of the readings' own time, about a half
     * lies between the two. */
    const gboolean is_all_ours = cb_here.slow || cb_here.paused;
    const uint64_t ours_ns = is_all_ours ? UINT64_MAX : 3 * (state->cpu.cpu_ns - cpu_before_ns);
    if (is_all_ours)
        cb_events_skip(state);
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        const uint8_t paused = thread->paused;
        if (!CONTROL.on)
            continue;
        uint64_t end_ns = now_ns();
        thread->pending_blocked_ns = excess(excess(end_ns, thread->last_ns), ours_ns);
        if (cb_has_rings(&state->events)) { /* the next mark finds the wait in them */
            end_ns -= thread->pending_blocked_ns;
            thread->pending_blocked_ns = 0;
        }
        thread->paused = 1;
        account_time(thread->index, end_ns, 0);
        thread->paused = paused;
    }
}

/* Another thread's stack may change while it is read. One that never holds still is marking, and
 * starts on its own. */
static gboolean read_context_steadily(const struct thread *record, struct cb_thread *thread)
{
    for (int i = 0; i < STEADY_TRIES; i++) {
        const struct cali_abi_head before = head_of(record);
        start_following(thread, &before, now_ns());
        const struct cali_abi_head after = head_of(record);
        if (after.written == before.written && after.position == before.position)
            return TRUE;
    }
    return FALSE;
}

gboolean cb_start_folding(const struct thread *record, struct thread_state *state, uint32_t slot)
{
    struct cb_thread *thread = enter_slot(state, slot);
    const gboolean is_new = !thread;
    if (is_new && CONTROL.on)
        thread = state->threads[slot] = cb_add_thread(record, slot);
    if (!thread || !CONTROL.on)
        return FALSE;
    cb_events_follow(record, state, slot, is_new);
    thread->paused = thread->leaving = thread->audited = 0;
    publish(&thread->lock, 1);
    if (read_context_steadily(record, thread)) {
        charged(thread); /* for a reader, which changes nothing */
        state->folding |= 1U << slot;
    }
    publish(&thread->lock, 0);
    return TRUE;
}

struct thread_state *cb_own_state(void)
{
    const struct thread *record = cb_here.thread;
    struct thread_state *state =
        record ? __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE) : NULL;
    return state && !cb_here.paused && !cb_here.slow && state->generation == generation_of(record)
               ? state
               : NULL;
}

gboolean cb_hold_between_marks(struct thread_state *state)
{
    if (cb_here.thread->abi.head.busy)
        return FALSE;
    enter_library_afresh(cb_here.thread);
    if (try_lock_state(state, OWNER))
        return TRUE;
    leave_library(cb_here.thread, 0);
    return FALSE;
}

gboolean cb_wait_between_marks(struct thread_state *state)
{
    for (int naps = 0; !cb_hold_between_marks(state); naps++) {
        if (cb_here.thread->abi.head.busy || holder_of(state) == OWNER || naps == CB_PATIENT_NAPS)
            return FALSE;
        cb_nap();
    }
    return TRUE;
}

void cb_release_between_marks(struct thread_state *state)
{
    unlock_state(state);
    end_slow_work();
    leave_library(cb_here.thread, 0);
}
