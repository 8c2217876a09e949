/* Steps about what an ordinary user may know of a thread's waits. */
#include "puppet.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* tell-delay KEY: how long the thread has waited for a CPU so far, by the kernel's account. */
STEP(tell_delay, "tell-delay")
{
    char text[96] = "";
    const int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    REQUIRE(read(fd, text, sizeof text - 1) > 0 && strchr(text, ' '));
    close(fd);
    say("%s %lld", take_word(script), strtoll(strchr(text, ' '), NULL, 10));
}

/* From now on, the thread takes no CPU from another when it wakes up. */
STEP(wake_meekly, "wake-meekly")
{
    REQUIRE(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}) == 0);
}

STEP(disable_perf, "disable-perf")
{
    REQUIRE(prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0);
}

static void add_filter(struct sock_filter *filter, unsigned short length)
{
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, filter}) == 0);
}

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define ON_CALL(call, action)                                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)

static void forbid(uint32_t call, uint32_t cause)
{
    struct sock_filter filter[] = {
        LOAD_CALL,
        ON_CALL(call, cause ? SECCOMP_RET_ERRNO | cause : SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    add_filter(filter, sizeof filter / sizeof *filter);
}

/* forbid-perf ERRNO: perf_event_open fails so, or with 0 ends the process. */
STEP(forbid_perf, "forbid-perf")
{
    forbid(SYS_perf_event_open, (uint32_t)take_number(script));
}

STEP(punish_membarrier, "punish-membarrier")
{
    forbid(SYS_membarrier, 0);
}

/* read-into PAGES: fresh ones, whose faults the kernel takes. */
STEP(read_into, "read-into")
{
    const long size = take_number(script) * sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int zeros = open("/dev/zero", O_RDONLY);
    madvise(pages, size, MADV_NOHUGEPAGE);
    REQUIRE(read(zeros, pages, size) == size);
    close(zeros);
}

/* Allows `sleep`, `touch` and `_exit`, and the signal mask that a path's first visits need. */
STEP(only_sleep_and_touch, "only-sleep-and-touch")
{
    struct sock_filter filter[] = {
        LOAD_CALL,
        ON_CALL(SYS_clock_nanosleep, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_mmap, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_madvise, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_rt_sigprocmask, SECCOMP_RET_ALLOW),
        ON_CALL(SYS_exit_group, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    add_filter(filter, sizeof filter / sizeof *filter);
}
