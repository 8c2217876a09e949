#include "tools/collector/thread_state.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct arena_slot cb_slots[CB_SLOTS];
const CbArena *cb_arena_of_run;
uint32_t cb_active_slots, cb_timed_slots, cb_slow_slots, cb_every_thread_slots;

/* ---- User and system time ---- */

static uint64_t read_ns(pid_t tid, CbThreadClock clock)
{
    return clock_ns(cb_thread_clock(tid, clock));
}

/* Updates the last reading. It stays as it is if the thread has gone. */
static void read_cpu_times(pid_t tid, CbCpuTimes *times)
{
    const uint64_t cpu_ns = read_ns(tid, ON_CPU);
    const uint64_t both_ms = read_ns(tid, USER_AND_SYSTEM) / 1000000;
    if (cpu_ns > times->cpu_ns)
        times->cpu_ns = cpu_ns;
    if (both_ms <= times->user_ms + times->system_ms)
        return;
    const uint64_t user_ms = read_ns(tid, USER) / 1000000;
    if (user_ms > times->user_ms)
        times->user_ms = user_ms;
    if (both_ms > times->user_ms + times->system_ms)
        times->system_ms = both_ms - times->user_ms;
}

void cb_skip_cpu_times(const struct thread *record, struct thread_state *state)
{
    if (!(state->folding & cb_timed_slots))
        return;
    read_cpu_times((pid_t)tid_of(record), &state->cpu);
    state->cpu_read_ns = clock_ns(CLOCK_MONOTONIC);
}

void cb_charge_cpu_times(const struct thread *record, struct thread_state *state)
{
    if (!(state->folding & cb_timed_slots))
        return;
    const CbCpuTimes before = state->cpu;
    const uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - state->cpu_read_ns;
    cb_skip_cpu_times(record, state);
    EACH_SLOT (slot, state->folding & cb_timed_slots) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (thread->paused || (is_shared() && !CONTROL.on))
            continue;
        struct cb_node *node = node_at(charged(thread));
        node->user_ticks += (uint32_t)(state->cpu.user_ms - before.user_ms);
        node->system_ticks += (uint32_t)(state->cpu.system_ms - before.system_ms);
        if (!cb_has_rings(&state->events))
            thread->pending_blocked_ns = excess(elapsed_ns, state->cpu.cpu_ns - before.cpu_ns);
    }
}

/* ---- Threads that have gone ---- */

gboolean cb_is_alive(const struct thread *record, const struct thread_state *state)
{
    return state->generation == generation_of(record) &&
           (record == cb_here.thread ||
            (!state->left && !cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner)));
}

uint32_t cb_reachable_slots(const struct thread *record, const struct thread_state *state)
{
    uint32_t mask = state->folding;
    EACH_SLOT (slot, cb_is_alive(record, state) ? 0 : state->folding)
        mask &= ~((uint32_t)(cb_slots[slot].arena == cb_arena_of_run) << slot);
    return mask;
}

/* ---- Starting to follow ---- */

struct thread_state *cb_state_of_thread(struct thread *record)
{
    struct thread_state *state = __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE);
    if (state)
        return state;
    struct thread_state *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    if (madvise(fresh, sizeof *fresh, MADV_WIPEONFORK) != 0)
        cb_host.keeps_states = TRUE;
    if (__atomic_compare_exchange_n(&record->collector_state, &state, fresh, false,
                                    __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE))
        return fresh;
    munmap(fresh, sizeof *fresh);
    return state;
}

/* A seccomp filter may punish so rare a system call with death. */
static gboolean try_membarrier(int command)
{
    return prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0 &&
           arch_own_call(SYS_membarrier, command, 0, 0, 0, 0) == 0;
}

/* Has each thread pass a memory barrier. Failing that, a nap outlasts any store. */
static void order_other_threads(void)
{
    if (!try_membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        cb_nap();
}

gboolean cb_wait_to_hold(struct thread_state *state, enum holder holder, int most_naps)
{
    const uint32_t is_other =
        holder == OUTSIDER && (!cb_here.thread || cb_here.thread->collector_state != state);
    __atomic_add_fetch(&state->outsiders, is_other, __ATOMIC_SEQ_CST);
    if (is_other)
        order_other_threads();
    gboolean has_it;
    for (int naps = 0;; naps++) {
        has_it = !(is_other && __atomic_load_n(&state->is_locking, __ATOMIC_ACQUIRE)) &&
                 try_lock_state(state, holder);
        if (has_it || naps == most_naps)
            break;
        /* The owner may be waiting for room in a queue, whose reader is waiting for us. */
        EACH_SLOT (slot, holder == OUTSIDER ? UINT32_MAX : 0)
            if (cb_slots[slot].arena && cb_slots[slot].arena->tables.send)
                cb_arena_receive(cb_slots[slot].arena);
        cb_nap();
    }
    __atomic_sub_fetch(&state->outsiders, is_other, __ATOMIC_SEQ_CST);
    return has_it;
}

void cb_note_name(const struct thread *record, struct cb_thread *thread)
{
    if (record == cb_here.thread) {
        prctl(PR_GET_NAME, thread->name, 0, 0, 0);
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

/* ThreadSanitizer would take the next thread's lock in the same place for a second one. */
static int (*lock_unwatched)(pthread_mutex_t *mutex) = pthread_mutex_trylock;

void cb_thread_states_init(void)
{
    try_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    void *const of_libc = dlsym(RTLD_NEXT, "pthread_mutex_trylock");
    if (of_libc)
        lock_unwatched = of_libc;
}

struct cb_thread *cb_add_thread(const struct thread *record, uint32_t slot)
{
    const uint32_t index = new_thread(cb_slots[slot].process, tid_of(record), now_ns());
    if (!index)
        return NULL;
    struct cb_thread *thread = &TABLES.threads[index];
    if (is_shared()) {
        cb_arena_init_mutex(&cb_here.arena->lives[index]);
        (void)lock_unwatched(&cb_here.arena->lives[index]);
    }
    thread->sched_state = CB_ON_CPU;
    thread->lock = 0;
    cb_note_name(record, thread);
    return thread;
}
