/* Which of the kernel's tasks are recorded, and the threads and processes that stand for them. */
#pragma once

#include "bpf/maps.h"

#include "bpf/fold/drain.h"

#define MAX_CGROUP_LEVEL 32

INLINE uint64_t our_time_ns(void)
{
    return bpf_ktime_get_ns() + control.ktime_offset_ns;
}

INLINE uint64_t run_delay_of(const struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

INLINE int read_upid(struct upid *upid, const struct pid *pid, uint32_t level)
{
    return pid->level >= level &&
           bpf_probe_read_kernel(upid, sizeof *upid,
                                 (const char *)&pid->numbers + level * sizeof *upid) == 0;
}

/* As the loader sees it; 0 for a task outside its PID namespace. */
INLINE uint32_t tid_of(const struct task_struct *task)
{
    struct upid upid;
    if (!control.pid_level) {
        uint32_t tid = task->pid;
        barrier_var(
            tid); /* or this load and the one below become one, which the verifier refuses */
        return tid;
    }
    if (!read_upid(&upid, task->thread_pid, control.pid_level))
        return 0;
    return (uint64_t)upid.ns == control.pid_namespace ? upid.nr : 0;
}

INLINE uint32_t pid_of(const struct task_struct *task)
{
    return tid_of(task->group_leader);
}

INLINE uint32_t *tid_filter_at(uint32_t tid)
{
    uint64_t slot = tid;
    barrier_var(slot);
    return &control.tid_filter[slot % CB_TID_FILTER_SIZE];
}

INLINE struct cb_thread *find_thread(uint32_t tid)
{
    if (!*tid_filter_at(tid))
        return NULL;
    const uint32_t *index = bpf_map_lookup_elem(&thread_of_tid, &tid);
    return index ? thread_at(*index) : NULL;
}

INLINE uint64_t *followed_word(uint32_t pid)
{
    uint64_t word = pid / 64;
    barrier_var(word);
    return &control.followed[word % (CB_MAX_PIDS / 64)];
}

INLINE bool is_followed(uint32_t pid)
{
    return *followed_word(pid) >> pid % 64 & 1;
}

INLINE void set_followed(uint32_t pid, bool followed)
{
    if (pid && followed)
        __sync_fetch_and_or(followed_word(pid), 1ULL << pid % 64);
    else
        __sync_fetch_and_and(followed_word(pid), ~(1ULL << pid % 64));
}

/* The member of `pid`, which `child` gets too unless it is 0. */
SUBPROGRAM uint64_t hand_down_member(uint32_t pid, uint32_t child)
{
    const uint8_t *from = (const uint8_t *)eight_members_at(pid / 8);
    const uint8_t member = from ? from[pid % 8] : 0;
    uint8_t *to = child ? (uint8_t *)eight_members_at(child / 8) : NULL;
    if (to)
        to[child % 8] = member;
    return member;
}

/* Of a pid that is in scope. */
INLINE uint64_t member_of(uint32_t pid)
{
    uint64_t member = hand_down_member(pid, 0);
    barrier_var(member);
    return member % CB_MEMBERS;
}

/* Of the current task. */
SUBPROGRAM int is_in_scope(uint32_t pid)
{
    if (control.scope == CB_SCOPE_PIDS)
        return is_followed(pid) && !control.members[member_of(pid)].stopped;
    for (int level = 0; control.scope == CB_SCOPE_CGROUP && level < MAX_CGROUP_LEVEL; level++) {
        const uint64_t id = bpf_get_current_ancestor_cgroup_id(level);
        if (!id || id == control.cgroup_id)
            return id != 0;
    }
    return control.scope == CB_SCOPE_ALL;
}

/* The process of this pid, which runs the current task's program; made if need be; or 0. */
SUBPROGRAM uint32_t process_for(uint32_t pid)
{
    const uint32_t *known = bpf_map_lookup_elem(&process_of_pid, &pid);
    if (known)
        return *known;
    const uint32_t index = new_process(pid);
    struct cb_process *process = process_at(index);
    if (!index || !process)
        return 0;

    process->member = (uint8_t)member_of(pid);
    const struct mm_struct *mm = bpf_get_current_task_btf()->mm;
    /* A parent that has just forked makes its child's. */
    const struct task_struct *task = bpf_get_current_task_btf();
    process->parent = pid_of(task) == pid ? pid_of(task->real_parent) : pid_of(task);
    process->executable_inode = mm->exe_file->f_inode->i_ino;
    bpf_probe_read_kernel_str(process->program, sizeof process->program,
                              mm->exe_file->f_path.dentry->d_name.name);
    if (bpf_get_current_task_btf()->flags & PF_KTHREAD)
        bpf_get_current_comm(process->program, sizeof process->program);
    const struct cb_event event = {
        .type = CB_EVENT_COMMAND,
        .length = (uint16_t)smaller(mm->arg_end - mm->arg_start, CALI_ABI_MAX_NAME),
        .process = index,
        .serial = process->serial,
    };
    send_text(&event, mm->arg_start);

    if (bpf_map_update_elem(&process_of_pid, &pid, &index, BPF_NOEXIST) == 0)
        return index;
    retire(&process->state); /* another thread was quicker */
    known = bpf_map_lookup_elem(&process_of_pid, &pid);
    return known ? *known : 0;
}

/* Whether the process's marks reach us from now on, in whatever file they are. */
SUBPROGRAM int note_marking(uint32_t pid, uint32_t reaching)
{
    uint64_t slot = pid;
    barrier_var(slot);
    struct cb_marking *marking = &control.marking[slot % CB_MARKING_SIZE];
    if (reaching)
        *marking = (struct cb_marking){pid, UINT64_MAX};
    else if (marking->pid == pid && marking->until_ktime_ns == UINT64_MAX)
        marking->until_ktime_ns = bpf_ktime_get_ns();
    return 0;
}

INLINE void end_process(uint32_t pid, uint32_t fatal_signal)
{
    note_marking(pid, 0);
    const uint32_t *index = bpf_map_lookup_elem(&process_of_pid, &pid);
    struct cb_process *process = index ? process_at(*index) : NULL;
    if (!process || bpf_map_delete_elem(&process_of_pid, &pid) != 0)
        return;
    process->fatal_signal = fatal_signal;
    retire(&process->state);
}

/* A locked thread that events will find; or NULL, if there is no room or the loader was quicker. */
INLINE struct cb_thread *add_thread(const struct task_struct *task, uint64_t now_ns)
{
    const uint32_t tid = tid_of(task), process = process_for(pid_of(task));
    const uint32_t index = process ? new_thread(process, tid, now_ns) : 0;
    struct cb_thread *thread = thread_at(index);
    if (!index || !thread)
        return NULL;
    thread->started_ns = task->start_time;
    bpf_get_current_comm(thread->name, sizeof thread->name); /* a child starts with its parent's */
    if (bpf_map_update_elem(&thread_of_tid, &tid, &index, BPF_NOEXIST)) {
        retire(&thread->state);
        return NULL;
    }
    __sync_fetch_and_add(tid_filter_at(tid), 1);
    return thread;
}

/* Takes in a thread that has shown no marks: the current task, or a child that it has just made. */
INLINE uint32_t track_task(const struct task_struct *task)
{
    const uint64_t now_ns = our_time_ns();
    const uint32_t tid = tid_of(task), pid = pid_of(task);
    const uint64_t member = member_of(pid);
    if (!control.tracks_all_threads || !tid || task->flags & PF_EXITING ||
        now_ns > control.stop_ns || pid == control.own_pid ||
        pid == control.members[member].launcher_pid)
        return 0;
    struct cb_thread *thread = add_thread(task, now_ns);
    if (thread) {
        unlock_thread(thread);
        return thread->index;
    }
    /* Each of its events will try again, and it is one thread that is lost. Or we have interrupted
     * its adding, and only the filter does not know it yet. */
    const uint64_t key = (task->start_time + tid) * HASH_MULTIPLIER;
    uint64_t *counted = announced_at((uint32_t)(key >> 32) % CB_ANNOUNCED_SIZE);
    if (counted && *counted != key && !bpf_map_lookup_elem(&thread_of_tid, &tid)) {
        *counted = key;
        CB_ADD_LOST(control, member, lost_threads, 1);
    }
    return 0;
}

SUBPROGRAM uint32_t track_current(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return is_in_scope(pid_of(task)) ? track_task(task) : 0;
}

/* The current task's thread, not locked, or NULL. With every_thread it is made if need be. */
INLINE struct cb_thread *current_thread(void)
{
    struct cb_thread *thread = find_thread(tid_of(bpf_get_current_task_btf()));
    const uint32_t index = !thread && every_thread ? track_current() : 0;
    return index ? thread_at(index) : thread;
}

INLINE void forget_tid(const struct cb_thread *thread)
{
    const uint32_t tid = thread->tid;
    if (bpf_map_delete_elem(&thread_of_tid, &tid) == 0)
        __sync_fetch_and_add(tid_filter_at(tid), -1);
}

/* The caller holds the lock. */
INLINE void end_thread(struct cb_thread *thread, uint64_t end_ns)
{
    forget_tid(thread);
    retire_thread(thread, end_ns);
}

/* The kernel's totals from before a thread was tracked belong to no region. */
INLINE void first_sight(struct cb_thread *thread, const struct task_struct *task)
{
    thread->taken_run_delay_ns = run_delay_of(task);
    thread->seen_utime_ns = task->utime;
    thread->seen_stime_ns = task->stime;
}

/* What every event of the current task does once it has the lock. */
INLINE void note_running(struct cb_thread *thread)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    if (thread->sched_state == CB_UNSEEN) {
        first_sight(thread, task);
        thread->sched_state = CB_ON_CPU;
    }
    collect_off_cpu_time(thread, run_delay_of(task));
}
