#include "tools/cli/run.h"

#include "loader/attach/invitation.h"
#include "loader/base/target.h"
#include "loader/probes/probes.h"
#include "tools/cli/collector_choice.h"
#include "tools/cli/launch.h"
#include "tools/cli/recording.h"
#include "tools/cli/signals.h"

#include <sys/stat.h>

char *cb_run_command_line(char **words)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    for (; *words; words++)
        g_string_append_len(packed, *words, (gssize)strlen(*words) + 1);
    return cb_command_line(packed->str, packed->len);
}

gboolean cb_run_spare_program(const char *program, const char *output, GError **error)
{
    g_autofree char *path = output ? g_find_program_in_path(program) : NULL;
    struct stat one, other;
    return !path || stat(path, &one) != 0 || stat(output, &other) != 0 ||
           one.st_dev != other.st_dev || one.st_ino != other.st_ino ||
           cb_fail_usage(error, "%s is the program itself; give -o another file", output);
}

int cb_run_command(CbRecordArguments *arguments, char **words, GError **error)
{
    g_auto(CbLaunch) launch = {0};
    cb_signals_hold();
    g_autofree char *invitation = cb_invitation_name();
    arguments->record.invitation = invitation;
    if (!cb_run_spare_program(words[0], arguments->output, error) ||
        !cb_choose_collector(arguments, error))
        return 1;
    g_autofree char *command = cb_run_command_line(words);
    if (arguments->record.probes)
        cb_probes_set_gate();
    if (!cb_launch_prepare(&launch, words, invitation, arguments->record.in_process, error))
        return 1;
    arguments->record.command = command;
    arguments->record.pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_array_append_val(arguments->record.pids, launch.pid);

    g_autoptr(CbRecording) recording = cb_recording_start(arguments, launch.pid, error);
    const int stopped = recording ? cb_signals_check_start() : 1;
    if (stopped) {
        cb_launch_cancel(&launch);
        return stopped;
    }
    g_autoptr(CbFamily) family = cb_family_new(&launch, !arguments->record.no_children);
    g_autoptr(GError) cannot_run = NULL;
    const int failure = cb_launch_go(&launch, words[0], &cannot_run);
    if (cannot_run) {
        cb_say("%s", cannot_run->message);
        return failure;
    }
    cb_recording_complete(recording, 0, family, error);
    return cb_launch_wait(&launch);
}
