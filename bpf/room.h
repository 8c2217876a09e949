/*
 * Back pressure. Only the loader can grow the maps (loader/attach/growth.h), and a tracepoint
 * program cannot wait for it. So each pool keeps a reserve, large enough for what the threads can
 * allocate between two traps, and the loader is woken before the reserve is reached. If it is
 * reached all the same, a thread whose process is still allocating waits in its trap, which is a
 * sleepable uprobe. So does one whose ring buffer of names is full, or whose start-up window ends
 * before its process has been selected. The wait counts as the profiler's overhead.
 */
#pragma once

#include "bpf/tasks.h"

/* A loader that has been stopped or killed holds the programs up once. */
#define TIMEOUT_NS 2000000000
#define BPF_MAX_LOOPS (1 << 23)
#define WAIT_LOOPS 16 /* of that length, which outlast the timeout */
#define STEPS_PER_YIELD 256

struct room_wait {
    uint64_t progress, since_ns, address;
    uint32_t process, over;
};

INLINE int awaits_selection(const struct cb_process *process)
{
    const uint32_t state = PEEK(process->wants_selecting);
    return process->window_closed && state && state != CB_ANSWERED;
}

SUBPROGRAM int must_wait(uint32_t process_index)
{
    const struct cb_process *process = process_at(process_index);
    int lacks = 0;
#pragma GCC unroll 8
    for (int id = 0; id < CB_POOLS; id++)
        lacks = lacks || pool_is_low(&control.pools[id], 0);
    lacks |= bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) + CB_TEXT_BYTES / 2 >
             bpf_ringbuf_query(&events, BPF_RB_RING_SIZE);
    if (lacks)
        ask_for_room();
    return lacks || (process && (process->names_answered != process->names_asked ||
                                 awaits_selection(process)));
}

static long wait_step(uint32_t step, void *context)
{
    struct room_wait *waiting = context;
    const uint64_t progress = control.loader_progress, now_ns = our_time_ns();
    char byte;
    if (control.stalled_progress == progress + 1 || now_ns > control.stop_ns ||
        !must_wait(waiting->process))
        return waiting->over = 1;
    if (progress != waiting->progress) {
        waiting->progress = progress;
        waiting->since_ns = now_ns;
    } else if (now_ns > waiting->since_ns + TIMEOUT_NS) {
        control.stalled_progress = progress + 1;
    }
    /* BPF cannot sleep at will. This call lets others have the CPU, whatever the preemption model.
     */
    if (step % STEPS_PER_YIELD == 0)
        bpf_copy_from_user_task(&byte, 1, (const void *)waiting->address,
                                bpf_get_current_task_btf(), 0);
    return 0;
}

static long wait_long(uint32_t step, void *waiting)
{
    (void)step;
    repeat(BPF_MAX_LOOPS, wait_step, waiting);
    return ((struct room_wait *)waiting)->over != 0;
}

/* For a program that may sleep. `address` is any of the current task's; `process` may be 0. */
SUBPROGRAM int wait_for_room(uint32_t process, uint64_t address)
{
    /* No constants: Linux 6.1 verifies a loop's step once, and drops what they make dead code. */
    struct room_wait waiting = {control.loader_progress, our_time_ns(), address, process, 0};
    repeat(WAIT_LOOPS, wait_long, &waiting);
    return 0;
}

/* At the end of a trap. A process that takes nothing new has not touched its reserve. */
INLINE void renew_reserve(struct cb_thread *thread, uint64_t record)
{
    struct cb_process *process = process_at(thread->process);
    if (!process)
        return;
    const int64_t held = process->held[CB_POOL_NODES] + process->held[CB_POOL_BUCKETS] +
                         process->held[CB_POOL_SERIES];
    if (held == thread->seen_held && !awaits_selection(process))
        return;
    if (!thread->seen_held)
        __sync_fetch_and_add(&control.marking_threads, 1);
    thread->seen_held = held; /* never 0: the thread's root is among them */
    /* Again, since the loader may have looked before the name's node was in the tree. */
    if (thread->seen_names_dropped != process->names_dropped) {
        thread->seen_names_dropped = process->names_dropped;
        ask_for_names(process);
    }
    const uint64_t asleep_ns = thread->asleep_ns;
    wait_for_room(thread->process, record);
    thread->taken_asleep_ns += thread->asleep_ns - asleep_ns; /* no region's */
}
