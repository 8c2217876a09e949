/*
 * Telling a recorder of a mark. A trap costs a hundred times what the rest does, so marks gather in
 * the thread's ring and share one. Recorders keep their own place in the ring; none writes to it.
 */
#pragma once

#include "usdt/collector.h"

#pragma GCC visibility push(hidden)

/* The rest of a mark that is in the ring: traps if it is time to, and leaves the library. */
void cali_usdt_deliver(struct thread *thread, uint64_t listeners, uint64_t stamp, uint64_t word);
/* The same where only the in-process collector is to be told. */
void cali_usdt_collect(struct thread *thread);
/* Has the recorders read the stack, which has changed while none was listening. Gives false
 * if the thread turns out to have no cycle counter, and so is recorded no longer. */
bool cali_usdt_show_stack(struct thread *thread);
/* Tells them the process's values, which another thread has changed. */
void cali_usdt_show_process_values(struct thread *thread);
/* The whole of a mark that interrupted another. */
void cali_usdt_trap_nested(struct thread *thread, uint64_t word, uint64_t operand);
void cali_usdt_tell_tracers(struct thread *thread, uint64_t word);
/* The end of the top frame, which came at an earlier stamp, if that is not 0. */
void cali_usdt_end_at(struct thread *thread, uint64_t level, uint64_t name, uint64_t stamp);
/* Lets the recorders of the file know of a new thread that none has selected. */
void cali_usdt_announce(struct thread *thread);
/* At the process's end, has them read the rings while they can still wait for a page. */
void cali_usdt_flush_rings(struct process *process);

#pragma GCC visibility pop

static inline void ring_put(struct thread *thread, uint64_t stamp, uint64_t word)
{
    const uint64_t written = thread->abi.head.written;
    thread->abi.ring[written % CALI_ABI_RING_SIZE] = (struct cali_abi_mark){stamp, word};
    __atomic_store_n(&thread->abi.head.written, written + 1, __ATOMIC_RELEASE);
}

static inline void ring_put_aside(struct thread *thread, uint64_t stamp, uint64_t word)
{
    thread->abi.counts.asides++;
    ring_put(thread, stamp, word);
}

static inline bool ring_has_missed_marks(const struct thread *thread, uint64_t position)
{
    return position >> CALI_ABI_DEPTH_BITS != thread->unrecorded;
}

static inline bool ring_has_missed_values(const struct thread *thread)
{
    return __atomic_load_n(&thread->process->abi.values.version, __ATOMIC_RELAXED) !=
           thread->values_version;
}

static inline bool ring_is_due(const struct thread *thread, uint64_t stamp)
{
    return thread->abi.head.written >= thread->trap_written || stamp >= thread->trap_after;
}

/* A name stays muted only while the recorder that muted it is the one listener. */
static inline __attribute__((always_inline)) bool is_muted(const struct cali_abi_process *process,
                                                           uint64_t listeners, uint64_t name)
{
    return __builtin_expect(process->semaphores[CALI_ABI_MUTING] != 0, 1) &&
           __builtin_expect(name_at(name)->abi.muted == process->mute_token, 1) &&
           __builtin_expect(listeners == 1ULL << 16 * CALI_ABI_SELECTED, 1);
}

/* The usual case, in which a mark needs only to enter the library, move the stack and be sent. */
static inline __attribute__((always_inline)) bool
ring_is_ready(const struct thread *thread, uint64_t listeners, uint64_t position)
{
    return listeners & RECORDER_BITS && !thread->abi.head.busy &&
           !ring_has_missed_marks(thread, position) && !ring_has_missed_values(thread);
}

/* Leaves the library. */
static inline __attribute__((always_inline)) void
ring_send(struct thread *thread, uint64_t listeners, uint64_t stamp, uint64_t word)
{
    ring_put(thread, stamp, word);
    const bool traps =
        ring_is_due(thread, stamp) || thread->process->abi.semaphores[CALI_ABI_DIRECT];
    if (__builtin_expect(!traps && listeners < COLLECTOR_BIT, 1))
        leave_library(thread, 0);
    else if (traps || listeners >= 2 * COLLECTOR_BIT) /* or other tracers listen */
        cali_usdt_deliver(thread, listeners, stamp, word);
    else
        cali_usdt_collect(thread);
}

/* Call before the stack changes, within the library. Gives whether the mark is to be sent. */
static inline bool ring_prepare(struct thread *thread)
{
    if (ring_has_missed_marks(thread, thread->abi.head.position) && !cali_usdt_show_stack(thread))
        return false;
    if (ring_has_missed_values(thread))
        cali_usdt_show_process_values(thread);
    return true;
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
        ring_put_aside(thread, operand, CALI_ABI_OP_VALUE);
    const uint64_t stamp = arch_counter();
    thread->abi.counts.asides += !CALI_ABI_IS_MARK(CALI_ABI_WORD_OP(word));
    ring_put(thread, stamp, word);
    cali_usdt_deliver(thread, listeners, stamp, word);
}
