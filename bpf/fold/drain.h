/*
 * Draining a thread: reading its stack when we begin to track it, and its ring from then on.
 * Part of the fold: see pool.h. The caller holds the thread's lock, and gives the time.
 */
#pragma once

#include "bpf/fold/audit.h"
#include "bpf/fold/fast_path.h"
#include "bpf/fold/probe_frames.h"

/* Where the map of tids has the thread that has left this record unread (orphans.h). */
INLINE uint32_t orphan_key(uint32_t process, uint64_t record)
{
    return (uint32_t)((record + process) * HASH_MULTIPLIER >> 32) | 1U << 31;
}

/* A thread with no record, locked, that nothing refers to yet; or 0. */
SUBPROGRAM uint32_t new_thread(uint32_t process, uint32_t tid, uint64_t now_ns)
{
    const uint32_t index = pool_take(CB_POOL_THREADS, process, CB_FAIR_SHARE);
    struct cb_thread *thread = thread_at(index);
    if (!index || !thread)
        return 0;
    thread->lock = 1;
    thread->index = index;
    thread->process = process;
    thread->tid = tid;
    thread->last_ns = thread->off_since_ns = now_ns;
    thread->root = thread->top = thread->nodes =
        pool_take(CB_POOL_NODES, process, 2 * CB_FAIR_SHARE);
    if (!thread->root) {
        retire(&thread->state);
        return 0;
    }
    publish(&thread->state, CB_LIVE);
    return index;
}

/* ---- The stack and the attributes ---- */

enum reading {
    TO_FOLD = 1,
    TO_TRACE = 2
};

struct stack_walk {
    uint64_t first;
    uint32_t thread, purposes;
};

static long stack_step(uint32_t level, void *context)
{
    const struct stack_walk *walk = context;
    struct cb_thread *thread = thread_at(walk->thread);
    struct cali_abi_frame frame = {0};
    if (!thread)
        return 1;
    /* In two: a page may begin with the second word, which an unrecorded begin does not touch. */
    const uint64_t at = walk->first + level * sizeof frame;
    read_user(&frame.iteration, sizeof frame.iteration, at + sizeof frame.name, 0);
    const int unread = read_user(&frame.name, sizeof frame.name, at, 0) != 0;
    if (unread || frame.name <= CB_NAME_OVERFLOW) {
        thread->context_unread |= unread;
        thread->lost[CB_LOST_CORRUPT] += !unread;
        if (walk->purposes & TO_FOLD)
            thread->overflow_depth = level + 1;
        return 1;
    }
    if (walk->purposes & TO_FOLD) {
        const uint64_t next_operand = thread->operand;
        thread->operand = (uint64_t)frame.iteration;
        const uint32_t index = open_path(walk->thread, level, frame.name, 0);
        struct cb_node *node = node_at(index);
        thread->operand = next_operand;
        if (index && node)
            node->partial = 1;
    }
    if (TRACING && walk->purposes & TO_TRACE)
        trace(walk->thread, CALI_ABI_WORD(CALI_ABI_OP_BEGIN, level, frame.name),
              (uint64_t)frame.iteration, 0);
    return 0;
}

/* TO_FOLD opens the paths on a record's stack in place of those open now, which are not counted. */
SUBPROGRAM int read_stack(uint32_t thread_index, uint64_t record, uint64_t position,
                          uint32_t purposes)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct stack_walk walk = {FIELD_AT(record, stack), thread_index, purposes};
    if (!thread)
        return 0;
    if (purposes & TO_FOLD) {
        thread->top = PROBING ? frame_below(thread->top, 1) : thread->root;
        thread->overflow_depth = thread->slice = thread->groups_set = 0;
    }
    repeat((uint32_t)smaller(position & CALI_ABI_DEPTH_MASK, CALI_ABI_MAX_DEPTH + 1), stack_step,
           &walk);
    return 0;
}

static long value_step(uint32_t step, void *context)
{
    const struct stack_walk *walk = context;
    struct cali_abi_mark entry;
    if (read_user(&entry, sizeof entry, walk->first + step * sizeof entry, 0) ||
        CALI_ABI_WORD_OP(entry.word) != CALI_ABI_OP_SHOW)
        return 1;
    note_value(walk->thread, entry.word, entry.stamp, 1);
    if (TRACING)
        trace(walk->thread, entry.word, entry.stamp, 0);
    return 0;
}

SUBPROGRAM int read_values(uint32_t thread, uint64_t values)
{
    struct stack_walk walk = {values + __builtin_offsetof(struct cali_abi_values, entries), thread,
                              0};
    uint32_t count; /* a page that was never touched holds none */
    if (read_user(&count, sizeof count, values, 0) == 0)
        repeat((uint32_t)smaller(count, CALI_ABI_MAX_VALUES), value_step, &walk);
    return 0;
}

INLINE void read_context(struct cb_thread *thread, const struct cali_abi_head *head,
                         uint32_t purposes)
{
    /* A thread's first mark may come within regions of probes, which the trace has seen begin. */
    const int goes_on = PROBING && thread->probe_marks && thread->probe_marks == thread->marks &&
                        !thread->trace_broken && purposes & TO_FOLD;
    thread->probes_unshown |= PROBING && !goes_on && thread->probe_marks;
    thread->trace_broken = 0;
    if (TRACING && !goes_on) /* with an operand if the time since the last record is unknown */
        trace(thread->index, CALI_ABI_OP_NONE, !(purposes & TO_FOLD), 0);
    read_stack(thread->index, head->self, head->position, purposes);
    read_values(thread->index,
                head->semaphores + __builtin_offsetof(struct cali_abi_process, values));
    read_values(thread->index, FIELD_AT(head->self, values));
}

INLINE int read_head(struct cali_abi_head *head, uint64_t record, int may_sleep)
{
    return read_user(head, sizeof *head, record, may_sleep) == 0 && head->self == record;
}

/* Starts on a record. The time since the last mark that we saw was spent who knows where. */
INLINE void start_following(struct cb_thread *thread, const struct cali_abi_head *head,
                            uint64_t now_ns)
{
    struct cb_process *process = head->next ? 0 : process_at(thread->process);
    if (process)
        process->first_record = head->self;
    thread->record = head->self;
    thread->own_tid = head->tid;
    thread->context_unread = 0;
    thread->read = head->written;
    thread->unrecorded = head->position >> CALI_ABI_DEPTH_BITS;
    thread->last_ns = now_ns;
    thread->pending_overhead_ns = thread->pending_blocked_ns = thread->pending_runqueue_ns = 0;
    read_context(thread, head, TO_FOLD | TO_TRACE);
}

/* ---- The ring ---- */

struct ring_walk {
    struct cb_thread *thread;
    uint64_t now_ns, written;
    uint32_t at, end; /* in the thread's chunk */
};

/* The fast path, and then the mark that it stopped at. */
INLINE long ring_step(struct ring_walk *walk, int may_sleep)
{
    struct cb_thread *thread = walk->thread;
    if (walk->at == walk->end) {
        const uint64_t first = thread->read % CALI_ABI_RING_SIZE;
        uint64_t count = smaller(walk->written - thread->read, CB_CHUNK - first % CB_CHUNK);
        OPAQUE(count);
        if (count == 0 || count > CB_CHUNK)
            return 1;
        walk->at = 0;
        walk->end = (uint32_t)count;
        if (read_user(thread->chunk, (uint32_t)(count * sizeof thread->chunk[0]),
                      FIELD_AT(thread->record, ring) + first * sizeof thread->chunk[0], may_sleep))
            return 1;
    }
    if (may_take_fast_path(thread, walk->at)) {
        const uint32_t stop =
            fold_best_fast_path(thread->index, walk->at, walk->end, walk->now_ns, may_sleep);
        thread->read += stop - walk->at;
        if ((walk->at = stop) == walk->end)
            return 0;
    }
    uint64_t at = walk->at++;
    OPAQUE(at);
    const struct cali_abi_mark *mark = &thread->chunk[at % CB_CHUNK];
    thread->read++;
    fold_mark(thread, mark->stamp, mark->word, walk->now_ns);
    return 0;
}

static long ring_step_atomic(uint32_t step, void *walk)
{
    (void)step;
    return ring_step(walk, 0);
}

static long ring_step_sleepable(uint32_t step, void *walk)
{
    (void)step;
    return ring_step(walk, 1);
}

/* The thread has marked with nobody listening, or has forked and started that count again. */
INLINE void bridge_gap(struct cb_thread *thread, const struct cali_abi_head *head, uint64_t now_ns)
{
    const uint64_t unrecorded = head->position >> CALI_ABI_DEPTH_BITS;
    if (unrecorded < thread->unrecorded) {
        thread->unrecorded = unrecorded;
        return;
    }
    /* One mark may have been under way when the recording began. */
    if (thread->marks || thread->between_marks || unrecorded > thread->unrecorded + 1)
        *(head->mask ? &thread->lost[CB_LOST_BEFORE_ATTACH] : &thread->lost[CB_LOST_NO_COUNTER]) +=
            unrecorded - thread->unrecorded;
    thread->between_marks = 1;
    start_following(thread, head, now_ns);
}

/* Folds the marks that `head` shows. Gives whether the thread's top is now the true one. */
INLINE int drain_to(struct cb_thread *thread, const struct cali_abi_head *head, uint64_t now_ns,
                    int may_sleep)
{
    struct ring_walk walk = {.thread = thread, .now_ns = now_ns, .written = head->written};
    const uint64_t count = head->written - thread->read;
    const int stopped = now_ns > CONTROL.stop_ns;

    if (count || !head->busy)
        thread->in_handler = 0;
    thread->in_library = head->busy && !thread->in_handler;
    if (thread->past_stop)
        return 1;
    if (count > CALI_ABI_RING_SIZE) {
        /* A count that no run of missed traps could reach was written over. */
        if (count > UINT32_MAX)
            thread->lost[CB_LOST_CORRUPT]++;
        else if (!audit(thread->index, head->written, CB_LOST_RING))
            thread->lost[CB_LOST_RING] += count;
        if (!stopped)
            start_following(thread, head, now_ns);
        thread->read = head->written;
        return 1;
    }
    if (count && may_sleep)
        repeat((uint32_t)count, ring_step_sleepable, &walk);
    else if (count)
        repeat((uint32_t)count, ring_step_atomic, &walk);
    if (thread->read != head->written)
        return 0;
    if (thread->orphaned_ns) /* the rest of the record may be another thread's */
        return 1;
    if (head->tid != thread->own_tid) { /* the library has seen the fork, and counts afresh */
        thread->own_tid = head->tid;
        thread->unrecorded = 0;
        thread->unfolded = -marks_folded(thread);
    }
    if (head->position >> CALI_ABI_DEPTH_BITS != thread->unrecorded && !stopped)
        bridge_gap(thread, head, now_ns);
    if (TRACING && thread->trace_broken && !stopped)
        read_context(thread, head, TO_TRACE);
    return 1;
}

INLINE void unlock_thread(struct cb_thread *thread)
{
    if (TRACING)
        flush_trace(thread->index);
    publish(&thread->lock, 0);
}

/* The lock is never given up again. */
INLINE void retire_thread(struct cb_thread *thread, uint64_t end_ns)
{
    account_time(thread->index, smaller(end_ns, CONTROL.stop_ns), 0);
    if (TRACING)
        flush_trace(thread->index);
    if (thread->seen_held) /* room.h */
        __sync_fetch_and_add(&CONTROL.marking_threads, -1);
    retire(&thread->state);
}

/* ---- Time off the CPU ---- */

/*
 * Turns the off-CPU time that sched_switch has added up since the last drain into pending time,
 * which the next mark accounts to its region. The end of a sleep is a wait for a CPU, and the
 * kernel's own run_delay says how long; that spares the machine a wake-up hook.
 */
INLINE void collect_off_cpu_time(struct cb_thread *thread, uint64_t run_delay_ns)
{
    const uint64_t preempted_ns = thread->preempted_ns - thread->taken_preempted_ns;
    const uint64_t asleep_ns = thread->asleep_ns - thread->taken_asleep_ns;
    const uint64_t delayed_ns = excess(run_delay_ns, thread->taken_run_delay_ns);
    const uint64_t woken_ns = smaller(excess(delayed_ns, preempted_ns), asleep_ns);
    /* A sleep that outlasts the hook at its start would have ended no sooner without it. */
    const uint64_t overlap_ns =
        smaller(smaller(thread->switch_hook_ns, thread->pending_overhead_ns), asleep_ns - woken_ns);
    const uint64_t blocked_ns = asleep_ns - woken_ns + overlap_ns;

    thread->pending_overhead_ns -= overlap_ns;
    thread->taken_preempted_ns += preempted_ns;
    thread->taken_asleep_ns += asleep_ns;
    thread->taken_run_delay_ns = run_delay_ns;
    /* Skipped altogether: it is no part of what the marks cost. */
    thread->last_ns += thread->held_ns - thread->taken_held_ns;
    thread->taken_held_ns = thread->held_ns;
    thread->pending_runqueue_ns += preempted_ns + woken_ns;
    thread->pending_blocked_ns += blocked_ns;
    thread->wait_ns += blocked_ns * !thread->wait_unseen;
}

INLINE void back_on_cpu(struct cb_thread *thread, uint64_t now_ns)
{
    const uint64_t off_ns = excess(smaller(now_ns, CONTROL.stop_ns), thread->off_since_ns);
    if (thread->sched_state == CB_PREEMPTED)
        thread->preempted_ns += off_ns;
    else if (thread->sched_state == CB_HELD)
        thread->held_ns += off_ns;
    else if (thread->sched_state != CB_ON_CPU)
        thread->asleep_ns += off_ns;
    thread->sched_state = CB_ON_CPU;
}
