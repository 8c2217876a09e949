#include "tools/collector/thread_state.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define STEADY_TRIES 8

__thread struct here here __attribute__((tls_model("initial-exec")));
struct slot cb_slots[CB_SLOTS];
const CbArena *cb_arena_of_run;
uint32_t cb_active_slots, cb_timed_slots;

/* ---- User and system time ---- */

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void cb_skip_cpu_times(const struct thread *record, struct follower *follower)
{
    if (!(follower->folding & cb_timed_slots))
        return;
    cb_cpu_times_read((pid_t)tid_of(record), &follower->cpu);
    follower->cpu_read_ns = monotonic_ns();
}

void cb_charge_cpu_times(const struct thread *record, struct follower *follower)
{
    if (!(follower->folding & cb_timed_slots))
        return;
    const CbCpuTimes before = follower->cpu;
    const uint64_t elapsed_ns = monotonic_ns() - follower->cpu_read_ns;
    cb_skip_cpu_times(record, follower);
    EACH_SLOT (slot, follower->folding & cb_timed_slots) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread->paused || (is_shared() && !CONTROL.on))
            continue;
        struct cb_node *node = node_at(charged(thread));
        node->user_ticks += (uint32_t)(follower->cpu.user_ms - before.user_ms);
        node->system_ticks += (uint32_t)(follower->cpu.system_ms - before.system_ms);
        thread->pending_blocked_ns = excess(elapsed_ns, follower->cpu.cpu_ns - before.cpu_ns);
    }
}

/* ---- Wall time ---- */

void cb_pass_overhead(const struct thread *record, struct follower *follower)
{
    const uint64_t cpu_before_ns = follower->cpu.cpu_ns;
    cb_skip_cpu_times(record, follower);
    /* Reading a CPU clock makes the kernel see that a time slice is over, so on a full machine most
     * waits for a CPU begin here. They are the program's. Of the readings' own time, about a half
     * lies between the two. */
    const uint64_t ours_ns =
        here.slow || here.paused ? UINT64_MAX : 3 * (follower->cpu.cpu_ns - cpu_before_ns);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        const uint8_t paused = thread->paused;
        if (!CONTROL.on)
            continue;
        const uint64_t end_ns = now_ns();
        thread->pending_blocked_ns = excess(excess(end_ns, thread->last_ns), ours_ns);
        thread->paused = 1;
        account_time(thread->index, end_ns, 0);
        thread->paused = paused;
    }
}

static gboolean is_alive(const struct thread *record, const struct follower *follower)
{
    return follower->life == life_of(record) &&
           (record == here.thread ||
            (!follower->left && !cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner)));
}

uint32_t cb_reachable_slots(const struct thread *record, const struct follower *follower)
{
    uint32_t mask = follower->folding;
    EACH_SLOT (slot, is_alive(record, follower) ? 0 : follower->folding)
        mask &= ~((uint32_t)(cb_slots[slot].arena == cb_arena_of_run) << slot);
    return mask;
}

void cb_settle(const struct thread *record, struct follower *follower)
{
    /* First, or the marks that the thread makes meanwhile would be from before its time. */
    uint64_t until_ns[CB_SLOTS] = {0};
    EACH_SLOT (slot, follower->folding)
        until_ns[slot] = cb_clock_now_ns(&cb_slots[slot].arena->tables);
    cb_catch_up(record, follower);
    if (!is_alive(record, follower))
        return;
    cb_charge_cpu_times(record, follower);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        const uint8_t paused = thread->paused;
        if (!thread->leaving && CONTROL.on) {
            take_late_ends(thread->index);
            account_time(thread->index, until_ns[slot], 0);
        }
        thread->paused = paused;
    }
}

/* ---- Starting to follow ---- */

struct follower *cb_follower_of(struct thread *record)
{
    struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
    if (follower)
        return follower;
    struct follower *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    madvise(fresh, sizeof *fresh, MADV_WIPEONFORK);
    if (__atomic_compare_exchange_n(&record->follower, &follower, fresh, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_ACQUIRE))
        return fresh;
    munmap(fresh, sizeof *fresh);
    return follower;
}

gboolean cb_wait_to_hold(struct follower *follower, enum holder holder, int most_naps)
{
    for (int naps = 0; !try_hold(follower, holder); naps++) {
        if (naps == most_naps)
            return FALSE;
        /* The owner may be waiting for room in a queue, whose reader is waiting for us. */
        EACH_SLOT (slot, holder == OUTSIDER ? UINT32_MAX : 0)
            if (cb_slots[slot].arena && cb_slots[slot].arena->tables.send)
                cb_arena_receive(cb_slots[slot].arena);
        cb_nap();
    }
    return TRUE;
}

void cb_note_name(const struct thread *record, struct cb_thread *thread)
{
    if (record == here.thread) {
        prctl(PR_GET_NAME, thread->name);
        return;
    }
    /* Without malloc, since a signal handler may have called exit. */
    char path[64], name[sizeof thread->name];
    snprintf(path, sizeof path, "/proc/self/task/%u/comm", tid_of(record));
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t length = fd < 0 ? 0 : read(fd, name, sizeof name);
    if (length > 0) {
        name[length - 1] = '\0';
        g_strlcpy(thread->name, name, sizeof thread->name);
    }
    if (fd >= 0)
        close(fd);
}

void cb_retire_last_life(const struct thread *record, struct follower *follower)
{
    if (follower->life == life_of(record))
        return;
    cb_catch_up(record, follower);
    EACH_SLOT (slot, UINT32_MAX) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread && !is_shared())
            retire_thread(thread, 0);
        follower->threads[slot] = NULL;
    }
    follower->folding = follower->met = follower->starved = follower->known = 0;
    follower->dequeued = follower->queued;
    follower->cpu = (CbCpuTimes){0};
    follower->left = FALSE;
    follower->life = life_of(record);
}

/* ThreadSanitizer would take the next thread's lock in the same place for a second one. */
static int (*lock_unwatched)(pthread_mutex_t *mutex) = pthread_mutex_trylock;

void cb_followers_init(void)
{
    void *const of_libc = dlsym(RTLD_NEXT, "pthread_mutex_trylock");
    if (of_libc)
        lock_unwatched = of_libc;
}

static struct cb_thread *add_thread(const struct thread *record, uint32_t slot)
{
    const uint32_t index = new_thread(cb_slots[slot].process, tid_of(record), now_ns());
    if (!index)
        return NULL;
    struct cb_thread *thread = &TABLES.threads[index];
    if (is_shared()) {
        cb_arena_init_mutex(&here.arena->lives[index]);
        (void)lock_unwatched(&here.arena->lives[index]);
    }
    thread->sched_state = CB_ON_CPU;
    thread->lock = 0;
    cb_note_name(record, thread);
    return thread;
}

/* Another thread's stack may change while it is read. One that never holds still is marking, and
 * starts on its own. */
static gboolean read_context_steadily(const struct thread *record, struct cb_thread *thread)
{
    for (int i = 0; i < STEADY_TRIES; i++) {
        const struct cali_abi_head before = head_of(record);
        start_following(thread, &before, now_ns());
        const struct cali_abi_head after = head_of(record);
        if (after.written == before.written && after.position == before.position)
            return TRUE;
    }
    return FALSE;
}

gboolean cb_follow(const struct thread *record, struct follower *follower, uint32_t slot)
{
    struct cb_thread *thread = enter_slot(follower, slot);
    if (!thread && CONTROL.on)
        thread = follower->threads[slot] = add_thread(record, slot);
    if (!thread || !CONTROL.on)
        return FALSE;
    thread->paused = thread->leaving = thread->audited = 0;
    publish(&thread->lock, 1);
    if (read_context_steadily(record, thread)) {
        charged(thread); /* for a reader, which changes nothing */
        follower->folding |= 1U << slot;
    }
    publish(&thread->lock, 0);
    return TRUE;
}
