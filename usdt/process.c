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
    .mask = USUAL_MASK,
    .attributes = attributes,
    .max_names = DEFAULT_MAX_NAMES,
    .too_deep.abi.kind = CALI_ABI_TOO_DEEP,
    .too_many_names.abi.kind = CALI_ABI_TOO_MANY_NAMES,
};

static void after_fork(void)
{
    cali_usdt_process.trial_used = 0;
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
    cali_usdt_start_trial(process);
    cali_usdt_map_drain_again(process);
    cali_usdt_heed_environment(process);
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
}

__attribute__((destructor(101))) static void on_unload(void)
{
    HIDDEN_FROM_SANITIZERS;
    const int saved_errno = errno;
    if (cali_usdt_find_process() == &cali_usdt_process)
        cali_usdt_flush_rings(&cali_usdt_process);
    cali_usdt_leave_copies();
    errno = saved_errno;
}
