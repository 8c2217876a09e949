/* cali-bpf fprof */
#include "tools/cli/cli.h"

#define USUAL_HZ 999

int cb_cmd_fprof(int argc, char **argv, GError **error)
{
    static const CbShortForm form = {
        .name = "fprof",
        .summary = "Sample a program's stacks, " G_STRINGIFY(
            USUAL_HZ) " times per second unless "
                      "--sample says otherwise,\nand show the cost of each function.",
        .example = "cali-bpf fprof -- ./solver\nsudo cali-bpf fprof -p 4242 -d 10",
        .subject = CB_SHOW_FUNCTIONS,
        .hz = USUAL_HZ,
    };
    return cb_short_form(&form, argc, argv, error);
}
