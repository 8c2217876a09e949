/* The programs of --counters. Each is loaded only if the list asks for it. */
#pragma once

#include "bpf/traps.h"

/* ---- Perf events ---- */

/*
 * At each discrete event, and at each sample of a metered one. A sample takes all that its thread
 * has counted since the last, so the total is exact. One that falls in the profiler's own time
 * takes it away.
 */
SEC("?perf_event")
int on_count(struct bpf_perf_event_data *event)
{
    const uint64_t counter = bpf_get_attach_cookie(event) % CB_MAX_COUNTERS;
    const bool is_metered = metered >> counter & 1;
    struct cb_thread *thread = current_thread();
    struct cb_reading events = {.count = 1};
    if (!thread || our_time_ns() > control.stop_ns)
        return 0;
    if (is_metered) {
        note_multiplexing(event, counter);
        struct cb_reading *unplaced =
            read_counters(thread->index, thread->tid) ? unplaced_of(thread, counter) : NULL;
        if (!unplaced || !unplaced->count)
            return 0;
        events = *unplaced;
        unplaced->count = 0;
        if (is_sample_of_trap(thread, event))
            return 0;
    }
    /* As in on_fault, the library's faults are not the program's. */
    const bool is_fault = !is_metered && bpf_get_attach_cookie(event) & CB_COOKIE_OF_FAULT;
    if (!is_fault || event->addr - thread->record >= sizeof(struct cali_abi_thread))
        CHARGE(thread, node,
               if (!is_fault || !thread->in_library) count_events(thread, index, counter, &events));
    return 0;
}

/* At each step by which a CPU goes online or offline; see loader/bpf_back_end.c. */
#define CB_PLUGGING 2
uint8_t plugged[8192];

SEC("tp_btf/cpuhp_exit")
int BPF_PROG(on_hotplug, unsigned int number)
{
    uint64_t cpu = number;
    barrier_var(cpu);
    plugged[cpu % sizeof plugged] = CB_PLUGGING;
    return 0;
}

/* ---- System calls ---- */

const volatile uint64_t wanted_calls[2 * CB_CALLS / 64];
/* Of poll and select: which argument, from 1, is their number of descriptors. Otherwise 0. */
const volatile uint8_t descriptors_argument[CB_CALLS];

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_info {
    unsigned long flags;
    uint32_t status;
};

struct task_struct___with_info {
    struct thread_info thread_info;
};

#pragma clang attribute pop

/* A 32-bit call, which has another table of numbers. */
INLINE bool is_compat_call(void)
{
    const struct task_struct___with_info *task = (const void *)bpf_get_current_task_btf();
#ifdef __TARGET_ARCH_x86
    return task->thread_info.status & 2; /* TS_COMPAT */
#else
    return task->thread_info.flags >> 22 & 1; /* TIF_32BIT */
#endif
}

/* Whether the current task's call is a poll or select of no descriptors, and so only a sleep. */
INLINE bool watches_nothing(uint64_t call)
{
    barrier_var(call);
    const uint8_t argument = call < CB_CALLS ? descriptors_argument[call] : 0;
    if (!argument)
        return false;
    const uint64_t *registers = (const void *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint32_t descriptors;
    const long failed =
        argument == 1
            ? bpf_probe_read_kernel(&descriptors, sizeof descriptors, &registers[CB_REGISTER_ARG1])
            : bpf_probe_read_kernel(&descriptors, sizeof descriptors, &registers[CB_REGISTER_ARG2]);
    return !failed && descriptors == 0;
}

SUBPROGRAM int begin_call(uint32_t thread_index, uint32_t node, uint32_t call)
{
    struct cb_thread *thread = thread_at(thread_index);
    if (!thread || thread->in_library)
        return 0;
    call += watches_nothing(call) ? CB_CALL_AS_SLEEP : 0;
    const uint32_t index = find_counter(thread_index, node, CB_COUNTER_KEY(CB_CALL, call));
    struct cb_node *counter = node_at(index);
    if (!index || !counter)
        return 0;
    counter->calls.count++;
    thread->call_since_ns = our_time_ns();
    thread->call = index;
    return 0;
}

SEC("?tp_btf/sys_enter")
int BPF_PROG(on_call, void *registers, long number)
{
    struct cb_thread *thread = current_thread();
    (void)registers;
    if (!thread)
        return 0;
    uint64_t call = smaller((uint64_t)number, CB_CALLS - 1) + (is_compat_call() ? CB_CALLS : 0);
    barrier_var(call);
    thread->call = 0;
    if (wanted_calls[call / 64 % (2 * CB_CALLS / 64)] >> call % 64 & 1)
        CHARGE(thread, node, begin_call(thread->index, index, (uint32_t)call));
    return 0;
}

/* The size of a struct mmsghdr, and where it has the message's length. */
#define MESSAGE_BYTES 64
#define MESSAGE_LENGTH_AT 56

static long message_step(uint32_t step, void *context)
{
    struct cb_thread *const *thread = context;
    struct cb_node *counter = node_at((*thread)->call);
    const uint64_t message = user_register(CB_REGISTER_ARG2) + (uint64_t)step * MESSAGE_BYTES;
    uint32_t length;
    if (read_user(&length, sizeof length, message + MESSAGE_LENGTH_AT, 0))
        (*thread)->lost[CB_LOST_KERNEL_EVENTS]++;
    else if (counter)
        counter->calls.sum_results += length;
    return 0;
}

/* No mark can have come since the call began, so there is nothing to drain or to lock. */
SEC("?tp_btf/sys_exit")
int BPF_PROG(on_return, void *registers, long result)
{
    struct cb_thread *thread = find_thread(tid_of(bpf_get_current_task_btf()));
    (void)registers;
    if (!thread || !thread->call)
        return 0;
    struct cb_node *counter = node_at(thread->call);
    const uint64_t now_ns = our_time_ns();
    if (!counter || now_ns > control.stop_ns) /* the loader ends a call that was under way */
        return 0;
    const uint32_t call = (uint32_t)counter->name;
    counter->calls.sum_ns += excess(now_ns, thread->call_since_ns);
    if (result > 0 && (call == __NR_sendmmsg || call == __NR_recvmmsg)) /* it counts messages */
        repeat((uint32_t)result, message_step, &thread);
    else if (result > 0)
        counter->calls.sum_results += (uint64_t)result;
    thread->call = 0;
    return 0;
}

/* ---- Memory ---- */

/* Every charge notes the resident size. This is for what changes it without a fault. */
SEC("?tp_btf/rss_stat")
int BPF_PROG(on_resident, struct mm_struct *mm)
{
    struct cb_thread *thread = mm == bpf_get_current_task_btf()->mm ? current_thread() : NULL;
    if (thread && resident_pages() != thread->seen_resident_pages)
        CHARGE(thread, node, );
    return 0;
}
