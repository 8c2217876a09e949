#include "loader/attach/outside.h"

#include "loader/tables/clock.h"
#include "loader/tables/outside_fold.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define ADOPTION_TRIES 8
#define LOCK_WAIT_US 200
#define LOCK_TRIES 10000

static int thread_map(void)
{
    return ((CbKernel *)here.tables)->thread_of_tid;
}

/* ---- The start ---- */

static void name_program(struct cb_process *process, pid_t tid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autofree char *program = g_path_get_basename(path ? path : "?");
    struct stat status;
    if (stat(link, &status) == 0) {
        process->executable_inode = status.st_ino;
        if (g_str_has_suffix(program, " (deleted)"))
            program[strlen(program) - strlen(" (deleted)")] = '\0';
    }
    g_strlcpy(process->program, program, sizeof process->program);
}

uint32_t cb_outside_process(CbKernel *kernel, CbTexts *texts, const CbTarget *target)
{
    here.tables = &kernel->tables;
    const uint32_t pid = (uint32_t)target->pid;
    uint32_t index = 0;
    if (bpf_map_lookup_elem(kernel->process_of_pid, &pid, &index) == 0)
        return index;
    index = new_process(pid);
    if (!index)
        return 0;
    struct cb_process *process = &kernel->tables.processes[index];
    process->member = cb_kernel_member_of(kernel, target->pid);
    name_program(process, target->tid);
    cb_texts_command(texts, index);

    if (bpf_map_update_elem(kernel->process_of_pid, &pid, &index, BPF_NOEXIST) != 0) {
        retire(&process->state); /* the kernel was quicker */
        return bpf_map_lookup_elem(kernel->process_of_pid, &pid, &index) == 0 ? index : 0;
    }
    /* If it exited just before that, nothing else will take it out. */
    g_autoptr(CbTarget) still_there = cb_target_open(target->pid);
    if (!still_there && bpf_map_delete_elem(kernel->process_of_pid, &pid) == 0)
        retire(&process->state);
    return index;
}

static void withdraw(struct cb_thread *thread)
{
    if (bpf_map_delete_elem(thread_map(), &thread->tid) == 0)
        __atomic_sub_fetch(&CONTROL.tid_filter[thread->tid % CB_TID_FILTER_SIZE], 1,
                           __ATOMIC_SEQ_CST);
}

/* Whether the stack that was read is the one that goes with the place in the ring. */
static gboolean read_consistently(struct cb_thread *thread, uint64_t record)
{
    struct cali_abi_head before, after;
    if (!read_head(&before, record, 1))
        return FALSE;
    start_following(thread, &before, cb_clock_now_ns(here.tables));
    start_audit(thread, NO_LOSS);
    thread->adopted_in_mark = before.busy != 0;
    thread->between_marks = !here.tables->processes[thread->process].preexisting;
    return read_head(&after, record, 1) && after.written == before.written &&
           after.position == before.position;
}

/* One that never holds still is marking, and so traps within a thousand marks. */
static gboolean read_context_of(struct cb_thread *thread, const CbMarkingThread *found)
{
    here.tid = found->tid;
    gboolean consistent = FALSE;
    for (int i = 0; i < ADOPTION_TRIES && !consistent; i++)
        consistent = read_consistently(thread, found->record);
    const gboolean exiting = cb_has_begun_to_exit(found->tid);
    const gboolean has_trapped = /* perhaps since it was listed */
        found->has_trapped ||
        CONTROL.adopted[thread->tid % CB_MARKING_SIZE] == thread->tid + found->record;
    const gboolean is_loss = !here.tables->processes[thread->process].preexisting;
    consistent = consistent && !exiting;
    if (consistent && is_loss)
        thread->lost[CB_LOST_BEFORE_ATTACH] += thread->unrecorded + (uint64_t)thread->unfolded;
    else if (exiting && is_loss && !has_trapped)
        CB_ADD_LOST(CONTROL, here.tables->processes[thread->process].member, lost_unseen_marks,
                    found->unrecorded);
    if (!consistent) {
        thread->record = thread->audited = 0;
        thread->top = thread->root;
        thread->overflow_depth = thread->slice = thread->groups_set = 0;
    }
    return consistent;
}

/* We come upon a thread at each scan, and its first trap may find no room either. Whoever makes its
 * entry (bpf/left_out.h) counts it. */
static gboolean is_newly_left_out(const CbMarkingThread *found)
{
    const int map = ((CbKernel *)here.tables)->left_out;
    uint32_t made;
    here.tid = found->tid;
    if (!found->record || !read_marks_made(found->record, &made))
        return !cb_has_begun_to_exit(found->tid);
    const struct cb_left_out entry = {found->record, made + 1};
    if (bpf_map_update_elem(map, &found->tid, &entry, BPF_NOEXIST) != 0)
        return errno != EEXIST;
    if (!cb_has_begun_to_exit(found->tid))
        return !CONTROL.tracks_all_threads; /* else its events count it */
    bpf_map_delete_elem(map, &found->tid);  /* its exit may have done that already */
    return FALSE;
}

/* `found` has no record if the thread has shown no marks. */
static void adopt(pid_t pid, uint32_t process, const CbMarkingThread *found)
{
    const uint32_t tid = (uint32_t)found->tid;
    struct cb_left_out entry;
    /* Its next trap tries again, and settles the count of its marks. */
    if (bpf_map_lookup_elem(((CbKernel *)here.tables)->left_out, &tid, &entry) == 0)
        return;
    const uint32_t index = process ? new_thread(process, tid, 0) : 0;
    if (!index) {
        if (is_newly_left_out(found))
            CB_ADD_LOST(CONTROL, cb_kernel_member_of((CbKernel *)here.tables, pid), lost_threads,
                        1);
        return;
    }
    struct cb_thread *thread = &here.tables->threads[index];
    g_autofree char *name = cb_proc_text(found->tid, "comm");
    g_strlcpy(thread->name, name ? g_strchomp(name) : "", sizeof thread->name);
    thread->last_ns = cb_clock_now_ns(here.tables);
    const gboolean consistent = !found->record || read_context_of(thread, found);
    thread->off_since_ns = thread->last_ns;

    uint32_t *filter = &CONTROL.tid_filter[tid % CB_TID_FILTER_SIZE];
    charged(thread); /* for a checkpoint, which changes nothing */
    unlock_thread(thread);
    __atomic_add_fetch(filter, 1, __ATOMIC_SEQ_CST);
    if (consistent && bpf_map_update_elem(thread_map(), &tid, &index, BPF_NOEXIST) == 0)
        return;
    __atomic_sub_fetch(filter, 1, __ATOMIC_SEQ_CST);
    memset(thread->lost, 0, sizeof thread->lost);
    thread->top = thread->root;
    thread->slice = 0;
    retire(&thread->state);
}

/* A thread that was first seen before it showed any marks. */
static void give_record(struct cb_thread *thread, const CbMarkingThread *found)
{
    if (thread->record || !try_lock(thread))
        return;
    if (!thread->record) {
        collect_off_cpu_time(thread, thread->taken_run_delay_ns);
        /* If it is off its CPU, that wait is charged later, to its open region. */
        const uint64_t until_ns =
            thread->sched_state == CB_ON_CPU ? cb_clock_now_ns(here.tables) : thread->off_since_ns;
        account_time(thread->index, until_ns, 0);
        read_context_of(thread, found);
        thread->last_ns = until_ns;
    }
    unlock_thread(thread);
}

void cb_outside_adopt(CbKernel *kernel, CbTexts *texts, const CbTarget *target, uint64_t blackboard)
{
    here.texts = texts;
    uint64_t unseen = 0;
    g_autoptr(GArray) threads = cb_blackboard_threads(target, blackboard, &unseen);
    const uint32_t process = threads->len || unseen ? cb_outside_process(kernel, texts, target) : 0;
    /* Only once: from now on, each of its threads is known. */
    if (process && !kernel->tables.processes[process].preexisting &&
        !kernel->tables.processes[process].adopted++)
        CB_ADD_LOST(CONTROL, kernel->tables.processes[process].member, lost_unseen_marks, unseen);
    for (guint i = 0; i < threads->len; i++) {
        const CbMarkingThread *found = &g_array_index(threads, CbMarkingThread, i);
        uint32_t known;
        if (bpf_map_lookup_elem(kernel->thread_of_tid, &found->tid, &known) != 0)
            adopt(target->pid, process, found);
        else
            give_record(&kernel->tables.threads[known], found);
    }
}

static gboolean is_alive(pid_t tid)
{
    g_autofree char *state = cb_proc_field(tid, "State");
    return state && state[0] != 'Z' && state[0] != 'X';
}

void cb_outside_adopt_unmarked(CbKernel *kernel, CbTexts *texts, const CbTarget *target)
{
    here.texts = texts;
    g_autoptr(GArray) tids = cb_list_threads(target->pid);
    const uint32_t process = cb_outside_process(kernel, texts, target);
    for (guint i = 0; i < tids->len; i++) {
        const CbMarkingThread found = {.tid = g_array_index(tids, pid_t, i)};
        uint32_t index;
        if (bpf_map_lookup_elem(kernel->thread_of_tid, &found.tid, &index) == 0)
            continue;
        adopt(target->pid, process, &found);
        /* If it exited just before that, nothing else will take it out. */
        if (!is_alive(found.tid) &&
            bpf_map_lookup_elem(kernel->thread_of_tid, &found.tid, &index) == 0 &&
            try_lock(&kernel->tables.threads[index])) {
            withdraw(&kernel->tables.threads[index]);
            retire(&kernel->tables.threads[index].state);
        }
    }
}

/* ---- The end ---- */

/* Through `tid`, which is any live thread of the process. */
static gboolean read_ring(const struct cb_thread *thread, pid_t tid, struct cali_abi_head *head)
{
    here.tid = tid;
    return read_head(head, thread->record, 1) &&
           (head->written <= thread->read ||
            !read_user(here.ring, sizeof *here.ring, FIELD_AT(thread->record, ring), 1));
}

/* See bpf/orphans.h. The copy is good if the orphan is still there to be taken afterwards. */
static void finish_orphan(struct cb_thread *thread, CbEvents *events, gboolean last)
{
    const struct cb_process *process = &here.tables->processes[thread->process];
    const uint32_t key = orphan_key(thread->process, thread->record);
    struct cali_abi_head head;
    g_autofree CbRingCopy *ring = here.ring = g_malloc(sizeof *ring);
    g_autoptr(CbTarget) target = cb_target_open((pid_t)process->pid);
    const gboolean readable = target && read_ring(thread, target->tid, &head);
    const gboolean alive = cb_state_of(&process->state) == CB_LIVE;
    const gboolean copied = readable && alive;
    if ((alive && !copied && !last) || !try_lock(thread))
        return;
    if (bpf_map_delete_elem(thread_map(), &key)) {
        unlock_thread(thread);
        return;
    }
    __atomic_sub_fetch(&CONTROL.orphans, 1, __ATOMIC_RELAXED);
    cb_events_receive_all(events); /* its trace must stay in order */
    here.copied_ring = FIELD_AT(thread->record, ring);
    if (copied)
        drain_to(thread, &head, cb_clock_now_ns(here.tables), 1);
    else
        thread->lost[CB_LOST_LAST_MARKS]++;
    here.copied_ring = 0;
    retire_thread(thread, thread->orphaned_ns);
}

void cb_outside_finish_orphans(CbKernel *kernel, CbTexts *texts, CbEvents *events)
{
    here.tables = &kernel->tables;
    here.texts = texts;
    for (uint32_t i = 1; CONTROL.orphans && i < cb_pool_used(&kernel->tables, CB_POOL_THREADS); i++)
        if (cb_state_of(&kernel->tables.threads[i].state) == CB_LIVE &&
            kernel->tables.threads[i].orphaned_ns)
            finish_orphan(&kernel->tables.threads[i], events, FALSE);
}

static gboolean copy_ring(const struct cb_thread *thread, struct cali_abi_head *head)
{
    const uint64_t ring = FIELD_AT(thread->record, ring);
    if (!read_ring(thread, (pid_t)thread->tid, head))
        return FALSE;
    /* An early tracepoint retires the thread while the record is still its own. */
    if (!CONTROL.exit_tracepoint_is_early && cb_has_begun_to_exit(here.tid))
        return FALSE;
    here.copied_ring = ring;
    return TRUE;
}

/* A thread that does not hold still has had its audit in the kernel, at its first event since. */
static void audit_from_outside(struct cb_thread *thread)
{
    struct cali_abi_head before, after;
    const uint64_t unaccounted = thread->lost[CB_LOST_UNACCOUNTED];
    if (!read_head(&before, thread->record, 1) || before.busy || before.written != thread->read)
        return;
    audit_last(thread);
    if (!read_head(&after, thread->record, 1) || memcmp(&before, &after, sizeof after) != 0)
        thread->lost[CB_LOST_UNACCOUNTED] = unaccounted;
}

static gboolean lock_and_withdraw(struct cb_thread *thread)
{
    for (int tries = 0; cb_state_of(&thread->state) == CB_LIVE && tries < LOCK_TRIES; tries++) {
        if (try_lock(thread)) {
            withdraw(thread);
            return TRUE;
        }
        g_usleep(LOCK_WAIT_US);
    }
    return FALSE;
}

void cb_outside_finish(CbKernel *kernel, CbTexts *texts, CbEvents *events, struct cb_thread *thread)
{
    here.tables = &kernel->tables;
    here.texts = texts;
    if (thread->orphaned_ns)
        finish_orphan(thread, events, TRUE);
    /* The copy comes first. Until we take the lock, the thread's traps fold whatever it is about to
     * write over; from then on they do nothing, and it may lap us. */
    struct cali_abi_head head = {0};
    g_autofree CbRingCopy *ring = here.ring = g_malloc(sizeof *ring);
    /* When one member stops the programs go on, so each of its threads stops as we come to it. */
    const uint64_t stop_ns = MIN(CONTROL.stop_ns, cb_clock_now_ns(&kernel->tables));
    const gboolean copied = !thread->record || copy_ring(thread, &head);
    if (lock_and_withdraw(thread)) {
        cb_events_receive_all(events); /* its trace must stay in order */
        collect_off_cpu_time(thread, thread->taken_run_delay_ns);
        if (!copied && !thread->leaving && !thread->past_stop)
            thread->lost[CB_LOST_LAST_MARKS]++;
        else if (copied && head.written > thread->read && !thread->ring_borrowed)
            drain_to(thread, &head, cb_clock_now_ns(&kernel->tables), 1);
        collect_time_until(thread, stop_ns);
        if (copied && thread->record && !thread->ring_borrowed) {
            take_late_ends(thread->index);
            audit_from_outside(thread);
        }
        retire_thread(thread, stop_ns);
    }
    here.copied_ring = 0;
}
