#include "tools/cli/stopwatch.h"

#include "tools/cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    CbStopwatch *watch;
    const CbTrialSetup *setup;
    int out, err;
    pid_t pid;
    GThread *waiter;
} Timing;

static uint64_t to_ns(struct timeval time)
{
    return ((uint64_t)time.tv_sec * G_USEC_PER_SEC + (uint64_t)time.tv_usec) * 1000;
}

/* Less what was used `before`. The kernel's split of CPU time can move back by a rounding. */
static CbTrial used(const struct rusage *usage, const CbTrial *before)
{
    const uint64_t user_ns = to_ns(usage->ru_utime), system_ns = to_ns(usage->ru_stime);
    return (CbTrial){
        .user_ns = user_ns - MIN(user_ns, before->user_ns),
        .system_ns = system_ns - MIN(system_ns, before->system_ns),
        .context_switches =
            (uint64_t)(usage->ru_nvcsw + usage->ru_nivcsw) - before->context_switches,
        .page_faults = (uint64_t)(usage->ru_minflt + usage->ru_majflt) - before->page_faults,
    };
}

static CbTrial used_by_self(const CbTrial *before)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return used(&usage, before);
}

static uint64_t busy_ns(const CbCpus *cpus)
{
    g_autofree char *stat = NULL;
    return g_file_get_contents("/proc/stat", &stat, NULL, NULL) ? cb_cpus_busy_ns(cpus, stat) : 0;
}

static gboolean before_exec(void *data)
{
    const Timing *timing = data;
    CbStopwatch *watch = timing->watch;
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) < 0 || dup2(timing->out, STDOUT_FILENO) < 0 ||
        dup2(timing->err, STDERR_FILENO) < 0 ||
        (timing->setup->pinned && !cb_cpus_take(&timing->setup->cpus)))
        return FALSE;
    g_atomic_int_set(&watch->pid, getpid());
    if (g_atomic_int_get(&watch->stop)) {
        errno = EINTR;
        return FALSE;
    }
    const uint64_t pace_ns = cb_cpu_pace_ns();
    watch->busy_ns = busy_ns(&timing->setup->cpus);
    watch->before = used_by_self(&(CbTrial){0});
    watch->before.pace_ns = pace_ns;
    watch->start_ns = cb_bench_now_ns();
    return TRUE;
}

/* Only the system call tells what a child used without reaping it, which is for the launcher. */
static gpointer await_end(gpointer data)
{
    const Timing *timing = data;
    CbStopwatch *watch = timing->watch;
    const CbTrial profiler_before = used_by_self(&(CbTrial){0});
    siginfo_t state = {0};
    struct rusage usage = {0};
    const long failed = TEMP_FAILURE_RETRY(
        syscall(SYS_waitid, P_PID, timing->pid, &state, WEXITED | WNOWAIT, &usage));
    const uint64_t end_ns = cb_bench_now_ns();
    g_atomic_int_set(&watch->pid, 0);

    const CbTrial profiler = used_by_self(&profiler_before);
    CbTrial *trial = &watch->trial;
    *trial = used(&usage, &watch->before);
    trial->elapsed_ns = end_ns - watch->start_ns;
    trial->pace_ns = watch->before.pace_ns;
    trial->others_ns = (int64_t)(busy_ns(&timing->setup->cpus) - watch->busy_ns - trial->user_ns -
                                 trial->system_ns - profiler.user_ns - profiler.system_ns);
    watch->signal_number = state.si_code == CLD_EXITED ? 0 : state.si_status;
    watch->ended = !failed && watch->start_ns != 0;
    return NULL;
}

static void before_go(pid_t pid, void *data)
{
    Timing *timing = data;
    if (timing->setup->pinned)
        cb_cpus_leave(&timing->setup->cpus);
    timing->pid = pid;
    timing->waiter = g_thread_new("stopwatch", await_end, timing);
}

static void before_wait(void *data)
{
    Timing *timing = data;
    if (timing->waiter)
        g_thread_join(g_steal_pointer(&timing->waiter));
}

void cb_stopwatch_attach(CbStopwatch *watch, const CbTrialSetup *setup, int out, int err)
{
    static Timing timing;
    static const CbLaunchObserver observer = {before_exec, before_go, before_wait, &timing};
    timing = (Timing){watch, setup, out, err, 0, NULL};
    cb_launch_observe(&observer);
}
