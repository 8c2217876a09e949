/* What the data of samples.json cannot say: queries that depend on a rate, or on a flag's absence.
 */
#include "tools/recipes/options.h"

#include <math.h>

#define STACK "source.function#callpath.address"

/* The text is part of a column's name, so it has Caliper's six places unless those are too few. */
static const char *seconds_per_sample(const CbChannelSpec *spec, char text[G_ASCII_DTOSTR_BUF_SIZE])
{
    const double hz = cb_spec_number(spec, "CALI_SAMPLER_FREQUENCY", 1);
    return g_ascii_formatd(text, G_ASCII_DTOSTR_BUF_SIZE,
                           hz <= 1000 || fmod(1e6, hz) == 0 ? "%.6f" : "%.9f", 1 / MAX(hz, 1));
}

static void set_query(const CbOptions *options, CbChannelSpec *spec, const char *key,
                      const char *level, const char *start)
{
    g_autofree char *query = cb_options_build_query(options, level, start);
    cb_spec_set(spec, key, query);
}

gboolean cb_hook_sample_report(const CbOptions *options, CbChannelSpec *spec,
                               GError **error G_GNUC_UNUSED)
{
    char period[G_ASCII_DTOSTR_BUF_SIZE];
    const gboolean of_stacks = cb_options_is_enabled(options, "callpath");
    g_autoptr(GString) tree = g_string_new(of_stacks ? "path-attributes=" STACK : "");
    if (cb_options_is_set(options, "max_column_width"))
        g_string_append_printf(tree, "%scolumn-width=%s", tree->len ? "," : "",
                               cb_options_get(options, "max_column_width", NULL));
    if (cb_options_is_enabled(options, "print.metadata"))
        g_string_append_printf(tree, "%sprint-globals", tree->len ? "," : "");
    g_autofree char *shape =
        g_strdup_printf("GROUP BY %s FORMAT tree(%s)", of_stacks ? STACK : "path", tree->str);
    g_autofree char *local =
        g_strdup_printf("%s SELECT count() AS Samples, scale_count(%s) AS \"Time (sec)\" UNIT sec",
                        shape, seconds_per_sample(spec, period));
    g_autofree char *cross = g_strconcat(
        shape,
        " SELECT min(scount) AS \"Min time/rank\" UNIT sec, max(scount) AS \"Max time/rank\" UNIT "
        "sec, avg(scount) AS \"Avg time/rank\" UNIT sec, sum(scount) AS \"Total time\" UNIT sec, "
        "percent_total(scount) AS \"Time %\"",
        NULL);
    set_query(options, spec, "CALI_REPORT_CONFIG", "local", local);
    set_query(options, spec, "CALI_MPIREPORT_LOCAL_CONFIG", "local", local);
    set_query(options, spec, "CALI_MPIREPORT_CONFIG", "cross", cross);
    return TRUE;
}

gboolean cb_hook_sample_profile(const CbOptions *options, CbChannelSpec *spec,
                                GError **error G_GNUC_UNUSED)
{
    char period[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *query = g_strdup_printf(
        "GROUP BY path, mpi.rank SELECT path, count(), scale_count(%s) AS time UNIT sec",
        seconds_per_sample(spec, period));
    set_query(options, spec, "CALI_REPORT_CONFIG", "local", query);
    return TRUE;
}

gboolean cb_hook_openmp_report(const CbOptions *options, CbChannelSpec *spec,
                               GError **error G_GNUC_UNUSED)
{
    static const char *const keys[] = {"CALI_REPORT_CONFIG", "CALI_MPIREPORT_CONFIG"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *query = g_strconcat(
            cb_options_is_enabled(options, "show_regions") ? "FORMAT tree " : "FORMAT table ",
            cb_spec_text(spec, keys[i], ""), NULL);
        cb_spec_set(spec, keys[i], query);
    }
    return TRUE;
}
