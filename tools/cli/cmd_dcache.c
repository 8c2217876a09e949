/* cali-bpf dcache */
#include "tools/cli/cli.h"

#define USUAL_HZ 999

static char *find_miss_event(GError **error)
{
    static const char *const choices[] = {"L1-dcache-load-misses", "cache-misses"};
    CbPerfEvent event;
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        if (cb_perf_event_parse(choices[i], &event, NULL) && cb_perf_event_exists(&event))
            return g_strdup(event.name);
    cb_fail(error,
            "this machine has no counter for %s or %s, like many virtual machines; `cali-bpf "
            "fprof` shows where the time goes without one",
            choices[0], choices[1]);
    return NULL;
}

static gboolean complete(CbRecordOptions *record, GError **error)
{
    CbSampling *sampling = &record->sampling;
    if (!sampling->event && !(sampling->event = find_miss_event(error)))
        return FALSE;
    return cb_counter_list_add(&record->counters, sampling->event, error) &&
           cb_counter_list_add(&record->counters, "L1-dcache-loads,instructions", error);
}

int cb_cmd_dcache(int argc, char **argv, GError **error)
{
    static const CbShortForm form = {
        .name = "dcache",
        .summary =
            "Sample data-cache misses, and show them by region, function and line. They are\n"
            "the first level's load misses, unless --sample-event names another event.",
        .example = "sudo cali-bpf dcache -- ./solver\n"
                   "sudo cali-bpf dcache --sample-event LLC-load-misses -p 4242 -d 10",
        .subject = CB_SHOW_LINES,
        .hz = USUAL_HZ,
        .complete = complete,
    };
    return cb_short_form(&form, argc, argv, error);
}
