/* cali-bpf top */
#include "tools/analysis/relay.h"
#include "tools/cali/decode.h"
#include "tools/cli/cli.h"
#include "tools/cli/reading.h"
#include "tools/cli/recording.h"
#include "tools/cli/top_screen.h"
#include "tools/session/output/output.h"
#include "tools/session/output/ranks.h"

static const CbUsage usage = {
    .operands = "[FILE]",
    .summary = "Watch the marked regions of programs that are running, or browse a recording.\n"
               "Give one of -p, --cgroup, --all and FILE.",
    .details = "The ? key lists the keys. No file is written unless you ask for one.",
    .example = "sudo cali-bpf top -p 4242\ncali-bpf top solver.cali",
    .unlisted = {CB_IN_PROCESS_OPTIONS},
};

static gboolean save(CbProfile *profile, const char *path, GError **error)
{
    const CbCaller caller = cb_caller();
    g_autoptr(CbOutput) output = cb_output_open(path, caller.uid, caller.gid, error);
    return output && cb_output_write_profile(output, profile, error);
}

/* ---- A file ---- */

static CbProfile *hand_over(void *profile)
{
    return profile;
}

static int browse(const char *path, GError **error)
{
    const gint never = FALSE;
    const CbSnapshotSource source = {path, hand_over, NULL, save, cb_profile_read(path, error)};
    if (!source.data)
        return 1;
    cb_inputs_tell_losses(source.data);
    cb_screen_run(&source, G_MAXINT, &never);
    return 0;
}

/* ---- A recording. The screen has a thread, so that a slow terminal never holds it up. ---- */

typedef struct {
    CbSnapshotSource source;
    double interval_seconds;
    CbRelay *relay;
    CbRanks *ranks;
    GThread *screen;
    gint targets_ended, recording_ended, screen_ended;
} Live;

static CbProfile *take_snapshot(void *data)
{
    Live *live = data;
    CbProfile *profile = cb_relay_ask(live->relay);
    cb_ranks_apply(live->ranks, profile);
    return profile;
}

static gboolean has_ended(void *data)
{
    return g_atomic_int_get(&((Live *)data)->targets_ended);
}

static gpointer run_screen(gpointer data)
{
    Live *live = data;
    cb_screen_run(&live->source, live->interval_seconds, &live->recording_ended);
    g_atomic_int_set(&live->screen_ended, TRUE);
    return NULL;
}

static gboolean step(CbRecorder *recorder, void *data)
{
    Live *live = data;
    if (!has_ended(live) && cb_recorder_targets_ended(recorder)) {
        g_autoptr(CbProfile) last = cb_recorder_profile(recorder);
        cb_profile_health(last)->complete = TRUE;
        cb_relay_close(live->relay, last);
        g_atomic_int_set(&live->targets_ended, TRUE);
    }
    if (!has_ended(live) && cb_relay_is_asked(live->relay))
        cb_relay_answer(live->relay, cb_recorder_profile(recorder));
    return !g_atomic_int_get(&live->screen_ended);
}

static void end(const CbProfile *profile, void *data)
{
    Live *live = data;
    if (!has_ended(live))
        cb_relay_close(live->relay, profile);
    g_atomic_int_set(&live->recording_ended, TRUE);
    g_thread_join(live->screen);
}

static int watch(const CbTargets *targets, double interval_seconds, GError **error)
{
    g_autofree char *title = cb_targets_describe(targets);
    g_autoptr(CbRelay) relay = cb_relay_new();
    g_autoptr(CbRanks) ranks = cb_ranks_new((CbRank){0});
    Live live = {
        {title, take_snapshot, has_ended, save, &live}, interval_seconds, relay, .ranks = ranks};
    const CbWatcher watcher = {step, end, &live};
    g_autoptr(CbRecording) recording =
        cb_recording_start_watched(&targets->arguments, cb_targets_pid(targets), &watcher, error);
    if (!recording)
        return 1;
    live.screen = g_thread_new("screen", run_screen, &live);
    return !cb_recording_complete(recording, targets->seconds, NULL, error);
}

int cb_cmd_top(int argc, char **argv, GError **error)
{
    g_auto(CbTargets) targets = {0};
    g_autofree char *interval = NULL;
    const GOptionEntry options[] = {
        {"interval", 0, 0, G_OPTION_ARG_FILENAME, &interval, "Time between updates (1)", "SECONDS"},
        {0},
    };
    const int n_words = argc - (argc > 1 && g_str_equal(argv[1], "--"));
    double interval_seconds = 1;
    if (!cb_parse_targets(&usage, options, &argc, &argv, &targets, error) ||
        !cb_parse_seconds("--interval", interval, &interval_seconds, error))
        return 2;
    if (argc > 1 && n_words > 2)
        return cb_fail_usage(error, "top takes either one file, or a target and its options");
    if (argc == 1 && cb_targets_count(&targets) == 0)
        return cb_fail_usage(error, "top needs one of -p PID, --cgroup DIR, --all and a file");
    if (argc == 1 && !cb_targets_check(&targets, "top", error))
        return 2;
    if (!cb_screen_prepare(error))
        return 1;
    return argc > 1 ? browse(argv[1], error) : watch(&targets, interval_seconds, error);
}
