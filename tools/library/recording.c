#include "loader/attach/machine.h"
#include "loader/recorder.h"
#include "tools/analysis/relay.h"
#include "tools/library/library.h"
#include "tools/session/destinations.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/trace.h"
#include "tools/session/record_options.h"

#include <signal.h>

#define FLUSH_US 500000

typedef enum {
    STARTING,
    RUNNING,
    ENDED,
} RecordingStage;

struct cali_bpf_recording {
    CbTargets targets;
    CbRelay *relay;
    GThread *thread;
    gint stopping;

    /* The thread's alone. */
    CbRanks *ranks;
    CbOutput *output;
    CbRecorder *recorder;

    GMutex lock;
    GCond changed;
    RecordingStage stage;
    /* To be read once it has ended. */
    GError *error;
    int start_errno;
};

/* ---- The recording's thread ---- */

static void reach(cali_bpf_recording *self, RecordingStage stage)
{
    g_mutex_lock(&self->lock);
    self->stage = stage;
    g_cond_broadcast(&self->changed);
    g_mutex_unlock(&self->lock);
}

static CbProfile *take_profile(cali_bpf_recording *self)
{
    CbProfile *profile = cb_recorder_profile(self->recorder);
    cb_ranks_apply(self->ranks, profile);
    return profile;
}

static int open_file(cali_bpf_recording *self)
{
    CbRecordArguments *arguments = &self->targets.arguments;
    const pid_t pid = cb_targets_pid(&self->targets);
    g_autofree char *path =
        cb_rank_file_name(arguments->output, cb_ranks_get(self->ranks, pid), pid, FALSE);
    self->output = cb_output_open(path, (uid_t)-1, (gid_t)-1, &self->error);
    arguments->record.trace_sink = &cb_trace_sink;
    if (self->output && arguments->trace)
        arguments->record.trace = cb_trace_open(self->output, self->ranks, &self->error);
    if (arguments->record.trace)
        cb_trace_select(arguments->record.trace, arguments->config, &self->error);
    return self->error ? cb_library_why_unwritable(path) : 0;
}

/* 0, or an errno value. */
static int start(cali_bpf_recording *self)
{
    const CbRecordOptions *options = &self->targets.arguments.record;
    if (!cb_require_features(&self->error))
        return cb_has(CB_FEATURE_BPF) && cb_has(CB_FEATURE_PERF_EVENTS) ? EOPNOTSUPP : EPERM;
    int failure = self->targets.arguments.output ? open_file(self) : 0;
    if (failure)
        return failure;
    for (guint i = 0; options->pids && i < options->pids->len; i++) {
        const pid_t pid = g_array_index(options->pids, pid_t, i);
        cb_ranks_get(self->ranks, pid);
        if (kill(pid, 0) != 0 && failure != ESRCH)
            failure = errno;
    }
    self->recorder = cb_recorder_start(options, &self->error);
    if (!self->recorder)
        return failure ? failure : EIO;
    if (!options->trace)
        return 0;
    g_autoptr(CbProfile) profile = take_profile(self);
    cb_trace_describe(options->trace, profile);
    return cb_output_publish(self->output, &self->error) ? 0 : EIO;
}

static void record(cali_bpf_recording *self)
{
    CbTrace *trace = self->targets.arguments.record.trace;
    const double limit_us = self->targets.seconds * G_USEC_PER_SEC;
    const gint64 start_us = g_get_monotonic_time();
    gint64 flush_us = 0;
    while (!g_atomic_int_get(&self->stopping) && !cb_recorder_targets_ended(self->recorder)) {
        const gint64 elapsed_us = g_get_monotonic_time() - start_us;
        if (limit_us > 0 && (double)elapsed_us >= limit_us)
            return;
        if (trace && elapsed_us >= flush_us) {
            flush_us = elapsed_us + FLUSH_US;
            cb_trace_flush(trace, NULL); /* a failure comes again at the end */
        }
        if (cb_relay_is_asked(self->relay))
            cb_relay_answer(self->relay, take_profile(self));
        cb_recorder_work(self->recorder, -1);
    }
}

static void finish(cali_bpf_recording *self)
{
    CbTrace *trace = self->targets.arguments.record.trace;
    cb_recorder_stop(self->recorder);
    g_autoptr(CbProfile) profile = take_profile(self);
    cb_recorder_free(g_steal_pointer(&self->recorder));
    cb_relay_close(self->relay, profile);
    if (trace)
        cb_trace_finish(trace, profile, &self->error);
    else if (self->output)
        cb_output_write_profile(self->output, profile, &self->error);
}

static gpointer run_recording(gpointer data)
{
    static GMutex starting; /* the kernel's features are found out once, for the whole process */
    cali_bpf_recording *self = data;
    self->ranks = cb_ranks_new((CbRank){0});
    g_mutex_lock(&starting);
    self->start_errno = start(self);
    g_mutex_unlock(&starting);
    if (!self->start_errno) {
        reach(self, RUNNING);
        record(self);
        finish(self);
    }
    cb_recorder_free(self->recorder);
    cb_trace_free(self->targets.arguments.record.trace);
    g_clear_pointer(&self->output, cb_output_free);
    cb_ranks_free(self->ranks);
    reach(self, ENDED);
    return NULL;
}

/* ---- The caller's threads ---- */

static gboolean await(cali_bpf_recording *self, RecordingStage stage, int timeout_ms)
{
    const gint64 deadline_us = g_get_monotonic_time() + (gint64)timeout_ms * 1000;
    g_mutex_lock(&self->lock);
    while (self->stage < stage) {
        if (timeout_ms < 0)
            g_cond_wait(&self->changed, &self->lock);
        else if (!g_cond_wait_until(&self->changed, &self->lock, deadline_us))
            break;
    }
    const gboolean reached = self->stage >= stage;
    g_mutex_unlock(&self->lock);
    return reached;
}

/* Signals are the program's, so the thread and those that it starts take none. */
static int launch(cali_bpf_recording *self)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    self->thread = g_thread_try_new("cali-bpf", run_recording, self, &self->error);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (!self->thread)
        return EAGAIN;
    await(self, RUNNING, -1);
    return self->start_errno;
}

/* The words are those that `cali-bpf attach` takes. */
static gboolean parse_words(const char *const *words, CbTargets *targets, GError **error)
{
    g_autoptr(GPtrArray) line = g_ptr_array_new();
    g_ptr_array_add(line, program_invocation_short_name);
    for (; words && *words; words++)
        g_ptr_array_add(line, (gpointer)*words);
    int argc = (int)line->len;
    g_ptr_array_add(line, NULL);
    char **argv = (char **)line->pdata;
    if (!cb_parse_targets(NULL, NULL, &argc, &argv, targets, error) ||
        !cb_targets_check(targets, "a recording", error))
        return FALSE;

    const CbRecordArguments *arguments = &targets->arguments;
    if (cb_config_has_reports(arguments->config))
        return cb_fail_usage(error, "that --config prints a report, and the library prints "
                                    "nothing; read a table instead");
    return !arguments->trace || arguments->output ||
           cb_fail_usage(error, "a trace needs a file; name one with -o");
}

int cali_bpf_recording_start(const char *const *options, cali_bpf_recording **recording)
{
    cali_bpf_recording *self = g_new0(cali_bpf_recording, 1);
    g_mutex_init(&self->lock);
    g_cond_init(&self->changed);
    self->relay = cb_relay_new();
    const int failure = parse_words(options, &self->targets, &self->error) ? launch(self) : EINVAL;
    *recording = failure ? NULL : self;
    if (failure) {
        cb_library_fail(failure, "%s", self->error->message);
        cali_bpf_recording_free(self);
    }
    return -failure;
}

int cali_bpf_recording_read(cali_bpf_recording *recording, cali_bpf_profile **profile)
{
    *profile = cb_library_profile(cb_relay_ask(recording->relay));
    return 0;
}

int cali_bpf_recording_wait(cali_bpf_recording *recording, int timeout_ms)
{
    return await(recording, ENDED, timeout_ms)
               ? 0
               : cb_library_fail(ETIMEDOUT, "the recording is still going on");
}

int cali_bpf_recording_stop(cali_bpf_recording *recording)
{
    g_atomic_int_set(&recording->stopping, TRUE);
    await(recording, ENDED, -1);
    return recording->error ? cb_library_fail(EIO, "%s", recording->error->message) : 0;
}

void cali_bpf_recording_free(cali_bpf_recording *recording)
{
    if (!recording)
        return;
    g_atomic_int_set(&recording->stopping, TRUE);
    if (recording->thread)
        g_thread_join(recording->thread);
    g_clear_error(&recording->error);
    cb_relay_free(recording->relay);
    cb_targets_clear(&recording->targets);
    g_cond_clear(&recording->changed);
    g_mutex_clear(&recording->lock);
    g_free(recording);
}
