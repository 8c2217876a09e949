/* cali-bpf attach */
#include "tools/cli/cli.h"
#include "tools/cli/launch.h"
#include "tools/cli/recording.h"

static const CbUsage usage = {
    .summary = "Record the marked regions of programs that are running, until Ctrl-C, SIGTERM,\n"
               "the time limit or their end. Give one of -p, --cgroup and --all.",
    .example = "sudo cali-bpf attach -p 4242 -d 10",
    .unlisted = {CB_IN_PROCESS_OPTIONS},
};

int cb_attach(const CbTargets *targets, GError **error)
{
    g_autoptr(CbRecording) recording =
        cb_recording_start(&targets->arguments, cb_targets_pid(targets), error);
    const int stopped = recording ? cb_signals_check_start() : 1;
    if (stopped)
        return stopped;
    g_autofree char *what = cb_targets_describe(targets);
    cb_say("recording %s to %s", what, cb_recording_path(recording));
    return !cb_recording_complete(recording, targets->seconds, NULL, error);
}

int cb_cmd_attach(int argc, char **argv, GError **error)
{
    g_auto(CbTargets) targets = {0};
    if (!cb_parse_targets(&usage, NULL, &argc, &argv, &targets, error) ||
        !cb_targets_check(&targets, "attach", error))
        return 2;
    return cb_attach(&targets, error);
}
