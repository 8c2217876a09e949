/* cali-bpf ecount */
#include "tools/cli/cli.h"

static gboolean complete(CbRecordOptions *record, GError **error)
{
    return !cb_counter_list_is_empty(&record->counters) ||
           cb_counter_list_add(&record->counters,
                               "cycles,instructions,branches,branch-misses,cache-references,"
                               "cache-misses,dTLB-loads,dTLB-load-misses,page-faults,"
                               "context-switches,cpu-migrations",
                               error);
}

int cb_cmd_ecount(int argc, char **argv, GError **error)
{
    static const CbShortForm form = {
        .name = "ecount",
        .summary = "Count processor and kernel events, for the run and for each region: those of\n"
                   "--counters, or else cycles, instructions, misses, faults and switches.",
        .example = "sudo cali-bpf ecount -- ./solver\n"
                   "sudo cali-bpf ecount --counters cycles,LLC-load-misses,syscalls -p 4242 -d 10",
        .subject = CB_SHOW_COUNTERS,
        .complete = complete,
    };
    return cb_short_form(&form, argc, argv, error);
}
