/*
 * Telling a recorder of a mark. A trap costs a hundred times what the rest does, so marks gather in
 * the thread's ring and share one. Recorders keep their own place in the ring; none writes to it.
 */
#pragma once

#include "usdt/collector.h"

#pragma GCC visibility push(hidden)

/* The rest of a mark that is in the ring: traps if it is time to, and leaves the library. */
void cali_usdt_deliver(struct thread *thread, uint64_t listeners, uint64_t stamp, uint64_t word);
/* Has the recorders read the stack, which has changed while none was listening. */
void cali_usdt_show_stack(struct thread *thread);
/* Tells them the process's values, which another thread has changed. */
void cali_usdt_show_process_values(struct thread *thread);
/* The whole of a mark that interrupted another. */
void cali_usdt_trap_nested(struct thread *thread, uint64_t word, uint64_t operand);
void cali_usdt_tell_tracers(struct thread *thread, uint64_t word);

#pragma GCC visibility pop

static inline void ring_put(struct thread *thread, uint64_t stamp, uint64_t word)
{
    const uint64_t written = thread->abi.head.written;
    thread->abi.ring[written % CALI_ABI_RING_SIZE] = (struct cali_abi_mark){stamp, word};
    __atomic_store_n(&thread->abi.head.written, written + 1, __ATOMIC_RELEASE);
}

static inline bool ring_has_missed_marks(const struct thread *thread, uint64_t position)
{
    return position >> CALI_ABI_DEPTH_BITS != thread->unheard;
}

static inline bool ring_has_missed_values(const struct thread *thread)
{
    return thread->process->abi.values.version != thread->values_version;
}

static inline bool ring_is_due(const struct thread *thread, uint64_t stamp)
{
    return thread->abi.head.written >= thread->trap_written || stamp >= thread->trap_after;
}

/* Call before the stack changes. Gives what ring_finish needs. */
static inline uint32_t ring_prepare(struct thread *thread)
{
    const uint32_t nested = enter_library(thread);
    if (ring_has_missed_marks(thread, thread->abi.head.position) && !nested)
        cali_usdt_show_stack(thread);
    if (ring_has_missed_values(thread) && !nested)
        cali_usdt_show_process_values(thread);
    return nested;
}

/* Call after the stack has changed. An operand of 0 need not be sent. */
static inline void ring_finish(struct thread *thread, uint32_t nested, uint64_t listeners,
                               uint64_t word, uint64_t operand)
{
    if (nested) {
        cali_usdt_trap_nested(thread, word, operand);
        return;
    }
    if (operand)
        ring_put(thread, operand, CALI_ABI_OP_VALUE);
    const uint64_t stamp = arch_counter();
    ring_put(thread, stamp, word);
    cali_usdt_deliver(thread, listeners, stamp, word);
}
