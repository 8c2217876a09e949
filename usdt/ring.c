#include "usdt/ring.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#define MARKS_PER_PAGE (4096 / sizeof(struct cali_abi_mark))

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
        cali_usdt_use_window(thread, head->written + MARKS_BETWEEN_TRAPS - thread->trap_written);
    if (thread->process->ending)
        flags |= CALI_ABI_TRAPS_ALWAYS;
    thread->trap_written = head->written + MARKS_BETWEEN_TRAPS;
    thread->process->probe_drain(head->self, flags, 0, 0, 0);
}

static void resume(struct thread *thread)
{
    const uint64_t stamp = arch_counter();
    ring_put_aside(thread, stamp, CALI_ABI_OP_RESUME);
    /* A slow thread's marks reach the recorder soon, even on a CPU that has no timer tick. */
    thread->trap_after = thread->process->ending ? 0 : stamp + arch_counter_moment();
}

static __attribute__((noinline)) void trap(struct thread *thread, uint64_t stamp, uint64_t word)
{
    ring_put_aside(thread, stamp, CALI_ABI_OP_PAUSE);
    cali_usdt_tell_tracers(thread, word);
    drain(thread, 0);
    resume(thread);
}

void cali_usdt_collect(struct thread *thread)
{
    thread->process->collector->fold(thread);
    leave_library(thread, 0);
}

void cali_usdt_deliver(struct thread *thread, uint64_t listeners, uint64_t stamp, uint64_t word)
{
    if (ring_is_due(thread, stamp) || listeners & TRACER_BITS ||
        thread->process->abi.semaphores[CALI_ABI_DIRECT])
        trap(thread, stamp, word);
    if (listeners & COLLECTOR_BIT)
        cali_usdt_collect(thread);
    else
        leave_library(thread, 0);
}

/* Puts no pause in the ring, since a recorder would charge all the time since the last mark that it
 * saw to a region that may have long been closed. */
bool cali_usdt_show_stack(struct thread *thread)
{
    thread->unrecorded = thread->abi.head.position >> CALI_ABI_DEPTH_BITS;
    cali_usdt_forget_fibers(thread);
    /* A frame's stack pointer is stale if its begin took the inline path, which stores none. */
    for (uint64_t level = 0; level < depth_of(thread) && level < CALI_ABI_MAX_DEPTH; level++)
        if (stack_pointer_of(&thread->abi.stack[level]))
            thread->abi.stack[level].iteration = 0;
    if (cali_listeners_(&thread->abi) & COLLECTOR_BIT) {
        int counter = PR_TSC_ENABLE; /* BPF has its own way: see bpf/no_counter.h */
        arch_own_call(SYS_prctl, PR_GET_TSC, (long)&counter, 0, 0, 0);
        /* It is switched on for a moment, so that the collector can count the marks as lost. */
        if (counter != PR_TSC_ENABLE) {
            thread->abi.head.mask = 0;
            arch_own_call(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE, 0, 0, 0);
        }
        thread->process->collector->prepare(thread);
        if (counter != PR_TSC_ENABLE)
            arch_own_call(SYS_prctl, PR_SET_TSC, counter, 0, 0, 0);
    }
    if (thread->process->abi.semaphores[CALI_ABI_PRESENT])
        __atomic_or_fetch(&thread->abi.counts.unseen, CALI_ABI_HAS_TRAPPED, __ATOMIC_RELAXED);
    drain(thread, CALI_ABI_FIRST_TRAP);
    if (!*(volatile uint64_t *)&thread->abi.head.mask)
        return false;
    /* Take the ring's page faults now, while the time is not a region's. */
    for (size_t i = 0; i <= CALI_ABI_RING_SIZE; i += MARKS_PER_PAGE) {
        volatile uint64_t *stamp = &thread->abi.ring[i ? i - 1 : 0].stamp;
        *stamp = *stamp;
    }
    resume(thread);
    return true;
}

void cali_usdt_trap_nested(struct thread *thread, uint64_t word, uint64_t operand)
{
    struct thread_tail *tail = tail_of(thread);
    const bool follows = tail->nested_resumed && tail->nested_written == thread->abi.head.written;
    const uint64_t stamp = arch_counter();
    thread->process->probe_drain(
        thread->abi.head.self,
        follows ? (stamp - tail->nested_resumed) << CALI_ABI_SINCE_TRAP_SHIFT : 0, stamp, word,
        operand);
    __atomic_add_fetch(&thread->abi.counts.trapped, CALI_ABI_IS_MARK(CALI_ABI_WORD_OP(word)),
                       __ATOMIC_RELAXED);
    if (cali_listeners_(&thread->abi) & COLLECTOR_BIT)
        thread->process->collector->fold_nested(thread, stamp, word, operand);
    cali_usdt_tell_tracers(thread, word);
    tail->nested_written = thread->abi.head.written;
    tail->nested_resumed = arch_counter();
}

void cali_usdt_end_at(struct thread *thread, uint64_t level, uint64_t name, uint64_t stamp)
{
    const uint64_t listeners = cali_listeners_(&thread->abi), written = thread->abi.head.written;
    if (!stamp || !(listeners & RECORDER_BITS) ||
        ring_has_missed_marks(thread, thread->abi.head.position)) {
        cali_usdt_step(thread, -1, CALI_ABI_OP_END, level, name, 0);
        return;
    }
    enter_library_afresh(thread);
    const uint64_t last = thread->abi.ring[(written - 1) % CALI_ABI_RING_SIZE].stamp;
    const uint64_t word = CALI_ABI_WORD(CALI_ABI_OP_END, level, name);
    thread->abi.head.position--;
    ring_put(thread, stamp > last ? stamp : last, word);
    thread->trap_after = 0; /* the trap's stamps give out the time since */
    cali_usdt_deliver(thread, listeners, arch_counter(), word);
}

void cali_usdt_show_process_values(struct thread *thread)
{
    struct cali_abi_mark copy[CALI_ABI_MAX_VALUES];
    const int count =
        cali_usdt_copy_values(&thread->process->abi.values, copy, &thread->values_version);
    if (count < 0)
        return; /* the next mark tries again */
    const uint64_t stamp = arch_counter();
    ring_put_aside(thread, stamp, CALI_ABI_OP_FORGET);
    for (int i = 0; i < count; i++) {
        ring_put_aside(thread, copy[i].stamp, CALI_ABI_OP_VALUE);
        ring_put_aside(thread, stamp, copy[i].word);
    }
}

/* Otherwise a thread could come and go unseen, and its marks would not even be counted as lost. */
void cali_usdt_announce(struct thread *thread)
{
    const struct process *process = thread->process;
    if (!process->abi.semaphores[CALI_ABI_PRESENT] || cali_listeners_(&thread->abi) & RECORDER_BITS)
        return;
    __atomic_or_fetch(&thread->abi.counts.unseen, CALI_ABI_HAS_TRAPPED, __ATOMIC_RELAXED);
    process->probe_drain(thread->abi.head.self, CALI_ABI_NOT_SELECTED | CALI_ABI_WANTS_SELECTING, 0,
                         0, 0);
}

void cali_usdt_flush_rings(struct process *process)
{
    struct thread *own = cali_usdt_known_thread();
    const volatile uint64_t *semaphores = (const uint64_t *)process->abi.semaphores;
    if (!(*semaphores & process->mask & RECORDER_BITS))
        return;
    const bool recorded = own && !own->abi.head.busy &&
                          cali_listeners_(&own->abi) & RECORDER_BITS &&
                          !ring_has_missed_marks(own, own->abi.head.position);
    if (recorded) {
        if (own->detours & ENDED_ELSEWHERE)
            cali_usdt_take_ends(own);
        cali_usdt_tell_unended(own, true);
    }
    process->ending = true;
    uint32_t left = process->n_records > 1 ? process->n_records : 0;
    for (struct thread *thread = thread_at(process->abi.threads); left && thread;
         thread = --left ? thread_at(thread->abi.head.next) : NULL)
        if (has_ended(thread))
            process->probe_drain(own ? own->abi.head.self : 0, CALI_ABI_FOR_ENDED,
                                 thread->abi.head.self, 0, 0);
    if (recorded) {
        enter_library_afresh(own);
        own->trap_after = 0;
        cali_usdt_deliver(own, cali_listeners_(&own->abi), arch_counter(), CALI_ABI_OP_NONE);
    }
}
