#include "tools/recipes/region_filter.h"

#include "loader/base/error.h"
#include "loader/model/declarations.h"
#include "tools/recipes/terms.h"

#define PHASE_LEVEL 4
#define HIGHEST_LEVEL 7

typedef struct {
    GHashTable *names;
    GPtrArray *prefixes;
    GPtrArray *expressions; /* GRegex */
} Patterns;

struct CbRegionFilter {
    Patterns include, exclude, branches;
    char **attributes; /* empty: all */
    char **mpi_only, **mpi_except;
    guint64 level;
};

static gboolean add_expression(Patterns *patterns, const char *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GRegex) alone = g_regex_new(text, G_REGEX_RAW, 0, &cause);
    g_autofree char *whole = g_strconcat("\\A(?:", text, ")\\z", NULL);
    GRegex *expression = alone ? g_regex_new(whole, G_REGEX_RAW, 0, &cause) : NULL;
    if (!expression)
        return cb_fail_usage(error, "regions cannot be chosen with regex(%s): %s", text,
                             cause->message);
    g_ptr_array_add(patterns->expressions, expression);
    return TRUE;
}

static gboolean add_pattern(Patterns *patterns, const char *form, const CbConfigTerm *term,
                            GError **error)
{
    if (term->inside)
        return cb_fail_usage(error,
                             "regions cannot be chosen with '%s'; use their names, match(NAME), "
                             "startswith(TEXT) or regex(EXPRESSION), with double quotes around "
                             "parentheses",
                             term->name);
    g_autofree char *text = g_strconcat(term->name, term->value ? "=" : NULL, term->value, NULL);
    if (g_str_equal(form, "regex"))
        return add_expression(patterns, text, error);
    if (g_str_equal(form, "startswith"))
        g_ptr_array_add(patterns->prefixes, g_steal_pointer(&text));
    else
        g_hash_table_add(patterns->names, g_steal_pointer(&text));
    return TRUE;
}

static gboolean add_term(Patterns *patterns, const CbConfigTerm *term, GError **error)
{
    static const char *const forms[] = {"match", "startswith", "regex", NULL};
    if (!term->inside || !g_strv_contains(forms, term->name))
        return add_pattern(patterns, "match", term, error);
    g_autoptr(GPtrArray) arguments = cb_terms_parse(term->inside, error);
    for (guint i = 0; arguments && i < arguments->len; i++)
        if (!add_pattern(patterns, term->name, arguments->pdata[i], error))
            return FALSE;
    return arguments != NULL;
}

static gboolean read_patterns(Patterns *patterns, const CbChannelSpec *spec, const char *key,
                              GError **error)
{
    *patterns = (Patterns){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                           g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)g_regex_unref)};
    g_autoptr(GPtrArray) terms = cb_terms_parse(cb_spec_text(spec, key, ""), error);
    for (guint i = 0; terms && i < terms->len; i++)
        if (!add_term(patterns, terms->pdata[i], error))
            return FALSE;
    return terms != NULL;
}

static void clear_patterns(Patterns *patterns)
{
    g_clear_pointer(&patterns->names, g_hash_table_unref);
    g_clear_pointer(&patterns->prefixes, g_ptr_array_unref);
    g_clear_pointer(&patterns->expressions, g_ptr_array_unref);
}

static gboolean is_empty(const Patterns *patterns)
{
    return !g_hash_table_size(patterns->names) && !patterns->prefixes->len &&
           !patterns->expressions->len;
}

static gboolean matches(const Patterns *patterns, const char *text)
{
    gboolean found = g_hash_table_contains(patterns->names, text);
    for (guint i = 0; !found && i < patterns->prefixes->len; i++)
        found = g_str_has_prefix(text, patterns->prefixes->pdata[i]);
    for (guint i = 0; !found && i < patterns->expressions->len; i++)
        found = g_regex_match(patterns->expressions->pdata[i], text, 0, NULL);
    return found;
}

static gboolean read_level(const char *text, guint64 *level, GError **error)
{
    *level = PHASE_LEVEL;
    return g_str_equal(text, "phase") ||
           g_ascii_string_to_unsigned(text, 10, 0, HIGHEST_LEVEL, level, NULL) ||
           cb_fail_usage(error, "a region level is 0 to %d or phase, not '%s'", HIGHEST_LEVEL,
                         text);
}

CbRegionFilter *cb_region_filter_new(const CbChannelSpec *spec, GError **error)
{
    g_autoptr(CbRegionFilter) filter = g_new0(CbRegionFilter, 1);
    filter->attributes = cb_terms_split(cb_spec_text(spec, "CALI_EVENT_TRIGGER", ""), ",:");
    filter->mpi_only = cb_terms_split(cb_spec_text(spec, "CALI_MPI_WHITELIST", ""), ",:");
    filter->mpi_except = cb_terms_split(cb_spec_text(spec, "CALI_MPI_BLACKLIST", ""), ",:");
    return read_patterns(&filter->include, spec, "CALI_EVENT_INCLUDE_REGIONS", error) &&
                   read_patterns(&filter->exclude, spec, "CALI_EVENT_EXCLUDE_REGIONS", error) &&
                   read_patterns(&filter->branches, spec, "CALI_EVENT_INCLUDE_BRANCHES", error) &&
                   read_level(cb_spec_text(spec, "CALI_EVENT_REGION_LEVEL", "0"), &filter->level,
                              error)
               ? g_steal_pointer(&filter)
               : NULL;
}

void cb_region_filter_free(CbRegionFilter *filter)
{
    if (!filter)
        return;
    clear_patterns(&filter->include);
    clear_patterns(&filter->exclude);
    clear_patterns(&filter->branches);
    g_strfreev(filter->attributes);
    g_strfreev(filter->mpi_only);
    g_strfreev(filter->mpi_except);
    g_free(filter);
}

void cb_region_filter_refuse_all(CbRegionFilter *filter)
{
    filter->level = HIGHEST_LEVEL + 1;
}

static gboolean lists(char *const *names, const char *name)
{
    return g_strv_contains((const char *const *)names, name);
}

gboolean cb_region_filter_triggers(const CbRegionFilter *filter, const char *attribute,
                                   uint32_t properties, const char *text)
{
    if (properties & CB_PROPERTY_SKIP_EVENTS || CB_PROPERTY_LEVEL(properties) < filter->level ||
        (*filter->attributes && !lists(filter->attributes, attribute)))
        return FALSE;
    return !text || (!matches(&filter->exclude, text) &&
                     (is_empty(&filter->include) || matches(&filter->include, text)));
}

gboolean cb_region_filter_has_branches(const CbRegionFilter *filter)
{
    return !is_empty(&filter->branches);
}

gboolean cb_region_filter_opens_branch(const CbRegionFilter *filter, const char *text)
{
    return text && matches(&filter->branches, text);
}

gboolean cb_region_filter_shows_mpi(const CbRegionFilter *filter, const char *function)
{
    return !lists(filter->mpi_except, function) &&
           (!*filter->mpi_only || g_str_equal(*filter->mpi_only, "all") ||
            lists(filter->mpi_only, function));
}
