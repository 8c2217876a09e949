#include "tools/cli/cli.h"

int cb_short_form(const CbShortForm *form, int argc, char **argv, GError **error)
{
    const CbUsage usage = {
        .operands = "(-p PID | --cgroup DIR | --all | [--] COMMAND [ARGUMENT...])",
        .summary = form->summary,
        .details = "The program needs no marks. The recording is kept, for `cali-bpf report` and\n"
                   "`cali-bpf advise`. With a command, the exit status is the command's.",
        .example = form->example,
        .takes_command = TRUE,
    };
    g_auto(CbTargets) targets = {.arguments.record.sampling.hz = form->hz};
    if (!cb_parse_targets(&usage, NULL, &argc, &argv, &targets, error))
        return 2;
    const gboolean runs = argc > 1;
    if (runs == (cb_targets_count(&targets) > 0))
        return cb_fail_usage(error, "%s takes -p PID or a command%s", form->name,
                             runs ? ", not both" : "; --help has an example");
    if (runs && targets.seconds > 0)
        return cb_fail_usage(error, "-d goes with -p: a command is recorded to its end");
    if (!runs && !cb_targets_check(&targets, form->name, error))
        return 2;

    CbRecordArguments *arguments = &targets.arguments;
    arguments->record.every_thread = TRUE;
    arguments->subject = form->subject;
    if (form->complete && !form->complete(&arguments->record, error))
        return 1;
    return runs ? cb_run_command(arguments, argv + 1, error) : cb_attach(&targets, error);
}
