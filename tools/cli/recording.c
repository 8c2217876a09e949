#include "tools/cli/recording.h"

#include "loader/machine.h"
#include "loader/recorder.h"
#include "tools/cli/caller.h"
#include "tools/profile/output.h"
#include "tools/profile/text.h"
#include "tools/report/remarks.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_CHECKPOINT_US 1000000
#define CHECKPOINT_US 4000000
#define STATUS_US 250000

struct CbRecording {
    char *path;
    CbOutput *output;
    CbRecorder *recorder;
    int signals;
    gboolean status_shown;

    /* A slow disk must not keep the recorder from new programs, so a thread writes checkpoints. */
    GThread *writer;
    CbProfile *checkpoint;
    gint written;
    gboolean warned;
};

static int take_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    const int wanted[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        struct sigaction action;
        sigaction(wanted[i], NULL, &action);
        if (wanted[i] != SIGHUP || action.sa_handler != SIG_IGN) /* nohup */
            sigaddset(&set, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);
    /* A lost terminal or a file size limit is an error to handle, not the end of the recording. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

CbRecording *cb_recording_start(const CbRecordArguments *arguments, pid_t pid, GError **error)
{
    const CbCaller caller = cb_caller();
    g_autoptr(CbRecording) recording = g_new0(CbRecording, 1);
    recording->signals = take_signals();
    recording->path = arguments->output ? g_strdup(arguments->output) : cb_output_default_name(pid);
    if (!cb_require_features(error) ||
        !(recording->output = cb_output_open(recording->path, caller.uid, caller.gid, error)) ||
        !(recording->recorder = cb_recorder_start(&arguments->record, error)))
        return NULL;
    return g_steal_pointer(&recording);
}

void cb_recording_free(CbRecording *recording)
{
    cb_recorder_free(recording->recorder);
    if (recording->output)
        cb_output_free(recording->output);
    close(recording->signals);
    g_free(recording->path);
    g_free(recording);
}

const char *cb_recording_path(const CbRecording *recording)
{
    return recording->path;
}

/* ---- The status line ---- */

static void show_status(CbRecording *recording, gint64 elapsed_us)
{
    const CbProgress progress = cb_recorder_progress(recording->recorder);
    g_autofree char *processes = cb_format_count_of(progress.processes, "process", "processes");
    g_autofree char *threads = cb_format_count_of(progress.threads, "thread", "threads");
    g_autofree char *marks = cb_format_count_of(progress.marks, "mark", "marks");
    /* With wrapping off, a narrow terminal cuts the line instead of scrolling. */
    fprintf(stderr, "\r\033[?7l\033[K%.1f s: %s, %s, %s. Ctrl-C to stop.\033[?7h",
            (double)elapsed_us / G_USEC_PER_SEC, processes, threads, marks);
    recording->status_shown = TRUE;
}

static void clear_status(CbRecording *recording)
{
    if (recording->status_shown)
        fputs("\r\033[K", stderr);
    recording->status_shown = FALSE;
}

static gboolean has_terminal(void)
{
    const pid_t foreground = tcgetpgrp(STDERR_FILENO); /* -1 if it is not our controlling one */
    return isatty(STDERR_FILENO) && (foreground == -1 || foreground == getpgrp()) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

/* ---- Checkpoints ---- */

static gpointer write_checkpoint(gpointer data)
{
    CbRecording *recording = data;
    GError *error = NULL;
    cb_output_write_profile(recording->output, recording->checkpoint, &error);
    cb_profile_free(recording->checkpoint);
    g_atomic_int_set(&recording->written, TRUE);
    return error;
}

static void finish_checkpoint(CbRecording *recording)
{
    g_autoptr(GError) error = g_thread_join(g_steal_pointer(&recording->writer));
    if (error && !recording->warned) {
        clear_status(recording);
        cb_say("%s (the recording goes on)", error->message);
    }
    recording->warned = error != NULL;
}

static void start_checkpoint(CbRecording *recording)
{
    recording->checkpoint = cb_recorder_profile(recording->recorder);
    recording->written = FALSE;
    recording->writer = g_thread_new("checkpoint", write_checkpoint, recording);
}

/* ---- The loop ---- */

static gboolean is_running(pid_t child)
{
    siginfo_t state = {0};
    return child && waitid(P_PID, (id_t)child, &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           state.si_pid == 0;
}

static gboolean told_to_stop(const CbRecording *recording, pid_t child)
{
    struct signalfd_siginfo received;
    gboolean stop = FALSE;
    while (read(recording->signals, &received, sizeof received) == sizeof received) {
        if (received.ssi_signo == SIGCHLD)
            continue;
        if (!is_running(child))
            stop = TRUE;
        else if (received.ssi_code != SI_KERNEL) /* the terminal's have reached it already */
            kill(child, (int)received.ssi_signo);
    }
    return stop;
}

static void record(CbRecording *recording, double seconds, pid_t child)
{
    const gint64 start_us = g_get_monotonic_time();
    gint64 checkpoint_us = FIRST_CHECKPOINT_US, status_us = 0, orphaned_us = 0;
    while (!told_to_stop(recording, child) && !cb_recorder_targets_ended(recording->recorder)) {
        const gint64 elapsed_us = g_get_monotonic_time() - start_us;
        if (seconds > 0 && (double)elapsed_us >= seconds * G_USEC_PER_SEC)
            return;
        if (recording->writer && g_atomic_int_get(&recording->written))
            finish_checkpoint(recording);
        if (elapsed_us >= checkpoint_us && !recording->writer) {
            checkpoint_us = elapsed_us + CHECKPOINT_US;
            start_checkpoint(recording);
        }
        if (is_running(child)) {
            orphaned_us = elapsed_us;
        } else if (child && elapsed_us - orphaned_us > G_USEC_PER_SEC) {
            cb_say("the command has ended, but marked processes that it started still run; Ctrl-C "
                   "stops the recording");
            child = 0;
        } else if (!child && elapsed_us >= status_us && has_terminal()) {
            status_us = elapsed_us + STATUS_US;
            show_status(recording, elapsed_us);
        }
        cb_recorder_work(recording->recorder, recording->signals);
    }
}

gboolean cb_recording_complete(CbRecording *recording, double seconds, pid_t child, GError **error)
{
    record(recording, seconds, child);
    cb_recorder_stop(recording->recorder);
    g_autoptr(CbProfile) profile = cb_recorder_profile(recording->recorder);
    cb_recorder_free(g_steal_pointer(&recording->recorder));
    clear_status(recording);
    if (recording->writer)
        finish_checkpoint(recording);
    if (!cb_output_write_profile(recording->output, profile, error))
        return FALSE;

    g_auto(GStrv) remarks = cb_profile_remarks(profile);
    for (char **remark = remarks; *remark; remark++)
        cb_say("%s", *remark);
    g_autofree char *marks = cb_format_count_of(cb_profile_health(profile)->marks, "mark", "marks");
    cb_say("wrote %s (%s); `cali-bpf report` shows it", recording->path, marks);
    return TRUE;
}
