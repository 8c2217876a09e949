/* The services that say what to write. */
#include "loader/base/error.h"
#include "tools/query/parser.h"
#include "tools/query/printer.h"
#include "tools/recipes/monitors.h"
#include "tools/recipes/sections.h"
#include "tools/report/format.h"

#define USE_MPI "CALI_BPF_USE_MPI"
#define SPOT_FORMAT_VERSION 2

/* Not NULL in a program that is linked with an MPI library. */
extern int PMPI_Init(int *argc, char ***argv) __attribute__((weak));

/* What Caliper's buffers would hold. With neither buffer, it is the aggregate service's. */
static CbSources sources_of(const CbChannelSpec *spec)
{
    if (!cb_spec_has_service(spec, "trace"))
        return CB_FROM_AGGREGATE;
    const gboolean only_monitors =
        !cb_spec_has_service(spec, "event") &&
        (cb_spec_has_service(spec, "loop_monitor") || cb_spec_has_service(spec, "region_monitor"));
    return (only_monitors ? CB_FROM_LOOP_MONITOR : CB_FROM_TRACE) |
           (cb_spec_has_service(spec, "aggregate") ? CB_FROM_AGGREGATE : 0);
}

/* Checks the query in a setting, and sets the output's kind by its format. */
static gboolean take_format(CbConfigOutput *output, const char *key, GError **error)
{
    g_autoptr(CbQuery) query =
        cb_query_parse(cb_spec_text(output->spec, key, ""), key, NULL, error);
    if (query)
        output->kind = query->format == &cb_cali_printer ? CB_OUTPUT_CALI : CB_OUTPUT_TEXT;
    return query != NULL;
}

gboolean cb_spec_report(const CbChannelSpec *spec, const char *query, const CbFlush *flush,
                        GString *text, GError **error)
{
    g_autoptr(CbQuery) parsed = cb_query_parse(query, "the query", NULL, error);
    if (!parsed)
        return FALSE;
    g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func(cb_config_output_free);
    CbConfigOutput *output = cb_config_output_new(
        outputs, spec, parsed->format == &cb_cali_printer ? CB_OUTPUT_CALI : CB_OUTPUT_TEXT, NULL);
    cb_sections_add(output->sections, sources_of(spec), query, NULL);
    return cb_output_print(output, flush, text, error);
}

gboolean cb_serve_recorder(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    const CbSources sources = sources_of(spec);
    CbConfigOutput *output = cb_config_output_new(
        config->outputs, spec, sources & CB_FROM_TRACE ? CB_OUTPUT_TRACE : CB_OUTPUT_CALI,
        cb_spec_text(spec, "CALI_RECORDER_FILENAME", NULL));
    output->directory = g_strdup(cb_spec_text(spec, "CALI_RECORDER_DIRECTORY", NULL));
    output->is_recording = sources != CB_FROM_LOOP_MONITOR;
    output->embeds_profile = sources == CB_FROM_AGGREGATE;
    if (output->kind == CB_OUTPUT_CALI)
        cb_sections_add(output->sections, sources, NULL, NULL);
    return TRUE;
}

static gboolean add_report_section(CbConfigOutput *output, GPtrArray *sections, GError **error)
{
    cb_sections_add(sections, sources_of(output->spec),
                    cb_spec_text(output->spec, "CALI_REPORT_CONFIG", NULL), NULL);
    return take_format(output, "CALI_REPORT_CONFIG", error);
}

gboolean cb_serve_report(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    CbConfigOutput *output =
        cb_config_output_new(config->outputs, spec, CB_OUTPUT_TEXT,
                             cb_spec_text(spec, "CALI_REPORT_FILENAME", "stdout"));
    output->append = cb_spec_flag(spec, "CALI_REPORT_APPEND", FALSE);
    return add_report_section(output, output->sections, error);
}

gboolean cb_serve_mpireport(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    CbConfigOutput *output =
        cb_config_output_new(config->outputs, spec, CB_OUTPUT_TEXT,
                             cb_spec_text(spec, "CALI_MPIREPORT_FILENAME", "stdout"));
    output->append = cb_spec_flag(spec, "CALI_MPIREPORT_APPEND", FALSE);
    output->across_ranks = TRUE;
    /* A recipe's is written when its manager is flushed. */
    output->at_finalize = cb_spec_flag(spec, "CALI_MPIREPORT_WRITE_ON_FINALIZE",
                                       cb_spec_has_service(spec, "mpi") &&
                                           !cb_spec_has_service(spec, "recipe_report"));
    const char *cross = cb_spec_text(spec, "CALI_MPIREPORT_CONFIG", "");
    cb_sections_add(output->sections, sources_of(spec),
                    cb_spec_text(spec, "CALI_MPIREPORT_LOCAL_CONFIG", cross), cross);
    return take_format(output, "CALI_MPIREPORT_LOCAL_CONFIG", error) &&
           take_format(output, "CALI_MPIREPORT_CONFIG", error);
}

/* Where nothing says so yet, the flush decides: a program may load its MPI later. */
gboolean cb_serve_recipe_report(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    if (PMPI_Init && !cb_spec_text(spec, USE_MPI, NULL))
        cb_spec_set(spec, USE_MPI, "true");
    if (!(cb_spec_flag(spec, USE_MPI, TRUE) ? cb_serve_mpireport : cb_serve_report)(config, spec,
                                                                                    error))
        return FALSE;
    CbConfigOutput *output = config->outputs->pdata[config->outputs->len - 1];
    output->has_recipes_name = cb_spec_flag(spec, "CALI_BPF_DEFAULT_NAME", FALSE);
    output->is_recording = output->embeds_profile =
        cb_spec_flag(spec, "CALI_BPF_EMBED_PROFILE", FALSE);
    return cb_spec_text(spec, USE_MPI, NULL) ||
           add_report_section(output, output->serial_sections = cb_sections_new(), error);
}

gboolean cb_serve_spot(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    CbConfigOutput *output = cb_config_output_new(
        config->outputs, spec, CB_OUTPUT_CALI, cb_spec_text(spec, "CALI_BPF_SPOT_FILENAME", NULL));
    if (!take_format(output, "CALI_BPF_SPOT_LOCAL_CONFIG", error) ||
        !take_format(output, "CALI_BPF_SPOT_CONFIG", error))
        return FALSE;
    output->kind = CB_OUTPUT_CALI;
    output->directory = g_strdup(cb_spec_text(spec, "CALI_BPF_SPOT_DIRECTORY", NULL));
    output->across_ranks = output->embeds_profile = TRUE;
    CbOutputSection *regions = cb_sections_add(output->sections, CB_FROM_AGGREGATE,
                                               cb_spec_text(spec, "CALI_BPF_SPOT_LOCAL_CONFIG", ""),
                                               cb_spec_text(spec, "CALI_BPF_SPOT_CONFIG", ""));
    regions->channel = g_strdup("regionprofile");
    regions->metrics_global = g_strdup("spot.metrics");
    const CbGlobal version = {"spot.format.version", CB_TYPE_INT, {.i = SPOT_FORMAT_VERSION}};
    cb_config_output_set_global(output, "spot.channels", "regionprofile");
    cb_config_output_set_global(output, "spot.options",
                                cb_spec_text(spec, "CALI_BPF_SPOT_OPTIONS", ""));
    g_array_append_val(output->globals, version);
    cb_config_output_set_global(output, "spot.timeseries.metrics", "");
    cb_config_output_set_global(output, "spot.metrics", "");
    cb_spot_add_series(output);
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
    CbConfigOutput *output =
        cb_config_output_new(config->outputs, spec, CB_OUTPUT_DETAILED,
                             cb_spec_text(spec, "CALI_BPF_DETAILED_FILENAME", "stderr"));
    output->append = cb_spec_flag(spec, "CALI_BPF_DETAILED_APPEND", FALSE);
    output->across_ranks = cb_spec_flag(spec, USE_MPI, TRUE);
    CbDetails *details = &output->details;
    for (guint32 i = 0; i < G_N_ELEMENTS(subjects); i++)
        if (g_strcmp0(subjects[i], cb_spec_text(spec, "CALI_BPF_DETAILED_SHOW", "")) == 0)
            details->subject = i;
    details->stats = cb_spec_flag(spec, "CALI_BPF_DETAILED_STATS", FALSE);
    details->io_rates = cb_spec_flag(spec, "CALI_BPF_DETAILED_IO_RATES", FALSE);
    details->loop_summary = cb_spec_flag(spec, "CALI_BPF_DETAILED_LOOP_SUMMARY", FALSE);
    details->loop_series = cb_spec_flag(spec, "CALI_BPF_DETAILED_LOOP_SERIES", FALSE);
    if (cb_spec_text(spec, "CALI_BPF_DETAILED_LOOPS", NULL))
        details->loops = cb_spec_list(spec, "CALI_BPF_DETAILED_LOOPS");
    return TRUE;
}
