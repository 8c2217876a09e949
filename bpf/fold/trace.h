/*
 * --trace. Marks go on to the loader in batches, with their times. The loader works out each one's
 * context from those before it, so after a drop nothing is sent until the context has been shown
 * again. Part of the fold: see pool.h.
 */
#pragma once

#include "bpf/fold/pool.h"

SUBPROGRAM int flush_trace(uint32_t thread_index)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_batch *batch = batch_at(thread_index);
    if (!thread || !batch || !batch->count)
        return 0;
    batch->header = (struct cb_event){
        .type = CB_EVENT_TRACE, .process = thread->process, .address = thread_index};
    if (send_batch(batch)) {
        thread->batches_sent++;
    } else {
        thread->lost[CB_LOST_TRACE] += batch->records;
        thread->trace_broken = 1;
    }
    batch->count = batch->records = 0;
    return 0;
}

/* `is_record`: the thread's time has just been brought up to this mark. Else it is only context. */
SUBPROGRAM int trace(uint32_t thread_index, uint64_t word, uint64_t operand, uint32_t is_record)
{
    struct cb_thread *thread = thread_at(thread_index);
    struct cb_batch *batch = batch_at(thread_index);
    if (!thread || !batch)
        return 0;
    if (thread->trace_broken) {
        thread->lost[CB_LOST_TRACE] += is_record;
        return 0;
    }
    uint64_t at = batch->count++;
    __asm__("" : "+r"(at));
    batch->marks[at % CB_BATCH] =
        (struct cb_traced){is_record ? thread->last_ns : 0, thread->clock_ns, word, operand};
    batch->records += is_record;
    if (batch->count == CB_BATCH)
        flush_trace(thread_index);
    return 0;
}
