/* What the data of the profile recipes cannot say. */
#include "loader/base/error.h"
#include "tools/recipes/options.h"

/* Gives CALI_REPORT_CONFIG the FORMAT of output.format and CALI_REPORT_FILENAME its extension, and
 * the same two to mpireport. */
gboolean cb_hook_profile_file(const CbOptions *options, CbChannelSpec *spec, GError **error)
{
    const char *format = cb_options_get(options, "output.format", "cali");
    const gboolean is_cali = g_str_equal(format, "cali") || g_str_equal(format, "hatchet");
    if (!is_cali && !g_str_equal(format, "json") && !g_str_equal(format, "json-split"))
        return cb_fail_usage(
            error, "Invalid output format \"%s\"; there are cali, hatchet, json and json-split",
            format);
    const char *name = cb_spec_text(spec, "CALI_REPORT_FILENAME", "stdout");
    const char *extension = is_cali ? ".cali" : ".json";
    const gboolean is_whole = g_str_equal(name, "stdout") || g_str_equal(name, "stderr") ||
                              g_str_has_suffix(name, extension) ||
                              (is_cali && g_str_has_suffix(name, ".cali.gz"));
    g_autofree char *file = g_strconcat(name, is_whole ? "" : extension, NULL);
    g_autofree char *query = g_strconcat("FORMAT ", is_cali ? "cali" : format, " ",
                                         cb_spec_text(spec, "CALI_REPORT_CONFIG", ""), NULL);
    cb_spec_set(spec, "CALI_REPORT_FILENAME", file);
    cb_spec_set(spec, "CALI_MPIREPORT_FILENAME", file);
    cb_spec_set(spec, "CALI_REPORT_CONFIG", query);
    cb_spec_set(spec, "CALI_MPIREPORT_CONFIG", query);
    if (!cb_options_is_set(options, "output"))
        cb_spec_set(spec, "CALI_BPF_DEFAULT_NAME", "true");
    cb_spec_set(spec, "CALI_BPF_EMBED_PROFILE", is_cali ? "true" : "false");
    return TRUE;
}

gboolean cb_hook_spot_options(const CbOptions *options, CbChannelSpec *spec,
                              GError **error G_GNUC_UNUSED)
{
    g_autofree char *flags = cb_options_enabled_flags(options);
    cb_spec_set(spec, "CALI_BPF_SPOT_OPTIONS", flags);
    return TRUE;
}
