/*
 * A thread that has forbidden itself the cycle counter would die at its first recorded mark. It
 * cannot ask about that without a system call, which a seccomp filter may punish, and we cannot
 * write to it. But it traps before it first reads the counter. So it waits there, target or not,
 * until the loader has cleared its mask (loader/attach/blackboard.c), and from then on ignores
 * the semaphores.
 */
#pragma once

#include "bpf/room.h"

INLINE uint64_t thread_flags(void)
{
    return ((const struct task_struct___flags *)bpf_get_current_task_btf())->thread_info.flags;
}

static long deafness_step(uint32_t step, void *context)
{
    const struct room_wait *waiting = context;
    uint64_t mask;
    (void)step;
    /* This call lets others have the CPU. */
    return bpf_copy_from_user_task(&mask, sizeof mask, (const void *)waiting->address,
                                   bpf_get_current_task_btf(), 0) ||
           !mask || our_time_ns() > waiting->since_ns + TIMEOUT_NS;
}

SUBPROGRAM int wait_until_muted(uint64_t record)
{
    struct room_wait waiting = {.since_ns = our_time_ns(), .address = FIELD_AT(record, head.mask)};
    const struct task_struct *task = bpf_get_current_task_btf();
    struct cb_no_counter event = {{.type = CB_EVENT_NO_COUNTER, .address = record},
                                  tid_of(task),
                                  task->mm->exe_file->f_inode->i_ino};
    if (event.tid && bpf_ringbuf_output(&events, &event, sizeof event, BPF_RB_FORCE_WAKEUP) == 0)
        repeat(BPF_MAX_LOOPS, deafness_step, &waiting);
    return 0;
}
