/* cali-bpf run */
#include "loader/invitation.h"
#include "loader/target.h"
#include "tools/cli/launch.h"
#include "tools/cli/recording.h"

static const CbUsage usage = {
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command and record its marked regions, from its very first mark.",
    .details = "Under sudo the command runs as the user who called sudo.\n"
               "The exit status is the command's.",
    .example = "sudo cali-bpf run -o solver.cali -- ./solver --steps 100",
    .takes_command = TRUE,
};

static char *command_line(char **words)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    for (; *words; words++)
        g_string_append_len(packed, *words, (gssize)strlen(*words) + 1);
    return cb_command_line(packed->str, packed->len);
}

int cb_cmd_run(int argc, char **argv, GError **error)
{
    g_auto(CbRecordArguments) arguments = {0};
    if (!cb_parse_record_options(&usage, NULL, &argc, &argv, &arguments, error))
        return 2;
    if (argc < 2)
        return cb_fail_usage(error, "run needs a command, as in `cali-bpf run -- ./app`");

    CbLaunch launch;
    g_autofree char *invitation = cb_invitation_name();
    g_autofree char *command = command_line(argv + 1);
    if (!cb_launch_prepare(&launch, argv + 1, invitation, error))
        return 1;
    arguments.record.invitation = invitation;
    arguments.record.command = command;
    arguments.record.pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(arguments.record.pids, launch.pid);

    g_autoptr(CbRecording) recording = cb_recording_start(&arguments, launch.pid, error);
    if (!recording) {
        cb_launch_cancel(&launch);
        return 1;
    }
    g_autoptr(GError) cannot_run = NULL;
    const int failure = cb_launch_go(&launch, argv[1], &cannot_run);
    if (cannot_run) {
        cb_say("%s", cannot_run->message);
        return failure;
    }
    cb_recording_complete(recording, 0, &launch, error);
    return cb_launch_wait(&launch);
}
