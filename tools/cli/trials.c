#include "tools/cli/trials.h"

#include "tools/cali/decode.h"
#include "tools/cali/ranks.h"
#include "tools/cli/launch.h"
#include "tools/cli/run.h"
#include "tools/cli/stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TAIL_BYTES 2048
#define TAIL_LINES 10
#define CANNOT_RUN "cannot run "

typedef struct {
    CbStopwatch watch;
    int status; /* as a shell gives it */
    int error_code;
    char error[1024];
} Outcome;

struct CbTrials {
    const CbTrialSetup *setup;
    char *directory;
    char *command_errors, *own_errors; /* the files that take standard error */
    CbRank rank;
    Outcome *outcome; /* shared */
    sigset_t awaited, mask_before;
    int interruption;
};

static void hold_signals(CbTrials *trials)
{
    const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    sigemptyset(&trials->awaited);
    for (size_t i = 0; i < G_N_ELEMENTS(stops); i++) {
        struct sigaction action;
        sigaction(stops[i], NULL, &action);
        if (action.sa_handler != SIG_IGN)
            sigaddset(&trials->awaited, stops[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&trials->awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &trials->awaited, &trials->mask_before);
}

CbTrials *cb_trials_new(const CbTrialSetup *setup, GError **error)
{
    g_autoptr(CbTrials) trials = g_new0(CbTrials, 1);
    g_auto(GStrv) environment = g_get_environ();
    trials->setup = setup;
    trials->rank = cb_rank_from_environment(environment);
    hold_signals(trials);
    trials->outcome =
        mmap(NULL, sizeof(Outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (trials->outcome != MAP_FAILED)
        trials->directory = g_dir_make_tmp("cali-bpf-bench-XXXXXX", NULL);
    if (!trials->directory) {
        cb_fail(error, "cannot make a directory for the runs in %s: %s; set TMPDIR",
                g_get_tmp_dir(), g_strerror(errno));
        return NULL;
    }
    trials->command_errors = g_build_filename(trials->directory, "stderr", NULL);
    trials->own_errors = g_build_filename(trials->directory, "messages", NULL);
    return g_steal_pointer(&trials);
}

void cb_trials_free(CbTrials *trials)
{
    g_autoptr(GDir) directory = trials->directory ? g_dir_open(trials->directory, 0, NULL) : NULL;
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(trials->directory, name, NULL);
        unlink(path);
    }
    if (trials->directory)
        rmdir(trials->directory);
    if (trials->outcome != MAP_FAILED)
        munmap(trials->outcome, sizeof(Outcome));
    sigprocmask(SIG_SETMASK, &trials->mask_before, NULL);
    g_free(trials->directory);
    g_free(trials->command_errors);
    g_free(trials->own_errors);
    g_free(trials);
}

/* As -o takes it. With %r in it, a launcher's rank is not put in anywhere else. */
static char *file_pattern(const CbTrials *trials, guint number)
{
    GString *pattern = g_string_new(trials->directory);
    g_string_replace(pattern, "%", "%%", 0);
    g_string_append_printf(pattern, "/%u-%%r.cali", number);
    return g_string_free(pattern, FALSE);
}

CbProfile *cb_trials_recording(const CbTrials *trials, guint number, GError **error)
{
    if (!trials->setup->arguments) {
        CbProfile *empty = cb_profile_new();
        cb_profile_health(empty)->complete = cb_profile_health(empty)->uncounted = TRUE;
        return empty;
    }
    g_autofree char *pattern = file_pattern(trials, number);
    g_autofree char *path = cb_rank_file_name(pattern, trials->rank, 0, FALSE);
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

static int run_observed(const CbTrials *trials, guint number, GError **error)
{
    const CbTrialSetup *setup = trials->setup;
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    const int shown = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const int kept = open(trials->command_errors, flags, 0600);
    const int own = open(trials->own_errors, flags, 0600);
    if (nowhere < 0 || kept < 0 || own < 0)
        return cb_fail(error, "cannot write in %s: %s", trials->directory, g_strerror(errno));
    if (!setup->arguments || !setup->arguments->record.log)
        dup2(own, STDERR_FILENO);
    cb_stopwatch_attach(&trials->outcome->watch, setup, setup->show_output ? shown : nowhere,
                        setup->show_output ? shown : kept);
    if (!setup->arguments)
        return run_alone(setup->words, error);
    setup->arguments->output = file_pattern(trials, number);
    return cb_run_command(setup->arguments, setup->words, error);
}

static G_NORETURN void be_runner(const CbTrials *trials, guint number)
{
    GError *error = NULL;
    sigprocmask(SIG_SETMASK, &trials->mask_before, NULL);
    trials->outcome->status = run_observed(trials, number, &error);
    if (error) {
        g_strlcpy(trials->outcome->error, error->message, sizeof trials->outcome->error);
        trials->outcome->error_code =
            g_error_matches(error, CB_ERROR, CB_ERROR_USAGE) ? CB_ERROR_USAGE : CB_ERROR_FAILED;
    }
    _exit(0);
}

/* What comes from the terminal has reached the command too. */
static int await_runner(CbTrials *trials, pid_t runner)
{
    CbStopwatch *watch = &trials->outcome->watch;
    int status = 0;
    while (waitpid(runner, &status, WNOHANG) == 0) {
        siginfo_t received;
        if (sigwaitinfo(&trials->awaited, &received) < 0 || received.si_signo == SIGCHLD)
            continue;
        trials->interruption = received.si_signo;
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

GStrv cb_trials_last_words(const CbTrials *trials)
{
    g_autofree char *tail = read_tail(trials->command_errors);
    g_auto(GStrv) lines = g_strsplit(tail, "\n", -1);
    const guint n = g_strv_length(lines);
    return g_strdupv(lines + n - MIN(n, TAIL_LINES));
}

static gboolean check_outcome(const CbTrials *trials, int runner_status, GError **error)
{
    const Outcome *outcome = trials->outcome;
    if (*outcome->error) {
        g_set_error_literal(error, CB_ERROR, outcome->error_code, outcome->error);
        return FALSE;
    }
    if (runner_status != 0)
        return cb_fail(error, "the profiler's process ended early (%s)",
                       WIFSIGNALED(runner_status) ? g_strsignal(WTERMSIG(runner_status))
                                                  : "it exited");
    if (outcome->watch.signal_number)
        return cb_fail(error, "%s was ended by signal %d (%s)", trials->setup->words[0],
                       outcome->watch.signal_number, g_strsignal(outcome->watch.signal_number));
    if (outcome->status == 0)
        return outcome->watch.ended || cb_fail(error, "the command's end was not seen");

    /* `run` says this one itself, as its exit status must be the shell's. */
    g_autofree char *messages = read_tail(trials->own_errors);
    const char *cause = strstr(messages, CANNOT_RUN);
    if (cause)
        return cb_fail(error, "%.*s", (int)strcspn(cause, "\n"), cause);
    return cb_fail(error, "%s exited with status %d", trials->setup->words[0], outcome->status);
}

gboolean cb_trials_run(CbTrials *trials, guint number, CbTrial *trial, GError **error)
{
    *trials->outcome = (Outcome){0};
    const pid_t runner = fork();
    if (runner < 0)
        return cb_fail(error, "cannot start a process: %s; check `ulimit -a`", g_strerror(errno));
    if (runner == 0)
        be_runner(trials, number);
    const int status = await_runner(trials, runner);
    *trial = trials->outcome->watch.trial;
    return !trials->interruption && check_outcome(trials, status, error);
}

int cb_trials_interruption(const CbTrials *trials)
{
    return trials->interruption;
}
