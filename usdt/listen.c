/*
 * Marks are recorded while a recorder has selected the process. But a recorder needs a millisecond
 * or so to select a new one, and may not stop it meanwhile. So a process that starts while some
 * recorder knows its file is on trial: it offers its first marks unasked, and the recorder's BPF
 * program keeps or ignores them. The trial is what a bystander pays, once.
 *
 * A process that `cali-bpf run` started is invited: it waits until the recorder knows its file, and
 * its trial lasts until it is selected.
 */
#include "usdt/arch.h"
#include "usdt/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>

/* In marks. Most short-lived processes never get as far as asking, which spares the recorder. */
#define TRIAL_ASKS_AFTER 2048
#define TRIAL_ENDS_AFTER 524288
#define INVITED_ASKS_AFTER 131072
#define INVITED_ENDS_AFTER 1048576
#define INVITED_GIVES_UP_AFTER 67108864 /* it has outlived its recorder */
#define MARKS_A_TRAP 64                 /* what a trap costs */

#define RECORDER_TIMEOUT_S 10

/* A filter that the recorder does not have itself may kill us for opening a socket. Reading a file
 * is safe: the dynamic loader has just done that. */
static bool has_filters_of_its_own(const char *recorder)
{
    char status[8192] = "";
    const long fd =
        arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/self/status", O_RDONLY | O_CLOEXEC, 0, 0);
    const long length =
        fd < 0 ? 0 : arch_own_call(SYS_read, fd, (long)status, sizeof status - 1, 0, 0);
    if (fd >= 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    status[length > 0 ? length : 0] = '\0';
    const char *ours = strstr(status, "\n" CALI_ABI_FILTERS_FIELD ":");
    const char *theirs = strrchr(recorder, '-');
    return ours && theirs && strtol(strchr(ours, ':') + 1, NULL, 10) > strtol(theirs + 1, NULL, 10);
}

static long call_until_done(long number, long fd, void *data, long size)
{
    long result;
    while ((result = arch_own_call(number, fd, (long)data, size, 0, 0)) == -EINTR)
        ;
    return result;
}

static bool meet_recorder(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = secure_getenv(CALI_ABI_RECORDER_VARIABLE);
    const size_t length = name ? strlen(name) : 0;
    if (length == 0 || length >= sizeof address.sun_path || has_filters_of_its_own(name))
        return false;
    memcpy(address.sun_path + 1, name, length);

    const long fd = arch_own_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0, 0);
    if (fd < 0)
        return false;
    const struct timeval timeout = {.tv_sec = RECORDER_TIMEOUT_S};
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, (long)&timeout, sizeof timeout);
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, (long)&timeout, sizeof timeout);
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    char answer;
    const bool invited = call_until_done(SYS_connect, fd, &address, size) == 0 &&
                         call_until_done(SYS_read, fd, &answer, 1) == 1;
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return invited;
}

static bool is_up(const struct process *process, int semaphore)
{
    return __atomic_load_n(&process->abi.semaphores[semaphore], __ATOMIC_RELAXED) != 0;
}

void cali_usdt_start_trial(struct process *process)
{
    process->invited = meet_recorder();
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
        __atomic_add_fetch(&process->trial_used, marks + MARKS_A_TRAP, __ATOMIC_RELAXED);
    if (process->invited ? used > (is_up(process, CALI_ABI_SELECTED) ? INVITED_ENDS_AFTER
                                                                     : INVITED_GIVES_UP_AFTER)
                         : used > TRIAL_ENDS_AFTER) {
        __atomic_store_n(&process->mask, USUAL_MASK, __ATOMIC_RELAXED);
        thread->abi.head.mask = USUAL_MASK;
    }
    return (used == marks + MARKS_A_TRAP ? CALI_ABI_STARTS_TRIAL : 0) |
           (used > (process->invited ? INVITED_ASKS_AFTER : TRIAL_ASKS_AFTER)
                ? CALI_ABI_WANTS_SELECTING
                : 0);
}
