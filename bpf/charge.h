/* What a kernel event of a recorded thread does: fold its marks, then charge the path on top. */
#pragma once

#include "bpf/counter_nodes.h"
#include "bpf/sample.h"

/* Whether the current task is in a system call by which it waits for the recorder. */
SUBPROGRAM int is_in_own_call(void)
{
    const uint64_t *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t argument, pointer;
    bpf_probe_read_kernel(&argument, sizeof argument, &registers[CB_REGISTER_ARG6]);
    bpf_probe_read_kernel(&pointer, sizeof pointer, &registers[CB_REGISTER_SP]);
    return argument - pointer == CALI_ABI_OWN_CALL;
}

INLINE uint64_t time_in_hook(const struct cb_thread *thread, uint64_t since_ns)
{
    /* If we were preempted meanwhile, that is counted as a wait already. */
    const uint64_t off_ns = thread->preempted_ns - thread->taken_preempted_ns + thread->asleep_ns -
                            thread->taken_asleep_ns;
    return excess(smaller(our_time_ns(), control.stop_ns), since_ns + off_ns);
}

INLINE void unlock(struct cb_thread *thread, uint64_t since_ns)
{
    /* In a pause the thread's own stamps have measured all this, and the trap around it. */
    if (!thread->paused) {
        const uint64_t cost_ns = time_in_hook(thread, since_ns);
        thread->pending_overhead_ns += cost_ns;
        thread->event_overhead_ns += thread->found_marks ? 0 : cost_ns;
    }
    unlock_thread(thread);
}

INLINE void note_work(const struct cb_thread *thread)
{
    if (thread->origin && !thread->orphaned_ns)
        cut_origin(thread->index, bpf_get_current_task_btf()->signal->flags & SIGNAL_GROUP_EXIT);
}

/* Drains the current task, whose thread the caller has locked, or an orphan of its process. Gives
 * whether its top is true. */
INLINE int drain_current(struct cb_thread *thread, uint64_t now_ns, int may_sleep)
{
    struct cali_abi_head *head = &thread->head;
    if (!thread->orphaned_ns)
        note_running(thread);
    thread->found_marks = 0;
    if (every_thread || PROBING) /* then any event may be charged */
        note_work(thread);
    if (!thread->record || thread->ring_borrowed)
        return 1;
    /* Once its exit has woken a joiner, another thread may have its record. */
    if (bpf_get_current_task_btf()->flags & PF_EXITING && !control.exit_tracepoint_is_early)
        return 0;
    const uint64_t read_before = thread->read;
    if (!read_head(head, thread->record, may_sleep) || !drain_to(thread, head, now_ns, may_sleep))
        return 0;
    thread->found_marks = thread->read != read_before;
    if (thread->found_marks) {
        thread->leaving = 0; /* so the signal was not fatal, or the exec failed */
        note_work(thread);
    }
    /* In a trap, the library's counts are whole too. */
    if (now_ns > control.stop_ns && (may_sleep || !head->busy) && !thread->orphaned_ns)
        audit_last(thread);
    return 1;
}

/* The same in a trap, which may wait for a page. */
SUBPROGRAM int drain_sleepable(uint32_t index, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(index);
    return thread && drain_current(thread, now_ns, 1);
}

/* The node that an event of the current task falls to, or 0. The caller has the lock. */
SUBPROGRAM uint32_t catch_up(uint32_t index, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(index);
    if (!thread)
        return 0;
    const int drained = drain_current(thread, now_ns, 0);
    if (thread->orphaned_ns) /* nothing falls to one, so this only tells whether it worked */
        return (uint32_t)drained;
    if (drained)
        return thread->paused || now_ns > control.stop_ns || (every_thread && is_in_own_call())
                   ? 0
                   : charged(thread);
    if (!thread->leaving && !thread->in_tick)
        thread->lost[CB_LOST_KERNEL_EVENTS]++;
    return 0;
}

/* Runs `charge` with `node` set, unless the event is the profiler's own doing. */
#define CHARGE(thread, node, charge)                                                               \
    do {                                                                                           \
        if (try_lock(thread)) {                                                                    \
            const uint64_t since_ns = our_time_ns();                                               \
            const uint32_t index = catch_up((thread)->index, since_ns);                            \
            struct cb_node *(node) = node_at(index);                                               \
            if (index && (node)) {                                                                 \
                charge;                                                                            \
                if (measures_memory)                                                               \
                    note_resident((thread)->index, index);                                         \
            }                                                                                      \
            unlock(thread, since_ns);                                                              \
        }                                                                                          \
    } while (0)
