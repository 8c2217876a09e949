#include "tools/session/sample_options.h"

#include "loader/base/error.h"
#include "loader/base/perf_events.h"
#include "tools/session/values.h"

#define MOST_HZ 100000
#define LEAST_CLOCK_PERIOD_NS 10000 /* the kernel would use this in place of a shorter one */

void cb_sample_options_declare(CbSampleOptions *options, GArray *entries)
{
    const GOptionEntry own[] = {
        {"sample", 0, 0, G_OPTION_ARG_FILENAME, &options->hz,
         "Also sample stacks, so many times a second, such as 99", "HZ"},
        {"sample-event", 0, 0, G_OPTION_ARG_FILENAME, &options->event,
         "Sample this perf event in place of CPU time", "NAME"},
        {"sample-period", 0, 0, G_OPTION_ARG_FILENAME, &options->period,
         "Take a sample every N events in place of at a rate", "N"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &options->off_cpu,
         "Also record the stack and length of every wait", NULL},
        {"unwind", 0, 0, G_OPTION_ARG_FILENAME, &options->unwind,
         "fp (the default) or dwarf: dwarf needs no frame pointers", "METHOD"},
    };
    g_array_append_vals(entries, own, G_N_ELEMENTS(own));
}

static gboolean parse_pace(const CbSampleOptions *options, CbSampling *sampling, GError **error)
{
    uint32_t hz = 0, period = 0;
    if (options->hz && options->period)
        return cb_fail_usage(error, "give only one of --sample and --sample-period");
    if (!cb_parse_count("--sample", options->hz, 1, MOST_HZ, &hz, error) ||
        !cb_parse_count("--sample-period", options->period, 1, UINT32_MAX, &period, error))
        return FALSE;
    if (hz || period) {
        sampling->hz = hz;
        sampling->period = period;
    } else if (sampling->event && !sampling->hz && !sampling->period) {
        sampling->hz = CB_DEFAULT_SAMPLE_HZ;
    }
    return TRUE;
}

static gboolean check_event(const CbSampling *sampling, GError **error)
{
    CbPerfEvent event;
    if (!cb_perf_event_parse(sampling->event ? sampling->event : "cpu-clock", &event, error)) {
        g_prefix_error(error, "--sample-event: ");
        return FALSE;
    }
    if (sampling->period && sampling->period < LEAST_CLOCK_PERIOD_NS &&
        event.attr.type == PERF_TYPE_SOFTWARE && !cb_perf_event_is_discrete(&event))
        return cb_fail_usage(error,
                             "--sample-period: that of %s is in nanoseconds, and at least %d",
                             event.name, LEAST_CLOCK_PERIOD_NS);
    return TRUE;
}

gboolean cb_sample_options_apply(CbSampleOptions *options, CbRecordOptions *record, GError **error)
{
    CbSampling *sampling = &record->sampling;
    if (options->event) {
        g_free(sampling->event);
        sampling->event = g_steal_pointer(&options->event);
    }
    sampling->off_cpu |= options->off_cpu;
    if (!parse_pace(options, sampling, error) || !check_event(sampling, error))
        return FALSE;
    record->every_thread |= cb_sampling_is_on(sampling);
    if (!options->unwind)
        return TRUE;
    static const char *const methods[] = {"fp", "dwarf", NULL};
    guint method = 0;
    if (!CB_PARSE_CHOICE("--unwind", options->unwind, methods, &method, error))
        return FALSE;
    sampling->dwarf = method == 1;
    return cb_sampling_is_on(sampling) ||
           cb_fail_usage(error, "--unwind goes with --sample or --off-cpu");
}

void cb_sample_options_clear(CbSampleOptions *options)
{
    g_free(options->hz);
    g_free(options->event);
    g_free(options->period);
    g_free(options->unwind);
}
