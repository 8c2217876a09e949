#include "tools/cli/recording.h"

#include "loader/attach/machine.h"
#include "loader/base/text.h"
#include "tools/analysis/warnings.h"
#include "tools/cli/job_end.h"
#include "tools/cli/launch.h"
#include "tools/cli/sharing.h"
#include "tools/cli/unused_adapters.h"
#include "tools/recipes/measurements.h"
#include "tools/recipes/monitors.h"
#include "tools/recipes/rank_files.h"
#include "tools/session/destinations.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/output.h"
#include "tools/session/output/trace.h"
#include "tools/session/output/trace_style.h"
#include "tools/session/record_options.h"
#include "tools/session/session.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* A file that appears while a script is removing its directory would make that fail. These keep
 * clear of the moments at which scripts act: at once, and after whole seconds. */
#define FIRST_CHECKPOINT_US 800000
#define FIRST_FLUSH_US 200000
#define CHECKPOINT_US 4000000
#define CHECKPOINT_COST_FACTOR 20
#define FLUSH_US 500000
#define STATUS_US 250000
#define FAMILY_POLL_US 50000

struct CbRecording {
    char *path;
    CbOutput *output; /* NULL if only the watcher wants the recording */
    const CbWatcher *watcher;
    CbRecordOptions options;
    CbAdapters adapters;
    const CbConfig *config; /* or NULL */
    CbRanks *ranks;
    GPtrArray *own_reports;       /* CbConfigOutput: that of a command such as fprof */
    CbDestinations *destinations; /* all but the recording itself */
    CbRecorder *recorder;
    int signals;
    CbFamily *family;          /* NULL unless we have started the command */
    uint64_t marks;            /* at the last poll of the family */
    gint64 polled_us, busy_us; /* the time of that, and of the last with something to record */
    /* For the names of files. */
    CbRank rank;
    gboolean launched;
    char *pattern;      /* NULL: the default name */
    gboolean is_in_job; /* a launcher has started one of us for each rank */
    pid_t pid;
    gboolean status_shown;

    /* A slow disk must not keep the recorder from new programs, so a thread writes checkpoints. */
    GThread *writer;
    CbProfile *checkpoint;
    gint written;
    gboolean warned;
};

/* The rank of the named processes, if they all have the same. */
static CbRank rank_of_targets(const GArray *pids)
{
    g_autoptr(CbRanks) ranks = cb_ranks_new((CbRank){0});
    CbRank shared = {0};
    for (guint i = 0; pids && i < pids->len; i++) {
        CbRank rank = cb_ranks_get(ranks, g_array_index(pids, pid_t, i));
        if (!rank.known || (i > 0 && rank.rank != shared.rank))
            return (CbRank){0};
        shared = rank;
    }
    return shared;
}

static void find_ranks(CbRecording *recording, pid_t pid)
{
    const GArray *pids = recording->options.pids;
    g_auto(GStrv) environment = g_get_environ();
    const CbRank own = cb_rank_from_environment(environment);
    const CbRank targets = recording->options.handshake_name ? own : rank_of_targets(pids);
    recording->options.on_process = cb_ranks_add_process;
    recording->options.on_process_data = recording->ranks = cb_ranks_new(targets);
    for (guint i = 0; pids && i < pids->len; i++)
        cb_ranks_get(recording->ranks, g_array_index(pids, pid_t, i));
    recording->launched = own.known;
    recording->rank = own.known ? own : targets;
    recording->pid = pid;
    recording->is_in_job = recording->options.handshake_name && cb_rank_is_one_of_several(own);
    if (recording->is_in_job)
        cb_job_end_expect(own);
}

/* Only a launcher starts several profilers with one name. */
static char *file_name(const CbRecording *recording, const char *pattern)
{
    return cb_rank_file_name(pattern, recording->rank, recording->pid, recording->launched);
}

static gboolean open_destinations(CbRecording *recording, const CbRecordArguments *arguments,
                                  GError **error)
{
    CbDestinations *destinations = recording->destinations =
        cb_destinations_new(&(CbOwner){.pid = recording->pid,
                                       .rank = recording->rank,
                                       .keeps_ranks_apart = recording->launched,
                                       .has_job_names = recording->is_in_job,
                                       .title = recording->path});
    if (arguments->subject != CB_SHOW_REGIONS) {
        CbConfigOutput *report =
            cb_config_output_new(recording->own_reports, NULL, CB_OUTPUT_DETAILED, "stdout");
        report->details.subject = arguments->subject;
        report->across_ranks = TRUE;
        cb_destinations_add(destinations, report, FALSE, NULL);
    }
    const CbConfig *config = arguments->config;
    static gboolean has_warned; /* a fallback starts the recording again */
    g_auto(GStrv) warnings = config && !has_warned ? cb_config_warnings(config) : NULL;
    has_warned = TRUE;
    for (char **warning = warnings; warning && *warning; warning++)
        cb_say("%s", *warning);
    const CbConfigOutput *own = config ? cb_config_recording(config) : NULL;
    for (guint i = 0; config && i < config->outputs->len; i++)
        if (config->outputs->pdata[i] != own &&
            !cb_destinations_add(destinations, config->outputs->pdata[i], TRUE, error))
            return FALSE;
    if (cb_destinations_have(destinations, recording->path))
        return cb_fail_usage(error,
                             "the report and the recording cannot both be %s; name them apart",
                             recording->path);
    const CbCaller caller = cb_caller();
    return !arguments->is_named_by_config ||
           cb_output_make_directory(recording->path, caller.uid, caller.gid, error);
}

static CbProfile *take_profile(CbRecording *recording)
{
    CbProfile *profile = cb_recorder_profile(recording->recorder);
    cb_ranks_apply(recording->ranks, profile);
    if (recording->family)
        cb_family_account(recording->family, profile);
    cb_targets_note(&recording->options, profile);
    cb_adapters_note(recording->adapters, profile);
    for (guint i = 0; recording->config && i < recording->config->specs->len; i++) {
        const char *shortfall = cb_monitors_shortfall(profile, recording->config->specs->pdata[i]);
        if (shortfall)
            cb_profile_add_note(profile, shortfall);
    }
    if (recording->config) {
        cb_config_note_unmeasured(recording->config, profile);
        cb_trace_style_note_unserved(recording->config, profile);
    }
    if (!recording->watcher)
        cb_note_unused_adapters(profile);
    return profile;
}

CbRecording *cb_recording_start(const CbRecordArguments *arguments, pid_t pid, GError **error)
{
    return cb_recording_start_watched(arguments, pid, NULL, error);
}

CbRecording *cb_recording_start_watched(const CbRecordArguments *arguments, pid_t pid,
                                        const CbWatcher *watcher, GError **error)
{
    const gboolean wants_file =
        !watcher || arguments->output || arguments->trace || arguments->config;
    const CbCaller caller = cb_caller();
    g_autoptr(CbRecording) recording = g_new0(CbRecording, 1);
    recording->signals = cb_signals_open();
    recording->options = arguments->record;
    recording->options.sum_ended &= !wants_file;
    recording->options.monotonic = watcher != NULL; /* it subtracts one snapshot from the next */
    recording->options.trace_sink = &cb_trace_sink;
    recording->watcher = watcher;
    recording->config = arguments->config;
    recording->adapters = arguments->adapters;
    recording->own_reports = g_ptr_array_new_with_free_func(cb_config_output_free);
    find_ranks(recording, pid);
    recording->pattern = g_strdup(arguments->output);
    g_autofree char *default_name =
        cb_job_default_name(pid, recording->is_in_job ? recording->rank.job : 0);
    recording->path = file_name(recording, arguments->output ? arguments->output : default_name);
    if ((!recording->options.in_process && !cb_require_features(error)) ||
        !open_destinations(recording, arguments, error) ||
        (wants_file && !(recording->output = cb_output_reserve(recording->path, pid, caller.uid,
                                                               caller.gid, error))) ||
        (arguments->trace &&
         !(recording->options.trace = cb_trace_open(recording->output, recording->ranks, error))) ||
        (arguments->trace &&
         !cb_trace_select(recording->options.trace, arguments->config, error)) ||
        !(recording->recorder = cb_recorder_share_or_start(&recording->options, error)))
        return NULL;
    return g_steal_pointer(&recording);
}

void cb_recording_free(CbRecording *recording)
{
    cb_recorder_free(recording->recorder);
    cb_trace_free(recording->options.trace);
    cb_destinations_free(recording->destinations);
    g_ptr_array_unref(recording->own_reports);
    cb_ranks_free(recording->ranks);
    if (recording->output)
        cb_output_free(recording->output);
    close(recording->signals);
    g_free(recording->path);
    g_free(recording->pattern);
    g_free(recording);
}

const char *cb_recording_path(const CbRecording *recording)
{
    return recording->path;
}

/* ---- The status line ---- */

static void show_status(CbRecording *recording, gint64 elapsed_us)
{
    const CbActivity activity = cb_recorder_activity(recording->recorder);
    g_autofree char *processes = cb_format_count_of(activity.processes, "process", "processes");
    g_autofree char *threads = cb_format_count_of(activity.threads, "thread", "threads");
    g_autofree char *marks = cb_format_count_of(activity.marks, "mark", "marks");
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

/* Gives the time until the next. One of a million rows must not take a CPU from the program. */
static gint64 start_checkpoint(CbRecording *recording)
{
    const gint64 before_us = cb_thread_cpu_us();
    recording->checkpoint = take_profile(recording);
    const gint64 cost_us =
        cb_thread_cpu_us() - before_us + cb_recorder_remote_cost_us(recording->recorder);
    recording->written = FALSE;
    recording->writer = g_thread_new("checkpoint", write_checkpoint, recording);
    return MAX(CHECKPOINT_US, CHECKPOINT_COST_FACTOR * cost_us);
}

/* ---- Traces ---- */

static void describe_trace(CbRecording *recording)
{
    g_autoptr(CbProfile) profile = take_profile(recording);
    cb_trace_describe(recording->options.trace, profile);
}

/* FALSE if there is no point in going on. A command that runs still needs its signals. */
static gboolean flush_trace(CbRecording *recording, gboolean has_command)
{
    g_autoptr(GError) error = NULL;
    if (cb_trace_flush(recording->options.trace, &error))
        return TRUE;
    if (has_command && !recording->warned)
        cb_say("%s (the command goes on)", error->message);
    recording->warned = TRUE;
    return has_command;
}

/* ---- The loop ---- */

static gboolean command_runs(const CbRecording *recording)
{
    return recording->family && cb_family_reap(recording->family);
}

static gboolean told_to_stop(const CbRecording *recording)
{
    struct signalfd_siginfo received;
    gboolean stop = FALSE;
    while (read(recording->signals, &received, sizeof received) == sizeof received) {
        const int number = (int)received.ssi_signo;
        if (number != SIGCHLD &&
            !(recording->family && cb_family_signal(recording->family, number)))
            stop |= cb_signal_asks_to_stop(number);
    }
    return stop;
}

static gboolean has_ended(CbRecording *recording)
{
    if (!recording->family)
        return !recording->watcher && cb_recorder_targets_ended(recording->recorder);
    const gint64 now_us = g_get_monotonic_time();
    if (command_runs(recording)) {
        recording->busy_us = now_us;
        return FALSE;
    }
    if (now_us - recording->polled_us < FAMILY_POLL_US)
        return FALSE;
    recording->polled_us = now_us;
    const CbActivity activity = cb_recorder_activity(recording->recorder);
    if (activity.processes || activity.marks != recording->marks || !recording->busy_us)
        recording->busy_us = now_us;
    recording->marks = activity.marks;
    return cb_recorder_targets_ended(recording->recorder) &&
           !cb_family_is_awaited(recording->family, now_us - recording->busy_us);
}

static void record(CbRecording *recording, double seconds)
{
    const gint64 start_us = g_get_monotonic_time();
    gint64 checkpoint_us = recording->options.trace ? FIRST_FLUSH_US : FIRST_CHECKPOINT_US;
    gint64 status_us = 0, orphaned_us = 0;
    gboolean has_status = !recording->family;
    while (!told_to_stop(recording) && !has_ended(recording)) {
        const gint64 elapsed_us = g_get_monotonic_time() - start_us;
        if (seconds > 0 && (double)elapsed_us >= seconds * G_USEC_PER_SEC)
            return;
        if (recording->writer && g_atomic_int_get(&recording->written))
            finish_checkpoint(recording);
        if (elapsed_us >= checkpoint_us && recording->options.trace) {
            if (checkpoint_us == FIRST_FLUSH_US)
                cb_output_preview(recording->output);
            checkpoint_us = elapsed_us + FLUSH_US;
            if (!flush_trace(recording, command_runs(recording)))
                return;
        } else if (elapsed_us >= checkpoint_us && !recording->writer && recording->output) {
            checkpoint_us = elapsed_us + start_checkpoint(recording);
        }
        if (recording->watcher) {
            if (!recording->watcher->step(recording->recorder, recording->watcher->data))
                return;
        } else if (command_runs(recording)) {
            orphaned_us = elapsed_us;
        } else if (!has_status && elapsed_us - orphaned_us > G_USEC_PER_SEC) {
            cb_say("the command has ended, but processes that it started still run; Ctrl-C "
                   "stops the recording");
            has_status = TRUE;
        } else if (has_status && elapsed_us >= status_us && has_terminal()) {
            status_us = elapsed_us + STATUS_US;
            show_status(recording, elapsed_us);
        }
        cb_recorder_work(recording->recorder, recording->signals);
    }
}

/* ---- The end ---- */

/* Takes the profile. */
static CbFlush *make_flush(const CbRecording *recording, CbProfile *profile)
{
    CbFlush *flush = cb_flush_new(profile);
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    const char *unused = cb_profile_text(profile, CB_META_UNUSED_ADAPTERS);
    flush->has_mpi = recording->is_in_job || (unused && strstr(unused, "mpi"));
    for (guint i = 0; i < processes->len; i++)
        flush->has_mpi |= ((const CbProcess *)processes->pdata[i])->has_rank;
    return flush;
}

/* On rank 0. */
static gboolean write_for_job(CbRecording *recording, const CbJobFiles *files, CbFlush *flush,
                              GError **error)
{
    g_autoptr(GPtrArray) outputs = cb_destinations_list(recording->destinations, CB_PART_JOB);
    if (outputs->len == 0)
        return TRUE;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    flush->sum = cb_job_end_gather(files, flush->profile, flush->trace, recording->signals, paths);
    if (paths->len + 1 < files->rank.size &&
        !cb_destinations_show_warnings(recording->destinations, CB_PART_JOB)) {
        g_autofree char *note = g_strdup_printf("The job's results are of %u of its %" PRId64
                                                " ranks; the others had not ended.",
                                                paths->len + 1, files->rank.size);
        cb_profile_add_note(flush->sum, note);
        cb_say("%s", note);
    }
    for (guint i = 0; i < outputs->len; i++)
        if (!cb_flush_add_files(flush, outputs->pdata[i], paths, error))
            return FALSE;
    return cb_destinations_write(recording->destinations, flush, CB_PART_JOB, 1, error);
}

static gboolean end_in_job(CbRecording *recording, CbFlush *flush, GError **error)
{
    const CbJobFiles files = {recording->rank, recording->pattern};
    gboolean reported =
        cb_destinations_write(recording->destinations, flush, CB_PART_OWN, 0, error);
    gboolean has_warned = FALSE;
    g_auto(GStrv) warnings = cb_profile_faults(flush->profile);
    /* Rank 0 may not see another rank's file, and so not its warnings. */
    const gboolean are_shown = cb_destinations_show_warnings(
        recording->destinations, files.rank.rank == 0 ? CB_PART_ALL : CB_PART_OWN);
    for (char **warning = warnings; *warning && !are_shown; warning++)
        has_warned |= cb_job_end_warn(files.rank, *warning);
    cb_say_if_renamed(recording->output);
    cb_job_end_leave(files.rank, has_warned);
    if (files.rank.rank > 0)
        return reported;
    reported &= write_for_job(recording, &files, flush, reported ? error : NULL);
    cb_job_end_say_wrote(&files, flush->trace, recording->options.in_process);
    return reported;
}

gboolean cb_recording_complete(CbRecording *recording, double seconds, CbFamily *family,
                               GError **error)
{
    recording->family = family;
    if (recording->options.trace)
        describe_trace(recording);
    record(recording, seconds);
    cb_recorder_stop(recording->recorder);
    CbProfile *profile = take_profile(recording);
    g_autoptr(CbFlush) flush = make_flush(recording, profile);
    cb_recorder_free(g_steal_pointer(&recording->recorder));
    clear_status(recording);
    if (recording->watcher)
        recording->watcher->end(profile, recording->watcher->data);
    if (!recording->output)
        return TRUE;
    if (recording->writer)
        finish_checkpoint(recording);
    const gboolean written = recording->options.trace
                                 ? cb_trace_finish(recording->options.trace, profile, error)
                                 : cb_output_write_profile(recording->output, profile, error);
    const char *path = flush->trace = g_strdup(cb_output_path(recording->output));
    /* MPI may know better than the launcher that each process is a job by itself. */
    if (written && recording->is_in_job && cb_profile_number(profile, "world_size") != 1)
        return end_in_job(recording, flush, error);
    const gboolean reported = cb_destinations_write(recording->destinations, flush, CB_PART_ALL, 1,
                                                    written ? error : NULL);
    g_auto(GStrv) warnings = cb_profile_warnings(profile);
    for (char **warning = warnings;
         *warning && !cb_destinations_show_warnings(recording->destinations, CB_PART_ALL);
         warning++)
        cb_say("%s", *warning);
    if (!written)
        return FALSE;
    g_autofree char *amount = cb_profile_amount(profile);
    cb_say_if_renamed(recording->output);
    cb_say_wrote(path, amount);
    return reported;
}
