#include "tools/collector/results.h"

#include "tools/session/session.h"

/* Threads that have ended wait for so many others, since each harvest looks at all. */
#define NEWS_PER_HARVEST 64

/* Without repeats; NULL if it is empty. */
static char **list_of(const GPtrArray *names)
{
    char **list = names->len ? g_new0(char *, names->len + 1) : NULL;
    for (guint i = 0, n = 0; i < names->len; i++)
        if (!g_strv_contains((const char *const *)list, names->pdata[i]))
            list[n++] = names->pdata[i];
    return list;
}

gboolean cb_results_plan(CbRecordOptions *options, const CbConfig *config, GError **error)
{
    *options = (CbRecordOptions){.in_process = TRUE,
                                 .cpu_times = config->cpu_times,
                                 .include = list_of(config->include),
                                 .exclude = list_of(config->exclude),
                                 .group_by = list_of(config->group_by),
                                 .trace_sink = &cb_trace_sink,
                                 .trace = config->trace ? (CbTrace *)config : NULL};
    return !options->group_by || g_strv_length(options->group_by) <= CB_MAX_GROUP_BY ||
           cb_fail(error, "rows can be grouped by up to %d attributes; a trace has them all",
                   CB_MAX_GROUP_BY);
}

void cb_results_clear_plan(CbRecordOptions *options)
{
    g_free(options->include);
    g_free(options->exclude);
    g_free(options->group_by);
}

gboolean cb_results_open(CbResults *results, const CbConfig *config, const CbOrigin *origin,
                         GError **error)
{
    if (!(results->outputs = cb_outputs_open(config, origin, error)))
        return FALSE;
    results->options.trace = cb_outputs_trace(results->outputs);
    cb_readout_open(&results->readout, &results->options, origin->pid, "self");
    return TRUE;
}

void cb_results_clear(CbResults *results)
{
    g_clear_pointer(&results->taken, cb_profile_free);
    cb_readout_clear(&results->readout);
    g_clear_pointer(&results->outputs, cb_outputs_free);
}

gboolean cb_results_have_news(CbResults *results, uint64_t threads)
{
    const uint64_t news =
        __atomic_load_n(&results->readout.arena.tables.control->news, __ATOMIC_RELAXED);
    if (news - results->harvested_news < threads)
        return FALSE;
    results->harvested_news = news;
    return TRUE;
}

void cb_results_tidy(CbResults *results)
{
    cb_arena_receive(&results->readout.arena);
    if (cb_results_have_news(results, NEWS_PER_HARVEST))
        cb_harvest_collect(results->readout.harvest, FALSE);
}

uint64_t cb_results_take(CbResults *results, uint64_t now_ns, uint64_t duration_ns)
{
    cb_profile_free(results->taken);
    results->taken = cb_readout_profile(&results->readout, now_ns, !now_ns);
    cb_profile_set_number(results->taken, "duration_ns", duration_ns);
    return cb_profile_health(results->taken)->marks;
}

gboolean cb_results_write(CbResults *results, int verbosity, GError **error)
{
    results->written = TRUE;
    results->written_marks = cb_profile_health(results->taken)->marks;
    return cb_outputs_write(results->outputs, results->taken, verbosity, error);
}

void cb_results_complete_trace(CbResults *results, int verbosity)
{
    g_autoptr(GError) error = NULL;
    if (results->written && results->options.trace &&
        cb_profile_health(results->taken)->marks != results->written_marks &&
        !cb_outputs_write_recording(results->outputs, results->taken, verbosity, &error))
        cb_say("%s", error->message);
}
