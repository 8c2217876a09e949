/* cali-bpf attach */
#include "tools/cli/pids.h"
#include "tools/cli/recording.h"

#include <math.h>
#include <unistd.h>

static const CbUsage usage = {
    .summary = "Record the marked regions of programs that are running, until Ctrl-C, SIGTERM,\n"
               "the time limit or their end. Give one of -p, --cgroup and --all.",
    .example = "sudo cali-bpf attach -p 4242 -d 10",
};

static gboolean parse_seconds(const char *text, double *seconds, GError **error)
{
    char *end = NULL;
    *seconds = text ? g_ascii_strtod(text, &end) : 0;
    if (text && (*end || !isfinite(*seconds) || *seconds <= 0))
        return cb_fail_usage(error, "-d takes a number of seconds, such as 10 or 0.5, not '%s'",
                             text);
    return TRUE;
}

static char *describe(const CbRecordOptions *record)
{
    if (record->all)
        return g_strdup("every marked process");
    if (record->cgroup)
        return g_strconcat("the cgroup ", record->cgroup, NULL);
    if (record->pids->len == 1)
        return g_strdup_printf("process %d", g_array_index(record->pids, pid_t, 0));
    return g_strdup_printf("%u processes", record->pids->len);
}

int cb_cmd_attach(int argc, char **argv, GError **error)
{
    g_auto(CbRecordArguments) arguments = {0};
    CbRecordOptions *record = &arguments.record;
    g_auto(GStrv) pids = NULL;
    g_autofree char *cgroup = NULL;
    g_autofree char *duration = NULL;
    const GOptionEntry options[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pids, "These processes, and their children",
         "PID[,PID...]"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &cgroup,
         "The processes in this cgroup and below it", "DIR"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &record->all,
         "Every marked process, also those that start later", NULL},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this long", "SECONDS"},
        G_OPTION_ENTRY_NULL,
    };
    double seconds;
    if (!cb_parse_record_options(&usage, options, &argc, &argv, &arguments, error) ||
        !parse_seconds(duration, &seconds, error) ||
        (pids && !(record->pids = cb_parse_pids(pids, error))))
        return 2;
    record->cgroup = cgroup;
    if ((pids != NULL) + (cgroup != NULL) + record->all != 1)
        return cb_fail_usage(error, "attach needs exactly one of -p PID, --cgroup DIR and --all");
    if (record->no_children && !pids)
        return cb_fail_usage(error, "--no-children goes with -p: a cgroup or the whole machine "
                                    "takes in children as it does any process");

    const pid_t named = pids ? g_array_index(record->pids, pid_t, 0) : getpid();
    g_autoptr(CbRecording) recording = cb_recording_start(&arguments, named, error);
    if (!recording)
        return 1;
    g_autofree char *what = describe(record);
    cb_say("recording %s to %s", what, cb_recording_path(recording));
    return !cb_recording_complete(recording, seconds, NULL, error);
}
