/*
 * Runs a slot's monitors (loader/model/monitor.h) on a thread's marks, just after each is folded.
 * The fold knows nothing of this, and slots without monitors never come here.
 *
 * A monitor looks only at the nodes that the mark has closed and opened. So it sees a loop end
 * however that came about, and takes up one that was open before the recording began.
 *
 * When half of the log (loader/tables/monitor_log.h) is used, only every second snapshot between
 * iterations is taken, then every fourth, and so on; and loops that have been entered very often
 * are only summed, as all are once it is full. Times and iterations always add up.
 *
 * All is safe in a signal handler, and needs the state's lock.
 */
#pragma once

#include "tools/collector/gauges.h"

#pragma GCC visibility push(hidden)

/* `was` is the thread's top from before the mark. */
void cb_monitor_mark(const struct thread *record, struct cb_thread *thread, uint32_t was,
                     gboolean has_opened);

#pragma GCC visibility pop

INLINE gboolean is_of_kind(const struct cb_node *node, enum cali_abi_kind kind)
{
    return node->role == CB_ROLE_PATH && node->name >= LOWEST_ADDRESS &&
           ((const struct cali_abi_name *)node->name)->kind == kind;
}

/* fold_mark, in a slot with monitors. */
INLINE void fold_monitored_mark(const struct thread *record, struct cb_thread *thread,
                                uint64_t stamp, uint64_t word, uint64_t limit_ns)
{
    const uint32_t was = thread->top, op = CALI_ABI_WORD_OP(word);
    const uint64_t operand = thread->operand;
    if (__builtin_expect(TABLES.monitors->gauges != 0, 0))
        cb_gauges_take(record, thread, word);
    fold_mark(thread, stamp, word, limit_ns);
    if (__builtin_expect(op > CALI_ABI_OP_END || thread->past_stop, 0)) {
        if ((op == CALI_ABI_OP_PUSH || op == CALI_ABI_OP_SET || op == CALI_ABI_OP_TRIGGER) &&
            CALI_ABI_WORD_LEVEL(word) & CALI_ABI_VALUE_AGGREGATABLE && !thread->past_stop)
            cb_count_for_snapshots(thread, CALI_ABI_WORD_NAME(word),
                                   CALI_ABI_WORD_LEVEL(word) & CALI_ABI_VALUE_FORM, operand);
        return;
    }
    const gboolean has_opened = op == CALI_ABI_OP_BEGIN && !thread->overflow_depth;
    const struct cb_node *inner = node_at(has_opened ? thread->top : was);
    if (__builtin_expect(
            inner->parent != (has_opened ? was : thread->top) || is_of_kind(inner, CALI_ABI_LOOP) ||
                is_of_kind(inner, CALI_ABI_ITERATION) || TABLES.monitors->watch_regions,
            0))
        cb_monitor_mark(record, thread, was, has_opened);
}
