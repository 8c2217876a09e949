/* The services that say what to measure. */
#include "loader/base/error.h"
#include "tools/recipes/config.h"
#include "tools/recipes/terms.h"

#include <string.h>

#define UNUSED_SPEC CbChannelSpec *spec G_GNUC_UNUSED, GError **error G_GNUC_UNUSED

static void add_glob(GPtrArray *globs, const char *name, const char *suffix)
{
    GString *glob = g_string_new(NULL);
    for (; *name; name++)
        g_string_append_printf(glob, "%s%c", strchr("*?[\\", *name) ? "\\" : "", *name);
    g_ptr_array_add(globs, g_string_free(g_string_append(glob, suffix), FALSE));
}

static gboolean add_regions(GPtrArray *globs, const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        gboolean is_prefix = strcmp(term->name, "startswith") == 0;
        if (term->value || (term->inside && !is_prefix && strcmp(term->name, "match") != 0))
            return cb_fail_usage(error,
                                 "regions cannot be chosen with '%s'; use their names, "
                                 "match(NAME), startswith(TEXT), or --include and --exclude",
                                 term->name);
        if (!term->inside) {
            add_glob(globs, term->name, "");
            continue;
        }
        g_autoptr(GPtrArray) names = cb_terms_parse(term->inside, error);
        if (!names)
            return FALSE;
        for (guint n = 0; n < names->len; n++)
            add_glob(globs, ((const CbConfigTerm *)names->pdata[n])->name, is_prefix ? "*" : "");
    }
    return terms != NULL;
}

static char **parse_names(const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (term->value || term->inside) {
            cb_fail_usage(error, "'%s' is no list of names; put a name that has = or ( in quotes",
                          text);
            return NULL;
        }
        g_strv_builder_add(names, term->name);
    }
    return terms ? g_strv_builder_end(names) : NULL;
}

static gboolean add_group_by(CbConfig *config, const char *text, GError **error)
{
    static const char *const always[] = {"path",       "prop:nested", "region", "function",
                                         "annotation", "loop",        "phase",  "comm.region",
                                         "mpi.rank",   "pthread.id",  NULL};
    g_auto(GStrv) names = parse_names(text, error);
    for (char **name = names; names && *name; name++) {
        if (g_str_has_prefix(*name, "event."))
            return cb_fail_usage(
                error,
                "rows cannot be grouped by %s; record a trace, and group it with `cali-bpf query`",
                *name);
        if (!g_strv_contains(always, *name))
            g_ptr_array_add(config->group_by, g_strdup(*name));
    }
    return names != NULL;
}

gboolean cb_serve_event(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    return add_regions(config->include, cb_spec_text(spec, "CALI_EVENT_INCLUDE_REGIONS", ""),
                       error) &&
           add_regions(config->exclude, cb_spec_text(spec, "CALI_EVENT_EXCLUDE_REGIONS", ""),
                       error) &&
           add_group_by(config, cb_spec_text(spec, "CALI_BPF_GROUP_BY", ""), error);
}

gboolean cb_serve_aggregate(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    return add_group_by(config, cb_spec_text(spec, "CALI_AGGREGATE_KEY", ""), error);
}

gboolean cb_serve_sampler(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    const double hz = cb_spec_number(spec, "CALI_SAMPLER_FREQUENCY", 50);
    if (hz < 1 || hz > CB_MOST_SAMPLE_HZ)
        return cb_fail_usage(error, "the sampling frequency must be from 1 to %d",
                             CB_MOST_SAMPLE_HZ);
    config->sample_hz = (guint32)hz;
    return TRUE;
}

/* As in Caliper, it makes no regions until a list says which. */
gboolean cb_serve_mpi(CbConfig *config, CbChannelSpec *spec, GError **error G_GNUC_UNUSED)
{
    if (cb_spec_text(spec, "CALI_MPI_WHITELIST", NULL) ||
        cb_spec_text(spec, "CALI_MPI_BLACKLIST", NULL))
        config->adapters |= CB_WITH(mpi);
    return TRUE;
}

gboolean cb_serve_ompt(CbConfig *config, UNUSED_SPEC)
{
    config->adapters |= CB_WITH(openmp);
    return TRUE;
}

gboolean cb_serve_cpu_times(CbConfig *config, UNUSED_SPEC)
{
    config->cpu_times = TRUE;
    return TRUE;
}

gboolean cb_serve_io(CbConfig *config, UNUSED_SPEC)
{
    config->io = TRUE;
    return TRUE;
}

gboolean cb_serve_memory(CbConfig *config, UNUSED_SPEC)
{
    config->memory = TRUE;
    return TRUE;
}

/* What it asks for is always measured. */
gboolean cb_serve_nothing(CbConfig *config G_GNUC_UNUSED, UNUSED_SPEC)
{
    return TRUE;
}
