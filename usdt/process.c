/* The library's start and end, and a fork. */
#include "usdt/ring.h"
#include "usdt/sanitizers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#define DEFAULT_MAX_NAMES 1048576

static struct name *attributes[MAX_ATTRIBUTES];

/* bpftrace and bcc look for semaphores only in a section of this name. */
__attribute__((section(".probes"))) struct process cali_usdt_process = {
    .abi.magic = CALI_ABI_MAGIC,
    .abi.mute_token = CALI_ABI_NO_TOKEN,
    .abi.flags = CALI_ABI_FEATURES,
    .this_thread = cali_usdt_uncounted_thread,
    .counting_thread = cali_usdt_this_thread,
    .probe_drain = cali_usdt_probe_drain,
    .probe_begin = cali_usdt_probe_begin,
    .probe_end = cali_usdt_probe_end,
    .import_adiak = cali_usdt_import_adiak,
    .mask = USUAL_MASK,
    .attributes = attributes,
    .max_names = DEFAULT_MAX_NAMES,
    .too_deep.abi.kind = CALI_ABI_TOO_DEEP,
    .too_many_names.abi.kind = CALI_ABI_TOO_MANY_NAMES,
};

/* ---- The start-up window ---- */

/*
 * Marks are recorded once a recorder has selected the process, by raising a semaphore in it. It
 * needs up to an RCU grace period to do that for a new process. So one that starts while a recorder
 * probes its file has a start-up window: it sends its first marks unasked, and the BPF program
 * keeps or ignores them. That is all that an unwanted process pays. A wanted one that gets to the
 * window's end first waits there, in its trap (bpf/room.h).
 *
 * One that `cali-bpf run` launched first waits until its file is probed, and its window lasts until
 * it is selected.
 */
/* In marks. Most short-lived processes never get as far as asking, which spares the recorder. */
#define WINDOW_ASKS_AFTER 2048
#define WINDOW_ENDS_AFTER 524288
#define LAUNCHED_ASKS_AFTER 131072
#define LAUNCHED_ENDS_AFTER 1048576
#define LAUNCHED_GIVES_UP_AFTER 67108864 /* it has outlived its recorder */
#define MARKS_PER_TRAP 64                /* what a trap costs */

static bool is_up(const struct process *process, int semaphore)
{
    return __atomic_load_n(&process->abi.semaphores[semaphore], __ATOMIC_RELAXED) != 0;
}

static void open_window(struct process *process)
{
    process->launched = cali_usdt_wait_for_recorder();
    if (!is_up(process, CALI_ABI_PRESENT) || process->abi.flags & CALI_ABI_EMULATED)
        return;
    process->mask |= SEMAPHORE_BITS(CALI_ABI_PRESENT);
    /* Other modules' constructors may have marked already. */
    EACH_THREAD (thread, process)
        thread->abi.head.mask = process->mask;
}

uint64_t cali_usdt_use_window(struct thread *thread, uint64_t marks)
{
    struct process *process = thread->process;
    if (!(thread->abi.head.mask & SEMAPHORE_BITS(CALI_ABI_PRESENT)))
        return 0;

    const uint64_t used =
        __atomic_add_fetch(&process->window_used, marks + MARKS_PER_TRAP, __ATOMIC_RELAXED);
    const bool closes = used > (!process->launched                  ? WINDOW_ENDS_AFTER
                                : is_up(process, CALI_ABI_SELECTED) ? LAUNCHED_ENDS_AFTER
                                                                    : LAUNCHED_GIVES_UP_AFTER);
    if (closes) {
        __atomic_store_n(&process->mask, USUAL_MASK, __ATOMIC_RELAXED);
        thread->abi.head.mask = USUAL_MASK;
    }
    return (used == marks + MARKS_PER_TRAP ? CALI_ABI_OPENS_WINDOW : 0) |
           (closes ? CALI_ABI_CLOSES_WINDOW : 0) |
           (used > (process->launched ? LAUNCHED_ASKS_AFTER : WINDOW_ASKS_AFTER)
                ? CALI_ABI_WANTS_SELECTING
                : 0);
}

/* ---- Start and end ---- */

static void after_fork(void)
{
    cali_usdt_process.window_used = 0;
    cali_usdt_adiak_after_fork();
    /* The thread that was changing the values has not come along. */
    cali_usdt_process.values_editor = NULL;
    cali_usdt_process.abi.values.version += cali_usdt_process.abi.values.version & 1;
    cali_usdt_threads_after_fork();
}

static void start(struct process *process)
{
    if (__atomic_exchange_n(&process->started, true, __ATOMIC_RELAXED))
        return;
    const char *max_names = secure_getenv("CALI_BPF_MAX_NAMES");
    const uint64_t limit = max_names ? strtoull(max_names, NULL, 10) : 0;
    if (limit)
        process->max_names = limit;
    pthread_atfork(NULL, NULL, after_fork);
    cali_usdt_check_for_emulator(process);
    open_window(process);
    cali_usdt_map_drain_again(process);
    cali_usdt_apply_environment(process);
}

static __attribute__((noinline)) struct process *join(struct process **found)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    cali_usdt_place_self();
    struct process *process = cali_usdt_join_copies();
    __atomic_store_n(found, process, __ATOMIC_RELEASE);
    if (process == &cali_usdt_process)
        start(process);
    errno = saved_errno;
    return process;
}

struct process *cali_usdt_find_process(void)
{
    static struct process *found;
    struct process *process = __atomic_load_n(&found, __ATOMIC_ACQUIRE);
    return process ? process : join(&found);
}

/* A mark in an earlier constructor gets there by itself. One in a signal handler never has to. */
__attribute__((constructor(101))) static void on_load(void)
{
    cali_usdt_find_process();
    cali_usdt_watch_teams();
    cali_usdt_tell_adiak(ADIAK_AT_LOAD);
}

__attribute__((destructor(101))) static void on_unload(void)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    if (cali_usdt_find_process() == &cali_usdt_process) {
        cali_usdt_import_adiak(ADIAK_AT_EXIT, NULL);
        cali_usdt_flush_rings(&cali_usdt_process);
    }
    cali_usdt_leave_copies();
    errno = saved_errno;
}
