/* The services that monitor loops and regions, and the recipes' sections about loops. */
#include "tools/recipes/monitors.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/recipes/measurements.h"
#include "tools/recipes/options.h"
#include "tools/recipes/terms.h"

#include <math.h>

#define ITERATION_INTERVAL "CALI_LOOP_MONITOR_ITERATION_INTERVAL"
#define TIME_INTERVAL "CALI_LOOP_MONITOR_TIME_INTERVAL"
#define TARGET_LOOPS "CALI_LOOP_MONITOR_TARGET_LOOPS"
#define PROFILE_OPTIONS "CALI_TIMESERIES_PROFILE_OPTIONS"
#define HAS_SUMS "CALI_BPF_LOOP_MONITOR_SUMS"
#define MOST_ROWS "CALI_BPF_SERIES_MAXROWS"
#define SERIES_LOCAL "CALI_BPF_SERIES_LOCAL_CONFIG"
#define SERIES_CROSS "CALI_BPF_SERIES_CONFIG"
#define SUMMARY_LOCAL "CALI_BPF_SUMMARY_LOCAL_CONFIG"
#define SUMMARY_CROSS "CALI_BPF_SUMMARY_CONFIG"
#define USUAL_ROWS 20
#define USUAL_REGION_S 0.01

/* ---- Monitors ---- */

static gboolean has_any_service(const CbChannelSpec *spec, const char *const *services)
{
    while (*services && !cb_spec_has_service(spec, *services))
        services++;
    return *services != NULL;
}

static uint64_t whole_number(double number)
{
    return cb_number_value(CB_TYPE_UINT, number).u;
}

/* Gives the bytes that they need, and sets as many as fit. */
static size_t put_loops(const CbChannelSpec *spec, CbMonitor *monitor)
{
    g_auto(GStrv) loops = cb_spec_list(spec, TARGET_LOOPS);
    size_t size = 1;
    for (char **loop = loops; *loop; size += strlen(*loop++) + 1)
        if (size + strlen(*loop) + 1 <= sizeof monitor->loops)
            memcpy(monitor->loops + size - 1, *loop, strlen(*loop) + 1);
    return size;
}

gboolean cb_spec_monitor(const CbChannelSpec *spec, CbMonitorFlags kind, CbMonitor *monitor)
{
    static const char *const counting[] = {"io", "mpi", "papi", "libpfm", "allocstats", NULL};
    *monitor = (CbMonitor){kind | (cb_spec_has_service(spec, "memstat") ? CB_MONITOR_MEMORY : 0), 0,
                           0, ""};
    if (kind == CB_MONITOR_REGIONS) {
        monitor->ns = whole_number(
            1e9 * cb_spec_number(spec, "CALI_REGION_MONITOR_TIME_INTERVAL", USUAL_REGION_S));
        return cb_spec_has_service(spec, "region_monitor");
    }
    monitor->iterations = whole_number(cb_spec_number(spec, ITERATION_INTERVAL, 0));
    monitor->ns = whole_number(ceil(1e9 * cb_spec_number(spec, TIME_INTERVAL, 0)));
    put_loops(spec, monitor);
    if (cb_spec_has_service(spec, "timeseries"))
        monitor->flags |= CB_MONITOR_SUMS | CB_MONITOR_PARTS;
    if (cb_spec_flag(spec, HAS_SUMS, has_any_service(spec, counting)))
        monitor->flags |= CB_MONITOR_SUMS;
    return cb_spec_has_service(spec, "loop_monitor");
}

static gboolean add_monitor(CbConfig *config, CbChannelSpec *spec, CbMonitorFlags kind,
                            GError **error)
{
    CbMonitors *monitors = &config->monitors;
    CbMonitor monitor;
    if (!cb_spec_text(spec, SUMMARY_LOCAL, NULL) &&
        (cb_spec_has_service(spec, "event") || !cb_spec_has_service(spec, "trace"))) {
        cb_spec_note_unserved(spec, "a monitor beside the service event, or without trace");
        return TRUE;
    }
    cb_spec_monitor(spec, kind, &monitor);
    if (monitor.flags & CB_MONITOR_SUMS)
        monitors->gauges |= cb_spec_gauges(spec) & (CB_READ_HEAP | CB_READ_MESSAGES);
    for (uint32_t i = 0; i < monitors->n; i++)
        if (memcmp(&monitors->each[i], &monitor, sizeof monitor) == 0)
            return TRUE;
    if (monitors->n == CB_MAX_MONITORS)
        return cb_fail_usage(error,
                             "one configuration can have up to %d kinds of time series; give "
                             "some the same intervals and loops",
                             CB_MAX_MONITORS);
    monitors->each[monitors->n++] = monitor;
    monitors->watch_regions |= kind == CB_MONITOR_REGIONS;
    return TRUE;
}

/* So that one spec measures what both ask for. Its own settings stay. */
static void take_over(CbChannelSpec *spec, const CbChannelSpec *other)
{
    g_auto(GStrv) services = cb_spec_services(other);
    for (char **service = services; *service; service++)
        if (!g_str_equal(*service, "event")) /* which would ask for a trace of every mark */
            cb_spec_add_service(spec, *service);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, other->settings);
    for (gpointer key, value; g_hash_table_iter_next(&iterator, &key, &value);)
        if (!g_hash_table_contains(spec->settings, key))
            cb_spec_set(spec, key, value);
    for (guint i = 0; i < other->unserved->len; i++)
        cb_spec_note_unserved(spec, other->unserved->pdata[i]);
}

/* It comes before the services that its options may add. */
gboolean cb_serve_timeseries(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    if (!cb_spec_has_service(spec, "loop_monitor")) {
        cb_spec_note_unserved(spec, "timeseries without loop_monitor");
        return TRUE;
    }
    g_autoptr(CbOptions) options =
        cb_options_new(NULL, cb_catalog_recipe(NULL, "timeseries.profile"));
    g_autoptr(CbChannelSpec) profile =
        cb_options_add_list(options, cb_spec_text(spec, PROFILE_OPTIONS, ""), error) &&
                cb_options_complete(options, error)
            ? cb_options_make_spec(options, error)
            : NULL;
    if (!profile) {
        g_prefix_error(error, PROFILE_OPTIONS ": ");
        return FALSE;
    }
    static const char *const unserved[] = {"level",           "include_regions",
                                           "exclude_regions", "include_branches",
                                           "region.stats",    "loop.stats"};
    for (size_t i = 0; i < G_N_ELEMENTS(unserved); i++) {
        if (cb_options_is_enabled(options, unserved[i])) {
            g_autofree char *name = g_strconcat(unserved[i], " in " PROFILE_OPTIONS, NULL);
            cb_spec_note_unserved(spec, name);
        }
    }
    config->monitors.gauges |= cb_spec_gauges(profile);
    take_over(spec, profile);
    return TRUE;
}

gboolean cb_serve_loop_monitor(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    CbMonitor monitor;
    if (put_loops(spec, &monitor) > sizeof monitor.loops)
        return cb_fail_usage(error,
                             "the names of the target loops are over %zu bytes; give only "
                             "how they begin",
                             sizeof monitor.loops);
    if (cb_spec_number(spec, ITERATION_INTERVAL, 0) < 0 ||
        cb_spec_number(spec, TIME_INTERVAL, 0) < 0)
        return cb_fail_usage(error, "the interval of a time series cannot be negative");
    return add_monitor(config, spec, CB_MONITOR_LOOPS, error);
}

gboolean cb_serve_region_monitor(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    return add_monitor(config, spec, CB_MONITOR_REGIONS, error);
}

gboolean cb_serve_loop_statistics(CbConfig *config, CbChannelSpec *spec G_GNUC_UNUSED,
                                  GError **error G_GNUC_UNUSED)
{
    config->monitors.counts_iterations = TRUE;
    return TRUE;
}

/* ---- Options ---- */

gboolean cb_hook_loop_monitor(const CbOptions *options, CbChannelSpec *spec,
                              GError **error G_GNUC_UNUSED)
{
    g_autofree char *metrics = cb_options_build_query(options, "local", "");
    cb_spec_set(spec, HAS_SUMS, *metrics ? "true" : "false");
    if (cb_options_is_set(options, "iteration_interval"))
        cb_spec_set(spec, TIME_INTERVAL, "0");
    return TRUE;
}

gboolean cb_hook_spot_series(const CbOptions *options, CbChannelSpec *spec, GError **error)
{
    static const char *const names[] = {"metrics", "maxrows", "iteration_interval", "time_interval",
                                        "target_loops"};
    const gboolean is_on = cb_options_is_enabled(options, "timeseries");
    g_autoptr(CbOptions) series = NULL;
    if (is_on &&
        !(series = cb_options_expand(options, "spot.timeseries",
                                     cb_options_get(options, "timeseries.metrics", ""), error)))
        return FALSE;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = g_strconcat("timeseries.", names[i], NULL);
        const char *value = cb_options_get(options, name, NULL);
        if (value && !is_on)
            return cb_fail_usage(error, "%s is set but the timeseries option is not enabled", name);
        if (value && i > 0 && !cb_options_add(series, names[i], value, error))
            return FALSE;
    }
    g_autoptr(CbChannelSpec) of_series = is_on ? cb_options_make_spec(series, error) : NULL;
    if (of_series)
        take_over(spec, of_series);
    return of_series || !is_on;
}

/* ---- Sections ---- */

static uint64_t number_in(const CbRecord *row, const char *attribute)
{
    CbEntry entry;
    return cb_record_find(row, attribute, &entry)
               ? cb_value_to_uint(entry.attribute->type, entry.value)
               : 0;
}

/* A CbSectionFollow, for a row of the summary. */
static void add_blocks(const CbConfigOutput *output, const CbRecord *row, GPtrArray *sections)
{
    const CbChannelSpec *spec = output->spec;
    const gboolean is_spot = output->kind == CB_OUTPUT_CALI;
    const uint64_t iterations = number_in(row, "max#sum#loop.iterations");
    const uint64_t most = whole_number(cb_spec_number(spec, MOST_ROWS, USUAL_ROWS));
    CbEntry loop;
    if (!iterations || !cb_record_find(row, "loop", &loop) ||
        !cb_type_is_text(loop.attribute->type))
        return;
    g_autoptr(GString) query = g_string_new("WHERE loop=");
    cb_term_append_quoted(query, loop.value.s);
    /* A loop that has several paths has one section. */
    for (guint i = 0; i < sections->len; i++) {
        const char *known = ((const CbOutputSection *)sections->pdata[i])->local_query;
        if (known && g_str_has_prefix(known, query->str))
            return;
    }
    const uint64_t size = most && number_in(row, "max#count") > most ? iterations / most : 1;
    g_string_append_printf(query, " LET %s=truncate(loop.start_iteration,%" G_GUINT64_FORMAT ") %s",
                           is_spot ? "block" : "Block", MAX(size, 1),
                           cb_spec_text(spec, SERIES_LOCAL, ""));
    CbOutputSection *section = cb_sections_add(sections, CB_FROM_LOOP_MONITOR, query->str,
                                               cb_spec_text(spec, SERIES_CROSS, ""));
    g_autofree char *shown = cb_text_for_terminal(loop.value.s);
    if (is_spot) {
        section->channel = g_strdup("timeseries");
        section->metrics_global = g_strdup("spot.timeseries.metrics");
    } else {
        section->title = g_strdup_printf("\nIteration summary (%s):\n-----------------\n\n", shown);
    }
}

static CbOutputSection *add_summary(CbConfigOutput *output)
{
    CbOutputSection *summary = cb_sections_add(output->sections, CB_FROM_LOOP_MONITOR,
                                               cb_spec_text(output->spec, SUMMARY_LOCAL, ""),
                                               cb_spec_text(output->spec, SUMMARY_CROSS, ""));
    summary->follow = add_blocks;
    return summary;
}

void cb_spot_add_series(CbConfigOutput *output)
{
    if (!cb_spec_has_service(output->spec, "loop_monitor"))
        return;
    add_summary(output)->is_silent = TRUE;
    cb_config_output_set_global(output, "spot.channels", "regionprofile,timeseries");
}

gboolean cb_serve_loop_report(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    const gboolean has_summary = cb_spec_flag(spec, "CALI_BPF_LOOP_REPORT_SUMMARY", TRUE);
    const gboolean has_series = cb_spec_flag(spec, "CALI_BPF_LOOP_REPORT_SERIES", TRUE);
    if (!has_summary && !has_series)
        return cb_fail_usage(error,
                             "loop-report has nothing to show without summary and timeseries");
    CbConfigOutput *output =
        cb_config_output_new(config->outputs, spec, CB_OUTPUT_TEXT,
                             cb_spec_text(spec, "CALI_BPF_LOOP_REPORT_FILENAME", "stdout"));
    output->across_ranks = cb_spec_flag(spec, "CALI_BPF_USE_MPI", TRUE);
    CbOutputSection *summary = add_summary(output);
    summary->title = g_strdup("\nLoop summary:\n------------\n\n");
    summary->is_silent = !has_summary;
    summary->follow = has_series ? add_blocks : NULL;
    return TRUE;
}
