#include "usdt/ring.h"

#define MARKS_A_PAGE (4096 / sizeof(struct cali_abi_mark))

/* The kernel puts more than this on the stack before it runs a handler. */
#define LESS_THAN_A_SIGNAL_FRAME 512
/* A handler on an alternate stack may be anywhere, so it takes many marks to convince us. */
#define ENOUGH_DOUBTS 16

bool cali_usdt_was_abandoned(struct thread *thread, uintptr_t frame)
{
    return frame + LESS_THAN_A_SIGNAL_FRAME >= thread->busy_frame &&
           ++thread->doubts >= ENOUGH_DOUBTS;
}

void cali_usdt_tell_tracers(struct thread *thread, uint64_t word)
{
    const struct process *process = thread->process;
    const uint32_t op = CALI_ABI_WORD_OP(word);
    const bool begin = op == CALI_ABI_OP_BEGIN;
    if ((!begin && op != CALI_ABI_OP_END) ||
        !process->abi.semaphores[begin ? CALI_ABI_BEGIN : CALI_ABI_END])
        return;

    const struct name *name = name_at(CALI_ABI_WORD_NAME(word));
    const int64_t iteration =
        name->abi.kind == CALI_ABI_ITERATION
            ? thread->abi.stack[CALI_ABI_WORD_LEVEL(word) & ~CALI_ABI_IS_ITERATION].iteration
            : 0;
    (begin ? process->probe_begin : process->probe_end)(name->text, name->abi.kind, iteration);
}

static void drain(struct thread *thread, uint64_t flags)
{
    struct cali_abi_head *head = &thread->abi.head;
    flags |=
        cali_usdt_use_trial(thread, head->written + MARKS_BETWEEN_TRAPS - thread->trap_written);
    thread->trap_written = head->written + MARKS_BETWEEN_TRAPS;
    thread->process->probe_drain(head->self, flags, 0, 0, 0);
}

static void resume(struct thread *thread)
{
    const uint64_t stamp = arch_counter();
    ring_put(thread, stamp, CALI_ABI_OP_RESUME);
    /* A slow thread's marks reach the recorder soon, even on a CPU that has no timer tick. */
    thread->trap_after = stamp + arch_counter_moment();
}

static __attribute__((noinline)) void trap(struct thread *thread, uint64_t stamp, uint64_t word)
{
    ring_put(thread, stamp, CALI_ABI_OP_PAUSE);
    cali_usdt_tell_tracers(thread, word);
    drain(thread, 0);
    resume(thread);
}

void cali_usdt_deliver(struct thread *thread, uint64_t listeners, uint64_t stamp, uint64_t word)
{
    if (ring_is_due(thread, stamp) || listeners & TRACER_BITS ||
        thread->process->abi.semaphores[CALI_ABI_DIRECT])
        trap(thread, stamp, word);
    if (listeners & COLLECTOR_BIT)
        thread->process->collector->fold(thread);
    leave_library(thread, 0);
}

/* No pause goes in the ring: it would give the unheard time before it to a region long closed. */
void cali_usdt_show_stack(struct thread *thread)
{
    thread->unheard = thread->abi.head.position >> CALI_ABI_DEPTH_BITS;
    if (cali_listeners_(&thread->abi) & COLLECTOR_BIT)
        thread->process->collector->meet(thread);
    drain(thread, CALI_ABI_FIRST_TRAP);
    /* Take the ring's page faults now, while the time is not a region's. */
    for (size_t i = 0; i <= CALI_ABI_RING_SIZE; i += MARKS_A_PAGE) {
        volatile uint64_t *stamp = &thread->abi.ring[i ? i - 1 : 0].stamp;
        *stamp = *stamp;
    }
    resume(thread);
}

void cali_usdt_trap_nested(struct thread *thread, uint64_t word, uint64_t operand)
{
    const uint64_t stamp = arch_counter();
    thread->process->probe_drain(thread->abi.head.self, 0, stamp, word, operand);
    if (cali_listeners_(&thread->abi) & COLLECTOR_BIT)
        thread->process->collector->fold_nested(thread, stamp, word, operand);
    cali_usdt_tell_tracers(thread, word);
}

void cali_usdt_show_process_values(struct thread *thread)
{
    struct cali_abi_mark copy[CALI_ABI_MAX_VALUES];
    const int count =
        cali_usdt_copy_values(&thread->process->abi.values, copy, &thread->values_version);
    if (count < 0)
        return; /* the next mark tries again */
    const uint64_t stamp = arch_counter();
    ring_put(thread, stamp, CALI_ABI_OP_FORGET);
    for (int i = 0; i < count; i++) {
        ring_put(thread, copy[i].stamp, CALI_ABI_OP_VALUE);
        ring_put(thread, stamp, copy[i].word);
    }
}
