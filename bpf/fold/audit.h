/*
 * A check for losses of any cause: each thread counts the marks that it sends, and at its end or
 * the recording's that count must equal what was folded or put down to a cause. Marks made with
 * nobody listening have a count of their own, which drain.h checks each time. Part of the fold: see
 * pool.h.
 */
#pragma once

#include "bpf/fold/fold.h"

#define FIELD_AT(record, field) ((record) + __builtin_offsetof(struct cali_abi_thread, field))
#define NO_LOSS CB_LOST_CAUSES

INLINE uint32_t marks_folded(const struct cb_thread *thread)
{
    return (uint32_t)(thread->marks - thread->probe_marks);
}

/* For a thread that found no room (bpf/left_out.h). */
INLINE int read_marks_made(uint64_t record, uint32_t *made)
{
    struct cali_abi_counts counts;
    uint64_t written;
    if (read_user(&written, sizeof written, FIELD_AT(record, head.written), 0) ||
        read_user(&counts, sizeof counts, FIELD_AT(record, counts), 0) ||
        !(counts.unseen & CALI_ABI_KEEPS_COUNTS))
        return 0;
    *made = (uint32_t)written - counts.asides + counts.trapped;
    return 1;
}

static long late_end_step(uint32_t step, void *index)
{
    struct cb_thread *thread = thread_at(*(const uint32_t *)index);
    const struct cb_node *top = thread ? node_at(thread->top) : 0;
    struct cali_abi_mark end;
    (void)step;
    if (!thread || !top || !top->depth || !CONTROL.ns_per_tick ||
        read_user(&end, sizeof end,
                  thread->record + sizeof(struct cali_abi_thread) +
                      (top->depth - 1U) % CALI_ABI_LATE_ENDS * sizeof end,
                  0) ||
        !end.stamp || end.word != CALI_ABI_WORD(CALI_ABI_OP_END, top->depth - 1U, top->name))
        return 1;
    const uint64_t ns = ticks_to_ns(end.stamp) + thread->skew_ns;
    if (ns > smaller(CONTROL.stop_ns, CENTURY_NS))
        return 1;
    account_time(thread->index, ns, 0);
    unwind(thread->index, top->depth - 1U, 0);
    return 0;
}

/* A thread that marks no more never sends the ends that others have made for it. */
SUBPROGRAM int take_late_ends(uint32_t thread_index)
{
    const struct cb_thread *thread = thread_at(thread_index);
    uint64_t flags;
    if (thread && thread->record &&
        !read_user(&flags, sizeof flags, FIELD_AT(thread->record, counts.unseen), 0) &&
        flags & CALI_ABI_HAS_LATE_ENDS)
        repeat(CALI_ABI_LATE_ENDS, late_end_step, &thread_index);
    return 0;
}

/* Puts the marks that we have not seen, of a ring that has `written` entries, down to a cause.
 * Gives whether the thread's count could be read. */
SUBPROGRAM int audit(uint32_t thread_index, uint64_t written, uint32_t cause)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cali_abi_counts counts;
    if (!thread || !thread->audited || thread->lost[CB_LOST_CORRUPT] ||
        read_user(&counts, sizeof counts, FIELD_AT(thread->record, counts), 0) ||
        !(counts.unseen & CALI_ABI_KEEPS_COUNTS))
        return 0;
    const int32_t missing = (int32_t)((uint32_t)written - counts.asides + counts.trapped -
                                      marks_folded(thread) - thread->unfolded);
    /* A mark that was interrupted may have left its counts one apart. */
    if (cause == CB_LOST_UNACCOUNTED && missing <= thread->adopted_in_mark &&
        missing >= -(int64_t)thread->interrupted_marks)
        return 1;
    thread->unfolded += (uint32_t)missing;
    uint64_t slot = missing < 0 ? CB_LOST_UNACCOUNTED : cause;
    __asm__("" : "+r"(slot));
    if (cause != NO_LOSS && slot < CB_LOST_CAUSES)
        thread->lost[slot] += (uint64_t)(missing < 0 ? -(int64_t)missing : missing);
    return 1;
}

/* For a record that we have just adopted. `cause` is that of the marks that it has sent so far. */
INLINE void start_audit(struct cb_thread *thread, uint32_t cause)
{
    thread->unfolded = -marks_folded(thread);
    thread->audited = 1;
    thread->audited = (uint8_t)audit(thread->index, thread->read, cause);
}

/* The thread has been drained, and what it sends later is not for this recording. */
INLINE void audit_last(struct cb_thread *thread)
{
    audit(thread->index, thread->read, CB_LOST_UNACCOUNTED);
    thread->audited = 0;
}
