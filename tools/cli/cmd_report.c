#include "tools/cli/cli.h"

int cb_cmd_report(int argc, char **argv, GError **error)
{
    static const CbUsage usage = {
        .operands = "[FILE...]",
        .summary = "Show where the time went in a recording.",
        .example = "cali-bpf report",
    };
    if (cb_parse_options(&usage, NULL, &argc, &argv, error))
        cb_fail(error, "this build cannot read recordings");
    return 1;
}
