/* The services that say what to write. */
#include "loader/base/error.h"
#include "tools/recipes/config.h"
#include "tools/report/format.h"

#include <string.h>

static gboolean set_output(CbConfig *config, const char *name, GError **error)
{
    if (strcmp(name, "stdout") == 0 || strcmp(name, "stderr") == 0)
        return cb_fail_usage(error, "a recording cannot go to %s; give the name of a file", name);
    GString *pattern = g_string_new(name);
    g_string_replace(pattern, "%mpi.rank%", "%r", 0);
    g_autofree char *output = g_string_free(pattern, FALSE);
    if (config->output && strcmp(config->output, output) != 0)
        return cb_fail_usage(
            error, "a recording is one file, not both %s and %s; a trace holds the profile too",
            config->output, output);
    if (!config->output)
        config->output = g_steal_pointer(&output);
    return TRUE;
}

static gboolean add_recording(CbConfig *config, const char *name, gboolean across_ranks,
                              GError **error)
{
    config->records = TRUE;
    config->across_ranks |= across_ranks;
    return !name || set_output(config, name, error);
}

static CbConfigReport *add_report(CbConfig *config, const char *output, gboolean across_ranks)
{
    CbConfigReport *report = g_new0(CbConfigReport, 1);
    report->output = g_strdup(output);
    report->across_ranks = across_ranks;
    g_ptr_array_add(config->reports, report);
    return report;
}

gboolean cb_serve_recorder(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    return add_recording(config, cb_spec_text(spec, "CALI_RECORDER_FILENAME", NULL), FALSE, error);
}

gboolean cb_serve_spot(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    return add_recording(config, cb_spec_text(spec, "CALI_BPF_SPOT_FILENAME", NULL), TRUE, error);
}

gboolean cb_serve_report(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    add_report(config, cb_spec_text(spec, "CALI_REPORT_FILENAME", "stdout"), FALSE);
    return TRUE;
}

gboolean cb_serve_mpireport(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    add_report(config, cb_spec_text(spec, "CALI_MPIREPORT_FILENAME", "stdout"), TRUE);
    return TRUE;
}

gboolean cb_serve_recipe_report(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    const char *name = cb_spec_text(spec, "CALI_REPORT_FILENAME", "stdout");
    const gboolean across_ranks = cb_spec_flag(spec, "CALI_BPF_USE_MPI", TRUE);
    if (cb_spec_flag(spec, "CALI_BPF_EMBED_PROFILE", FALSE))
        return add_recording(config, name, across_ranks, error);
    add_report(config, name, across_ranks);
    return TRUE;
}

gboolean cb_serve_detailed_report(CbConfig *config, CbChannelSpec *spec,
                                  GError **error G_GNUC_UNUSED)
{
    static const char *const subjects[] = {
        [CB_SHOW_COUNTERS] = "counters",     [CB_SHOW_MPI] = "mpi",
        [CB_SHOW_EFFICIENCY] = "efficiency", [CB_SHOW_DELAYS] = "delays",
        [CB_SHOW_FUNCTIONS] = "functions",   [CB_SHOW_LINES] = "lines",
        [CB_SHOW_STACKS] = "stacks"};
    CbConfigReport *report =
        add_report(config, cb_spec_text(spec, "CALI_BPF_DETAILED_FILENAME", "stderr"),
                   cb_spec_flag(spec, "CALI_BPF_USE_MPI", TRUE));
    for (guint32 i = 0; i < G_N_ELEMENTS(subjects); i++)
        if (g_strcmp0(subjects[i], cb_spec_text(spec, "CALI_BPF_DETAILED_SHOW", "")) == 0)
            report->subject = i;
    report->stats = cb_spec_flag(spec, "CALI_BPF_DETAILED_STATS", FALSE);
    report->io_rates = cb_spec_flag(spec, "CALI_BPF_DETAILED_IO_RATES", FALSE);
    report->loop_summary = cb_spec_flag(spec, "CALI_BPF_DETAILED_LOOP_SUMMARY", FALSE);
    report->loop_series = cb_spec_flag(spec, "CALI_BPF_DETAILED_LOOP_SERIES", FALSE);
    if (cb_spec_text(spec, "CALI_BPF_DETAILED_LOOPS", NULL))
        report->loops = cb_spec_list(spec, "CALI_BPF_DETAILED_LOOPS");
    return TRUE;
}
