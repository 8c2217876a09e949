/* cali-bpf run */
#include "tools/cli/run.h"

static const CbUsage usage = {
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "Run a command and record its marked regions, from its very first mark.",
    .details = "Without the privilege for BPF, a collector inside the command records it.\n"
               "Under sudo the command runs as the user who called sudo.\n"
               "The exit status is the command's.",
    .example = "cali-bpf run -o solver.cali -- ./solver --steps 100",
    .takes_command = TRUE,
};

int cb_cmd_run(int argc, char **argv, GError **error)
{
    g_auto(CbRecordArguments) arguments = {0};
    if (!cb_parse_record_options(&usage, NULL, &argc, &argv, &arguments, error))
        return 2;
    if (argc < 2)
        return cb_fail_usage(error, "run needs a command, as in `cali-bpf run -- ./app`");
    return cb_run_command(&arguments, argv + 1, error);
}
