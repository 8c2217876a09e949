/* cali-bpf doctor */
#include "loader/attach/machine.h"
#include "loader/recorder.h"
#include "tools/cli/cli.h"

#include <stdio.h>
#include <sys/utsname.h>

static const CbUsage usage = {
    .summary = "Try what cali-bpf needs of this machine, and say how to mend what is missing.",
    .details = "The exit status is 0 if recording works.",
    .example = "sudo cali-bpf doctor",
};

/* The features can all be there, and the verifier still refuse our programs. */
static gboolean try_recording(GError **error)
{
    g_autoptr(GArray) nobody = g_array_new(FALSE, FALSE, sizeof(pid_t));
    const CbRecordOptions options = {.pids = nobody, .max_paths = 1, .max_threads = 1};
    g_autoptr(CbRecorder) recorder = cb_recorder_start(&options, error);
    return recorder != NULL;
}

int cb_cmd_doctor(int argc, char **argv, GError **error)
{
    if (!cb_parse_options(&usage, NULL, &argc, &argv, error))
        return 2;

    struct utsname system;
    uname(&system);
    printf("Linux %s on %s\n\n%-19s%-9s%s\n", system.release, system.machine, "Feature", "State",
           "Used for");
    for (CbFeature feature = 0; feature < CB_N_FEATURES; feature++) {
        const CbFeatureInfo *info = &cb_features[feature];
        const gboolean untried = info->needs_bpf && !cb_has(CB_FEATURE_BPF);
        const gboolean missing = !untried && !cb_has(feature);
        printf("%-19s%-9s%s\n", info->name,
               untried          ? "unknown"
               : !missing       ? "yes"
               : info->required ? "MISSING"
                                : "no",
               info->purpose);
        if (missing)
            printf("%28s%s%s\n", "", info->required ? "" : "without it, ", info->without);
    }
    fflush(stdout);
    if (!try_recording(error)) {
        puts("\nWithout BPF, `cali-bpf run` still times a command's marked regions, from inside "
             "it.");
        fflush(stdout);
        return 1;
    }
    puts("\nThe BPF programs load and attach: recording works here.");
    return 0;
}
