/*
 * Marks are recorded while a recorder has selected the process. But a recorder needs a millisecond
 * or so to select a new one, and may not stop it meanwhile. So a process that starts while some
 * recorder knows its file is on trial: it offers its first marks unasked, and the recorder's BPF
 * program keeps or ignores them. The trial is what a bystander pays, once.
 *
 * A process that `cali-bpf run` started is invited: it waits until the recorder knows its file, and
 * its trial lasts until it is selected.
 */
#include "usdt/collector.h"

/* In marks. Most short-lived processes never get as far as asking, which spares the recorder. */
#define TRIAL_ASKS_AFTER 2048
#define TRIAL_ENDS_AFTER 524288
#define INVITED_ASKS_AFTER 131072
#define INVITED_ENDS_AFTER 1048576
#define INVITED_GIVES_UP_AFTER 67108864 /* it has outlived its recorder */
#define MARKS_PER_TRAP 64               /* what a trap costs */

static bool is_up(const struct process *process, int semaphore)
{
    return __atomic_load_n(&process->abi.semaphores[semaphore], __ATOMIC_RELAXED) != 0;
}

void cali_usdt_start_trial(struct process *process)
{
    process->invited = cali_usdt_wait_for_recorder();
    if (!is_up(process, CALI_ABI_PRESENT) || process->abi.flags & CALI_ABI_EMULATED)
        return;
    process->mask |= SEMAPHORE_BITS(CALI_ABI_PRESENT);
    /* Other modules' constructors may have marked already. */
    EACH_THREAD (thread, process)
        thread->abi.head.mask = process->mask;
}

uint64_t cali_usdt_use_trial(struct thread *thread, uint64_t marks)
{
    struct process *process = thread->process;
    if (!(thread->abi.head.mask & SEMAPHORE_BITS(CALI_ABI_PRESENT)))
        return 0;

    const uint64_t used =
        __atomic_add_fetch(&process->trial_used, marks + MARKS_PER_TRAP, __ATOMIC_RELAXED);
    if (process->invited ? used > (is_up(process, CALI_ABI_SELECTED) ? INVITED_ENDS_AFTER
                                                                     : INVITED_GIVES_UP_AFTER)
                         : used > TRIAL_ENDS_AFTER) {
        __atomic_store_n(&process->mask, USUAL_MASK, __ATOMIC_RELAXED);
        thread->abi.head.mask = USUAL_MASK;
    }
    return (used == marks + MARKS_PER_TRAP ? CALI_ABI_STARTS_TRIAL : 0) |
           (used > (process->invited ? INVITED_ASKS_AFTER : TRIAL_ASKS_AFTER)
                ? CALI_ABI_WANTS_SELECTING
                : 0);
}
