// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The kernel programs. on_trap folds a thread's marks when the thread asks. Every other event of a
 * recorded thread first folds them too, and then charges the path that is on top.
 */
#include "bpf/charge.h"
#include "bpf/counters.h"
#include "bpf/left_out.h"
#include "bpf/no_counter.h"
#include "bpf/orphans.h"
#include "bpf/probes.h"
#include "bpf/room.h"
#include "bpf/sampling.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define PAGE_SIZE_AT_LEAST 4096
#define PLENTY_OF_NODES 100000
#define LONGEST_WAY_IN_NS 5000 /* any more was an interrupt or a wait */

#define STATUS_SIGNAL_MASK 0x7f /* of an exit status */

/* ---- The marks ---- */

/* A locked thread for the current task, or NULL. */
INLINE struct cb_thread *lock_for_trap(uint64_t record, uint64_t flags, uint64_t now_ns)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const uint32_t tid = tid_of(task);
    struct cb_thread *thread = find_thread(tid);
    if (thread) {
        if (!try_lock(thread))
            return NULL;
        if (!thread->started_ns || thread->started_ns == task->start_time)
            return thread;
        thread->lost[CB_LOST_KERNEL_EVENTS]++; /* the exit of the last thread with this tid */
        end_thread(thread, 0);
    }
    if (!tid || now_ns > control.stop_ns || !is_in_scope(pid_of(task)))
        return NULL;
    wait_for_room(0, record);
    thread = add_thread(task, now_ns);
    if (!thread && !count_left_out(tid, 0) && flags & CALI_ABI_FIRST_TRAP && !find_thread(tid))
        leave_out(tid, record);
    return thread;
}

#define CONTEXT_TRIES 3

/* Reading the context cannot bring a page in, so this does that first. */
SUBPROGRAM int read_context_sleepable(uint32_t index, uint64_t record, uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(index);
    struct cali_abi_head head;
    if (!thread || !read_head(&head, record, 1))
        return 0;
    const uint64_t used = (head.position & CALI_ABI_DEPTH_MASK) * sizeof(struct cali_abi_frame);
    for (uint64_t at = 0; at < sizeof(((struct cali_abi_thread *)0)->stack) && at < used;
         at += PAGE_SIZE_AT_LEAST)
        read_user(thread->chunk, 1, FIELD_AT(record, stack) + at + PAGE_SIZE_AT_LEAST, 1);
    if (GROUPS || TRACING)
        read_user(thread->chunk, 1, FIELD_AT(record, values), 1);
    start_following(thread, &head, now_ns);
    return 1;
}

/* A record that we have not seen: the thread's first, or that of another copy of the library. */
INLINE void adopt_record(struct cb_thread *thread, uint64_t record, uint64_t flags, uint64_t now_ns)
{
    struct cb_process *process = process_at(thread->process);
    const bool had_record = thread->record != 0;
    const bool is_new = had_record || thread->started_ns > control.start_ktime_ns ||
                        (process && !process->preexisting);
    if (every_thread && !thread->record)
        account_time(thread->index, now_ns, 0);
    if (!process || !read_context_sleepable(thread->index, record, now_ns)) {
        thread->lost[CB_LOST_CORRUPT]++;
        return;
    }
    /* A thread is selected a moment before the recording begins, and may send marks in between. */
    const bool is_later = !had_record && (int64_t)thread->started_ns + control.ktime_offset_ns >
                                             (int64_t)control.start_ns;
    thread->lost[CB_LOST_BEFORE_ATTACH] += is_new ? thread->unrecorded : 0;
    uint64_t tid = thread->tid;
    barrier_var(tid);
    control.adopted[tid % CB_MARKING_SIZE] = tid + record;
    start_audit(thread,
                !count_left_out(thread->tid, 1) && is_later ? CB_LOST_BEFORE_ATTACH : NO_LOSS);
    thread->paused = control.ns_per_tick && !(flags & CALI_ABI_NOT_SELECTED);
    thread->between_marks = 1;
}

/* The library has timed what came between two marks of a handler, so the rest was the trap. */
INLINE void add_handler_trap_cost(struct cb_thread *thread, uint64_t stamp, uint64_t ticks)
{
    if (!ticks || !control.ns_per_tick || stamp == thread->last_nested_stamp ||
        !thread->last_nested_stamp)
        return;
    const uint64_t trap_ns = excess(ticks_to_ns(stamp - ticks) + thread->skew_ns, thread->last_ns);
    thread->pending_trap_ns = 0;
    thread->pending_overhead_ns += excess(trap_ns, thread->pending_overhead_ns);
}

SUBPROGRAM int fold_nested_mark(uint32_t index, uint64_t stamp, uint64_t word, uint64_t operand,
                                uint64_t now_ns)
{
    struct cb_thread *thread = thread_at(index);
    /* Two containers may show us one file as two, and then each trap comes twice. */
    if (!thread || stamp == thread->last_nested_stamp)
        return 0;
    const uint64_t outer_operand = thread->operand;
    thread->last_nested_stamp = stamp;
    thread->in_handler = 1; /* the signal may have come before we knew the thread */
    thread->operand = operand;
    fold_mark(thread, stamp, word, our_time_ns());
    /* Its stamp comes before the trap, and the way back takes about as long as the way in. */
    if (control.ns_per_tick)
        add_trap_cost(thread, 2 * smaller(excess(now_ns, ticks_to_ns(stamp)), LONGEST_WAY_IN_NS));
    thread->operand = outer_operand;
    return 0;
}

INLINE void ask_for_selection(const struct cb_thread *thread, uint64_t flags)
{
    struct cb_process *process = process_at(thread->process);
    if (!process || control.scope == CB_SCOPE_ALL)
        return;
    if (flags & CALI_ABI_OPENS_WINDOW) /* a reloaded plug-in may be another file */
        process->wants_selecting = process->window_closed = 0;
    if (flags & CALI_ABI_CLOSES_WINDOW)
        process->window_closed = 1;
    if (process->wants_selecting || !(flags & CALI_ABI_WANTS_SELECTING))
        return;
    struct cb_event event = {.type = CB_EVENT_WAKE_UP};
    publish(&process->wants_selecting, CB_ASKED);
    __sync_fetch_and_add(&control.requests, 1);
    bpf_ringbuf_output(&events, &event, sizeof event, BPF_RB_FORCE_WAKEUP);
}

/* cali:drain. It may sleep, so no mark is lost to a page that was swapped out or is being moved. */
SEC("uprobe.s")
int BPF_KPROBE(on_trap, uint64_t record, uint64_t flags, uint64_t stamp, uint64_t word,
               uint64_t operand)
{
    if (flags & CALI_ABI_FIRST_TRAP && thread_flags() & control.no_counter_flag) {
        wait_until_muted(record);
        flags = CALI_ABI_NOT_SELECTED;
    }
    if (!control.on)
        return 0;
    const uint64_t now_ns = our_time_ns();
    if (control.orphans &&
        flags & (CALI_ABI_FIRST_TRAP | CALI_ABI_NOT_SELECTED | CALI_ABI_FOR_ENDED))
        finish_orphan(flags & CALI_ABI_FOR_ENDED ? stamp : record, now_ns);
    if (flags & CALI_ABI_FOR_ENDED)
        return 0;
    struct cb_thread *thread = lock_for_trap(record, flags, now_ns);
    if (!thread)
        return 0;
    thread->ring_borrowed = 0;
    bpf_get_current_comm(thread->name, sizeof thread->name);
    if (!word)
        thread->traps_always = flags & CALI_ABI_TRAPS_ALWAYS || control.direct;
    if (!control.ns_per_tick) /* so the thread has not timed this trap itself */
        add_trap_cost(thread, way_in_ns());
    if (!drain_sleepable(thread->index, now_ns))
        thread->lost[CB_LOST_CORRUPT]++;

    if (record != thread->record && now_ns <= control.stop_ns)
        adopt_record(thread, record, flags, now_ns);
    for (int tries = 0; thread->context_unread && tries < CONTEXT_TRIES; tries++)
        read_context_sleepable(thread->index, record, now_ns);
    thread->lost[CB_LOST_CORRUPT] += thread->context_unread;
    thread->context_unread = 0;
    if (flags & (CALI_ABI_FIRST_TRAP | CALI_ABI_NOT_SELECTED | CALI_ABI_TRAPS_ALWAYS))
        note_marking(pid_of(bpf_get_current_task_btf()), !(flags & CALI_ABI_TRAPS_ALWAYS));
    if (flags & CALI_ABI_FIRST_TRAP && control.ns_per_tick) {
        account_time(thread->index, smaller(now_ns, control.stop_ns), 0);
        thread->paused = 1;
    }
    if (word) {
        add_handler_trap_cost(thread, stamp, flags >> CALI_ABI_SINCE_TRAP_SHIFT);
        fold_nested_mark(thread->index, stamp, word, operand, now_ns);
    }
    ask_for_selection(thread, flags);
    renew_reserve(thread, record);
    if (!control.ns_per_tick)
        add_trap_cost(thread, way_out_ns(false));
    unlock(thread, now_ns);
    return 0;
}

/* For the probes that never fire, and are placed for their semaphores. */
SEC("uprobe")
int on_nothing(void *context)
{
    (void)context;
    return 0;
}

SEC("?uprobe")
int on_nothing_multi(void *context)
{
    (void)context;
    return 0;
}

/* ---- Counters ---- */

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
             unsigned int prev_state)
{
    struct cb_thread *thread = current_thread(); /* still prev */
    (void)prev;
    switch_counters(thread, next);
    if (thread && prev_state & TASK_DEAD) {
        if (try_lock(thread)) /* the loader added it just as it was going */
            end_thread(thread, 0);
    } else if (thread) {
        const uint64_t entered_ns = our_time_ns();
        CHARGE(thread, node, node->context_switches++);
        thread->off_since_ns = our_time_ns();
        thread->switch_hook_ns = (uint32_t)(thread->off_since_ns - entered_ns);
        thread->sched_state = every_thread && is_in_own_call() ? CB_HELD
                              : preempt || !prev_state         ? CB_PREEMPTED
                                                               : CB_ASLEEP;
    }

    thread = find_thread(tid_of(next));
    if (thread) {
        if (thread->sched_state == CB_UNSEEN)
            first_sight(thread, next);
        back_on_cpu(thread, our_time_ns());
    }
    return 0;
}

SEC("perf_event")
int on_fault(struct bpf_perf_event_data *event)
{
    struct cb_thread *thread = current_thread();
    if (thread)
        note_fault(thread, event);
    if (thread && event->addr - thread->record >= sizeof(struct cali_abi_thread))
        CHARGE(thread, node, node->page_faults += !thread->in_library);
    return 0;
}

/*
 * After any timer. If that was the scheduler's tick, the kernel has just booked it as user or as
 * system time. Exact shares would need a hook on every system call of the machine.
 */
SEC("tp_btf/hrtimer_expire_exit")
int BPF_PROG(on_timer)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct cb_thread *thread = current_thread();
    if (!thread)
        return 0;
    const bool known = thread->sched_state != CB_UNSEEN;
    const uint64_t user_ns = task->utime - thread->seen_utime_ns;
    const uint64_t system_ns = task->stime - thread->seen_stime_ns;
    thread->seen_utime_ns = task->utime;
    thread->seen_stime_ns = task->stime;
    /* A tick that finds the ring's page being copied is a sample less, not a loss. */
    thread->in_tick = 1;
    if (user_ns || system_ns)
        CHARGE(thread, node, if (known) count_tick(thread->index, index, user_ns, system_ns));
    thread->in_tick = 0;
    return 0;
}

/* ---- Beginnings and ends ---- */

/* The last drain of a ring whose memory may be about to go. */
INLINE void drain_before_leaving(bool to_handler, bool to_exec)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct cb_thread *thread = current_thread();
    if (control.lost_threads)
        count_left_out(tid_of(task), !to_handler);
    if (!thread || !try_lock(thread))
        return;
    const uint64_t now_ns = our_time_ns();
    /* After a fatal signal it has run no further. */
    const bool had_left = thread->traps_always || (thread->leaving && task->flags & PF_SIGNALED);
    /* Not in signal_deliver, where interrupts are off. */
    const bool may_be_last = !to_handler && (to_exec || task->signal->flags & SIGNAL_GROUP_EXIT);
    finish_recent_orphans(thread->process, now_ns, may_be_last);
    if (may_be_last && !had_left)
        await_ring(thread->index, now_ns);
    const uint64_t failures = thread->lost[CB_LOST_KERNEL_EVENTS];
    thread->leaving = 0;
    catch_up(thread->index, now_ns);
    const bool drained = thread->lost[CB_LOST_KERNEL_EVENTS] == failures;
    thread->leaving = had_left || drained;
    thread->lost[CB_LOST_KERNEL_EVENTS] = failures; /* nothing was to be charged */
    thread->interrupted_marks += to_handler && thread->in_library;
    if (drained && !thread->in_library && !thread->ring_borrowed && !thread->past_stop) {
        take_late_ends(thread->index);
        audit(thread->index, thread->read, CB_LOST_UNACCOUNTED);
    }
    /* Signals are delivered on the way back from a trap, and a handler's time is the program's. */
    thread->in_handler |= to_handler;
    if (to_handler && thread->paused)
        account_time(thread->index, smaller(now_ns, control.stop_ns), 0);

    struct cb_process *process = process_at(thread->process);
    if (to_exec && process)
        process->exec_tid = thread->tid;

    /* A vfork child's marks, which are in its parent's ring, have now been counted. */
    struct cb_thread *parent = find_thread(tid_of(task->real_parent));
    if (parent && parent->ring_borrowed && task->real_parent->mm == task->mm) {
        parent->read = thread->read;
        parent->unrecorded = thread->unrecorded;
        parent->unfolded = marks_folded(thread) + thread->unfolded - marks_folded(parent);
        thread->leaving = 1; /* the parent folds any that are left */
    }
    if (!thread->leaving && !to_handler && !to_exec && thread->record) {
        orphan(thread, now_ns);
        return;
    }
    unlock(thread, now_ns);
}

/*
 * On signal_deliver, which fatal signals pass too, as do the other threads of a process that exits;
 * and where they serve, on sched_process_exit and sched_prepare_exec. It is one program because
 * each that drains takes the verifier 30 ms.
 */
SEC("raw_tp")
int before_leaving(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const bool exec = BPF_CORE_READ_BITFIELD(task, in_execve);
    (void)context;
    drain_before_leaving(!exec && !(task->flags & PF_EXITING), exec);
    return 0;
}

/* Where they do not, the loader takes the first of these that works. */

SEC("?fentry/do_exit")
int BPF_PROG(before_exit)
{
    drain_before_leaving(false, false);
    return 0;
}

SEC("?fentry/begin_new_exec")
int BPF_PROG(before_exec_fentry)
{
    drain_before_leaving(false, true);
    return 0;
}

SEC("?tp_btf/sys_enter")
int BPF_PROG(before_system_call, void *registers, long call)
{
    (void)registers;
    const bool exec = call == __NR_execve || call == __NR_execveat;
    if (exec || call == __NR_exit || call == __NR_exit_group)
        drain_before_leaving(false, exec);
    return 0;
}

/* A vfork child has exited or called exec, so its parent runs again. */
INLINE void return_ring(const struct task_struct *task, const struct cb_thread *thread)
{
    struct cb_thread *parent = find_thread(tid_of(task->real_parent));
    if (parent && parent->ring_borrowed && parent->record == thread->record)
        parent->ring_borrowed = 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct cb_thread *thread = find_thread(tid_of(task));
    flush_counters(thread);
    if (thread && try_lock(thread)) {
        thread->lost[CB_LOST_LAST_MARKS] += thread->record && !thread->leaving;
        note_running(thread);
        return_ring(task, thread);
        bpf_get_current_comm(thread->name, sizeof thread->name);
        end_thread(thread, our_time_ns());
    }
    if (task->signal->live.counter == 0)
        end_process(pid_of(task), task->signal->group_exit_code & STATUS_SIGNAL_MASK);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task)
{
    const uint32_t pid = pid_of(task);
    const uint32_t *index = bpf_map_lookup_elem(&process_of_pid, &pid);
    const struct cb_process *process = index ? process_at(*index) : NULL;
    struct cb_thread *thread = process ? find_thread(process->exec_tid) : NULL;
    flush_counters(thread);
    if (thread && try_lock(thread)) {
        thread->lost[CB_LOST_LAST_MARKS] += thread->record && !thread->leaving;
        return_ring(task, thread);
        note_running(thread);
        end_thread(thread, our_time_ns());
    }
    end_process(pid, 0);
    /* Up to that moment, an interrupt may have tracked it as a thread of the old program. */
    thread = every_thread ? find_thread(pid) : NULL;
    process = thread ? process_at(thread->process) : NULL;
    if (thread && process && process->state != CB_LIVE && try_lock(thread))
        end_thread(thread, our_time_ns());
    if (control.scope == CB_SCOPE_CGROUP)
        set_followed(pid, is_in_scope(pid));
    if (every_thread) {
        struct cb_member *member = &control.members[member_of(pid)];
        if (pid == member->launcher_pid)
            member->launcher_pid = 0;
        track_current();
    }
    return 0;
}

/* Where a thread came from is not worth the room of what threads do. */
INLINE bool has_paths_to_spare(void)
{
    const struct cb_pool *nodes = &control.pools[CB_POOL_NODES];
    return nodes->available > (int64_t)smaller(nodes->limit - nodes->limit / 8, PLENTY_OF_NODES);
}

/* The child starts with a copy of the parent's stack and ring, or for vfork with the same ones.
 * Not inline: its frame and a drain's together would pass the 512 bytes that a program has. */
static __noinline int follow_child(struct cb_thread *parent, const struct task_struct *task,
                                   bool is_thread, bool shares_memory, uint64_t now_ns)
{
    struct cali_abi_head head;
    if (!read_head(&head, parent->record, 0) ||
        (is_thread && (parent->top == parent->root || !has_paths_to_spare())))
        return 0;
    struct cb_thread *child = add_thread(task, now_ns);
    if (!child)
        return 0; /* its first trap tries again, and counts a failure */
    if (is_thread) {
        read_stack(child->index, head.self, head.position, TO_FOLD);
        note_creator(child, parent, !child->overflow_depth);
        child->overflow_depth = child->context_unread = 0;
    } else {
        start_following(child, &head, now_ns);
        start_audit(child, NO_LOSS);
        child->forked = 1;
        parent->ring_borrowed = shares_memory;
    }
    unlock_thread(child);
    return 0;
}

/* Not inline, for the same reason. */
static __noinline int track_child(const struct task_struct *child)
{
    return find_thread(tid_of(child)) || !is_in_scope(pid_of(child)) ? 0 : (int)track_task(child);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *task, struct task_struct *child)
{
    const bool is_thread = child->tgid == task->tgid;
    if (!is_thread) {
        const bool in_scope = is_in_scope(pid_of(task));
        if (in_scope)
            hand_down_member(pid_of(task), pid_of(child));
        set_followed(pid_of(child), in_scope && control.follow_children);
        if (in_scope && !control.follow_children)
            __sync_fetch_and_add(&control.unfollowed_forks, 1);
        if (!in_scope || !control.follow_children)
            return 0;
    }

    struct cb_thread *parent = find_thread(tid_of(task));
    if (parent && parent->record && try_lock(parent)) {
        const uint64_t now_ns = our_time_ns();
        catch_up(parent->index, now_ns);
        if (now_ns <= control.stop_ns)
            follow_child(parent, child, is_thread, child->mm == task->mm, now_ns);
        unlock(parent, now_ns);
    }
    if (every_thread)
        track_child(child);
    return 0;
}

SEC("?tp_btf/sched_process_fork")
int BPF_PROG(on_probed_fork, struct task_struct *task, struct task_struct *child)
{
    const bool is_thread = child->tgid == task->tgid;
    if (!is_thread)
        tell_of_fork(task, child);
    hand_down_frames(tid_of(task), tid_of(child), is_thread, !is_thread || has_paths_to_spare());
    return 0;
}

/* ---- Run by the loader, to learn what only the kernel knows ---- */

uint64_t asked_ktime_ns;

SEC("raw_tp")
int ask_kernel(void *context)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    struct upid upid;
    (void)context;
    asked_ktime_ns = bpf_ktime_get_ns();
    control.asker_flags = thread_flags();
    if (!control.pid_namespace && read_upid(&upid, task->thread_pid, task->thread_pid->level)) {
        control.pid_level = task->thread_pid->level;
        control.pid_namespace = (uint64_t)upid.ns;
        control.has_run_delay = bpf_core_field_exists(task->sched_info.run_delay);
    }
    return 0;
}
