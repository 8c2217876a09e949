#include "loader/attach/no_counter.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PASSING_FLAGS 0xffffU /* such as the need to reschedule */

/* Its number differs between kernels, so we set it on ourselves. A handler may read the clock. */
void cb_no_counter_calibrate(CbKernel *kernel)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    cb_kernel_ktime_ns(kernel);
    const uint64_t usual = kernel->tables.control->asker_flags;
    if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0) {
        cb_kernel_ktime_ns(kernel);
        prctl(PR_SET_TSC, PR_TSC_ENABLE);
        kernel->tables.control->no_counter_flag =
            kernel->tables.control->asker_flags & ~usual & ~(uint64_t)PASSING_FLAGS;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void cb_no_counter_deafen(const struct cb_no_counter *event)
{
    const int memory = cb_open_memory_to_write((pid_t)event->tid, event->executable_inode);
    struct cali_abi_head head;
    uint64_t magic;
    const uint64_t none = 0;
    if (pread(memory, &head, sizeof head, (off_t)event->header.address) == sizeof head &&
        head.self == event->header.address && head.busy &&
        pread(memory, &magic, sizeof magic,
              (off_t)(head.semaphores + offsetof(struct cali_abi_process, magic))) ==
            sizeof magic &&
        magic == CALI_ABI_MAGIC)
        (void)!pwrite(memory, &none, sizeof none,
                      (off_t)(event->header.address + offsetof(struct cali_abi_head, mask)));
    if (memory >= 0)
        close(memory);
}
