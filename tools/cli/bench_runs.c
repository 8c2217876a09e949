#include "tools/cli/bench_runs.h"

#include "loader/base/text.h"
#include "tools/cali/decode.h"
#include "tools/cli/cli.h"
#include "tools/cli/launch.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- Timing the command, whatever records it meanwhile ---- */

/* In memory that is shared with the process that waits for this one. */
typedef struct {
    CbRunUsage measured;
    gboolean ended;
    int signal_number; /* that ended the command, or 0 */
    gint pid;          /* the command's, while it is safe to send it a signal */
    gint stop;         /* set it, then read `pid` */
    CbRunUsage before;
    uint64_t start_ns, busy_ns;
} Stopwatch;

typedef struct {
    Stopwatch *watch;
    const CbBenchSetup *setup;
    int out, err;
    pid_t pid;
    GThread *waiter;
} Timing;

static uint64_t to_ns(struct timeval time)
{
    return ((uint64_t)time.tv_sec * G_USEC_PER_SEC + (uint64_t)time.tv_usec) * 1000;
}

/* Less what was used `before`. The kernel's split of CPU time can move back by a rounding. */
static CbRunUsage used(const struct rusage *usage, const CbRunUsage *before)
{
    const uint64_t user_ns = to_ns(usage->ru_utime), system_ns = to_ns(usage->ru_stime);
    return (CbRunUsage){
        .user_ns = user_ns - MIN(user_ns, before->user_ns),
        .system_ns = system_ns - MIN(system_ns, before->system_ns),
        .context_switches =
            (uint64_t)(usage->ru_nvcsw + usage->ru_nivcsw) - before->context_switches,
        .page_faults = (uint64_t)(usage->ru_minflt + usage->ru_majflt) - before->page_faults,
    };
}

static CbRunUsage used_by_self(const CbRunUsage *before)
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
    Stopwatch *watch = timing->watch;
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
    watch->before = used_by_self(&(CbRunUsage){0});
    watch->before.pace_ns = pace_ns;
    watch->start_ns = cb_bench_now_ns();
    return TRUE;
}

/* Only the system call tells what a child used without reaping it, which is for the launcher. */
static gpointer await_end(gpointer data)
{
    const Timing *timing = data;
    Stopwatch *watch = timing->watch;
    const CbRunUsage profiler_before = used_by_self(&(CbRunUsage){0});
    siginfo_t state = {0};
    struct rusage usage = {0};
    const long failed = TEMP_FAILURE_RETRY(
        syscall(SYS_waitid, P_PID, timing->pid, &state, WEXITED | WNOWAIT, &usage));
    const uint64_t end_ns = cb_bench_now_ns();
    g_atomic_int_set(&watch->pid, 0);

    const CbRunUsage profiler = used_by_self(&profiler_before);
    CbRunUsage *measured = &watch->measured;
    *measured = used(&usage, &watch->before);
    measured->elapsed_ns = end_ns - watch->start_ns;
    measured->pace_ns = watch->before.pace_ns;
    measured->others_ns =
        (int64_t)(busy_ns(&timing->setup->cpus) - watch->busy_ns - measured->user_ns -
                  measured->system_ns - profiler.user_ns - profiler.system_ns);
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

/* The command gets no input, and these two descriptors for its output. */
static void attach_stopwatch(Stopwatch *watch, const CbBenchSetup *setup, int out, int err)
{
    static Timing timing;
    static const CbLaunchObserver observer = {before_exec, before_go, before_wait, &timing};
    timing = (Timing){watch, setup, out, err, 0, NULL};
    cb_launch_observe(&observer);
}

/* ---- The runs ---- */

#define TAIL_BYTES 2048
#define TAIL_LINES 10
#define CANNOT_RUN "cannot run "

typedef struct {
    Stopwatch watch;
    int status; /* as a shell gives it */
    int error_code;
    char error[1024];
} Outcome;

struct CbBenchRuns {
    const CbBenchSetup *setup;
    char *directory;
    char *command_errors, *own_errors; /* the files that take standard error */
    CbRank rank;
    Outcome *outcome; /* shared */
    sigset_t awaited, mask_before;
    int interruption;
};

static void hold_signals(CbBenchRuns *runs)
{
    const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&runs->awaited);
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
        struct sigaction action;
        sigaction(stops[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaddset(&runs->awaited, stops[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&runs->awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &runs->awaited, &runs->mask_before);
}

CbBenchRuns *cb_bench_runs_new(const CbBenchSetup *setup, GError **error)
{
    g_autoptr(CbBenchRuns) runs = g_new0(CbBenchRuns, 1);
    g_auto(GStrv) environment = g_get_environ();
    runs->setup = setup;
    runs->rank = cb_rank_from_environment(environment);
    hold_signals(runs);
    runs->outcome =
        mmap(NULL, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (runs->outcome != MAP_FAILED)
        runs->directory = g_dir_make_tmp("cali-bpf-bench-XXXXXX", NULL);
    if (!runs->directory) {
        cb_fail(error, "cannot make a directory for the runs in %s: %s; set TMPDIR",
                g_get_tmp_dir(), g_strerror(errno));
        return NULL;
    }
    runs->command_errors = g_build_filename(runs->directory, "stderr", NULL);
    runs->own_errors = g_build_filename(runs->directory, "messages", NULL);
    return g_steal_pointer(&runs);
}

void cb_bench_runs_free(CbBenchRuns *runs)
{
    g_autoptr(GDir) directory = runs->directory ? g_dir_open(runs->directory, 0, NULL) : NULL;
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(runs->directory, name, NULL);
        unlink(path);
    }
    if (runs->directory)
        rmdir(runs->directory);
    if (runs->outcome != MAP_FAILED)
        munmap(runs->outcome, sizeof(Outcome));
    sigprocmask(SIG_SETMASK, &runs->mask_before, NULL);
    g_free(runs->directory);
    g_free(runs->command_errors);
    g_free(runs->own_errors);
    g_free(runs);
}

/* As -o takes it. With %r in it, a launcher's rank is not put in anywhere else. */
static char *file_pattern(const CbBenchRuns *runs, guint number)
{
    GString *pattern = g_string_new(runs->directory);
    cb_text_replace(pattern, "%", "%%");
    g_string_append_printf(pattern, "/%u-%%r.cali", number);
    return g_string_free(pattern, FALSE);
}

CbProfile *cb_bench_runs_recording(const CbBenchRuns *runs, guint number, GError **error)
{
    if (!runs->setup->arguments) {
        CbProfile *empty = cb_profile_new();
        cb_profile_health(empty)->complete = cb_profile_health(empty)->uncounted = TRUE;
        return empty;
    }
    g_autofree char *pattern = file_pattern(runs, number);
    g_autofree char *path = cb_rank_file_name(pattern, runs->rank, 0, FALSE);
    return cb_profile_read(path, error);
}

static int run_alone(char **words, GError **error)
{
    g_auto(CbLaunch) launch = {0};
    if (!cb_launch_prepare(&launch, words, NULL, FALSE, error))
        return 1;
    const int failure = cb_launch_go(&launch, words[0], error);
    return *error ? failure : cb_launch_wait(&launch);
}

static int run_observed(const CbBenchRuns *runs, guint number, GError **error)
{
    const CbBenchSetup *setup = runs->setup;
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    const int shown = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const int kept = open(runs->command_errors, flags, 0600);
    const int own = open(runs->own_errors, flags, 0600);
    if (nowhere < 0 || kept < 0 || own < 0)
        return cb_fail(error, "cannot write in %s: %s", runs->directory, g_strerror(errno));
    if (!setup->arguments || !setup->arguments->record.log)
        dup2(own, STDERR_FILENO);
    attach_stopwatch(&runs->outcome->watch, setup, setup->show_output ? shown : nowhere,
                     setup->show_output ? shown : kept);
    if (!setup->arguments)
        return run_alone(setup->words, error);
    setup->arguments->output = file_pattern(runs, number);
    return cb_run_command(setup->arguments, setup->words, error);
}

static _Noreturn void be_runner(const CbBenchRuns *runs, guint number)
{
    GError *error = NULL;
    sigprocmask(SIG_SETMASK, &runs->mask_before, NULL);
    runs->outcome->status = run_observed(runs, number, &error);
    if (error) {
        g_strlcpy(runs->outcome->error, error->message, sizeof runs->outcome->error);
        runs->outcome->error_code = error->domain == CB_ERROR ? error->code : CB_ERROR_FAILED;
    }
    _exit(0);
}

/* What comes from the terminal has reached the command too. */
static int await_runner(CbBenchRuns *runs, pid_t runner)
{
    Stopwatch *watch = &runs->outcome->watch;
    int status = 0;
    while (waitpid(runner, &status, WNOHANG) == 0) {
        siginfo_t received;
        if (sigwaitinfo(&runs->awaited, &received) < 0 || received.si_signo == SIGCHLD)
            continue;
        runs->interruption = received.si_signo;
        g_atomic_int_set(&watch->stop, TRUE);
        const pid_t command = g_atomic_int_get(&watch->pid);
        if (command && received.si_code != SI_KERNEL)
            kill(command, received.si_signo);
    }
    return status;
}

static char *read_tail(const char *path)
{
    char *tail = g_malloc0(TAIL_BYTES + 1);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return tail;
    const off_t size = lseek(fd, 0, SEEK_END);
    const ssize_t length = pread(fd, tail, TAIL_BYTES, MAX(size - TAIL_BYTES, 0));
    for (ssize_t i = 0; i < length; i++)
        tail[i] = (char)(tail[i] ? tail[i] : ' ');
    close(fd);
    return g_strchomp(tail);
}

GStrv cb_bench_runs_last_errors(const CbBenchRuns *runs)
{
    g_autofree char *tail = read_tail(runs->command_errors);
    g_auto(GStrv) lines = g_strsplit(tail, "\n", -1);
    const guint n = g_strv_length(lines);
    return g_strdupv(lines + n - MIN(n, TAIL_LINES));
}

static gboolean check_outcome(const CbBenchRuns *runs, int runner_status, GError **error)
{
    const Outcome *outcome = runs->outcome;
    if (*outcome->error) {
        g_set_error_literal(error, CB_ERROR, outcome->error_code, outcome->error);
        return FALSE;
    }
    if (runner_status != 0)
        return cb_fail(error, "the profiler's process ended early (%s)",
                       WIFSIGNALED(runner_status) ? g_strsignal(WTERMSIG(runner_status))
                                                  : "it exited");
    if (outcome->watch.signal_number)
        return cb_fail(error, "%s was ended by signal %d (%s)", runs->setup->words[0],
                       outcome->watch.signal_number, g_strsignal(outcome->watch.signal_number));
    if (outcome->status == 0)
        return outcome->watch.ended || cb_fail(error, "the command's end was not seen");

    /* `run` says this one itself, as its exit status must be the shell's. */
    g_autofree char *messages = read_tail(runs->own_errors);
    const char *cause = strstr(messages, CANNOT_RUN);
    if (cause)
        return cb_fail(error, "%.*s", (int)strcspn(cause, "\n"), cause);
    return cb_fail(error, "%s exited with status %d", runs->setup->words[0], outcome->status);
}

gboolean cb_bench_runs_next(CbBenchRuns *runs, guint number, CbRunUsage *measured, GError **error)
{
    *runs->outcome = (Outcome){0};
    const pid_t runner = fork();
    if (runner < 0)
        return cb_fail(error, "cannot start a process: %s; check `ulimit -a`", g_strerror(errno));
    if (runner == 0)
        be_runner(runs, number);
    const int status = await_runner(runs, runner);
    *measured = runs->outcome->watch.measured;
    return !runs->interruption && check_outcome(runs, status, error);
}

int cb_bench_runs_interruption(const CbBenchRuns *runs)
{
    return runs->interruption;
}
