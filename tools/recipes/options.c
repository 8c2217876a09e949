#include "tools/recipes/options.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/recipes/metadata.h"
#include "tools/recipes/terms.h"

#include <string.h>

#define METADATA "metadata"

struct CbOptions {
    const CbCatalog *catalog;
    const CbJson *recipe;
    GPtrArray *values;             /* name, value, ... */
    GPtrArray *enabled, *unserved; /* CbJson */
};

CbOptions *cb_options_new(const CbCatalog *catalog, const CbJson *recipe)
{
    CbOptions *options = g_new(CbOptions, 1);
    *options = (CbOptions){catalog, recipe, g_ptr_array_new_with_free_func(g_free),
                           g_ptr_array_new(), g_ptr_array_new()};
    return options;
}

void cb_options_free(CbOptions *options)
{
    g_ptr_array_unref(options->values);
    g_ptr_array_unref(options->enabled);
    g_ptr_array_unref(options->unserved);
    g_free(options);
}

static const char *name_of(const CbJson *spec)
{
    return cb_json_get(spec, "name", "");
}

static gboolean is_flag(const CbJson *option)
{
    return g_str_equal(cb_json_get(option, "type", ""), "bool");
}

const char *cb_options_recipe_name(const CbOptions *options)
{
    return name_of(options->recipe);
}

/* ---- Values ---- */

static void enable(CbOptions *options, const CbJson *option)
{
    if (cb_catalog_is_unserved(options->catalog, options->recipe, option)) {
        g_ptr_array_add(options->unserved, (CbJson *)option);
        return;
    }
    g_autoptr(GPtrArray) family =
        cb_catalog_with_inherited(options->catalog, options->recipe, option);
    for (guint i = 0; i < family->len; i++)
        if (!g_ptr_array_find(options->enabled, family->pdata[i], NULL))
            g_ptr_array_add(options->enabled, family->pdata[i]);
}

gboolean cb_options_add(CbOptions *options, const char *name, const char *value, GError **error)
{
    if (cb_options_is_set(options, name) && !g_str_equal(name, METADATA))
        return TRUE;
    const CbJson *option = cb_catalog_option(options->catalog, options->recipe, name);
    const char *type = cb_json_get(option, "type", "");
    if (!value && *type && !is_flag(option))
        return cb_fail_usage(error, "%s needs a value, as in %s=...", name, name);
    value = value ? value : "true";
    const gboolean is_for_a_query =
        cb_json_member(option, "query") && !cb_json_member(option, "config");
    if (!cb_text_check_type(name, type, value, error) ||
        (option && !is_for_a_query && !cb_terms_check_quotes(value, error)))
        return FALSE;
    g_ptr_array_add(options->values, g_strdup(name));
    g_ptr_array_add(options->values, g_strdup(value));
    gboolean is_on = FALSE;
    if (option && (!is_flag(option) || (cb_text_to_flag(value, &is_on) && is_on)))
        enable(options, option);
    return TRUE;
}

static gboolean refuse_option(const CbOptions *options, const char *name, GError **error)
{
    CbSuggestion suggestion = {.typed = name};
    g_autoptr(GPtrArray) names = cb_catalog_option_names(options->catalog, options->recipe);
    for (guint i = 0; i < names->len; i++)
        cb_suggestion_offer(&suggestion, names->pdata[i]);
    const gboolean is_built_in =
        cb_catalog_recipe(NULL, name_of(options->recipe)) == options->recipe;
    g_autofree char *listing =
        g_strdup_printf("`cali-bpf query --help=%s` lists those it has", name_of(options->recipe));
    g_autofree char *advice = cb_suggestion_text(
        &suggestion,
        is_built_in ? listing : "its spec has no such option, nor a category with one");
    return cb_fail_usage(error, "Unknown option: %s (of %s); %s", name, name_of(options->recipe),
                         advice);
}

gboolean cb_options_add_list(CbOptions *options, const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    for (guint i = 0; terms && i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        const char *value = NULL;
        if (!g_str_equal(term->name, METADATA) &&
            !cb_catalog_option(options->catalog, options->recipe, term->name))
            return refuse_option(options, term->name, error);
        if (!cb_term_value(term, &value, error) ||
            !cb_options_add(options, term->name, value, error))
            return FALSE;
    }
    return terms != NULL;
}

static int compare_keys(gconstpointer a, gconstpointer b)
{
    return strcmp((*(const CbJson *const *)a)->key, (*(const CbJson *const *)b)->key);
}

/* By name, which gives their columns Caliper's order. */
gboolean cb_options_complete(CbOptions *options, GError **error)
{
    g_autoptr(GPtrArray) defaults = g_ptr_array_new();
    CB_JSON_EACH_MEMBER(member, cb_json_member(options->recipe, "defaults"))
    {
        g_ptr_array_add(defaults, (CbJson *)member);
    }
    g_ptr_array_sort(defaults, compare_keys);
    for (guint i = 0; i < defaults->len; i++) {
        const CbJson *member = defaults->pdata[i];
        if (!cb_options_add(options, member->key, member->text, error))
            return FALSE;
    }
    return TRUE;
}

CbOptions *cb_options_expand(const CbOptions *options, const char *recipe, const char *list,
                             GError **error)
{
    g_autoptr(CbOptions) other =
        cb_options_new(options->catalog, cb_catalog_recipe(options->catalog, recipe));
    return cb_options_add_list(other, list, error) && cb_options_complete(other, error)
               ? g_steal_pointer(&other)
               : NULL;
}

const char *cb_options_get(const CbOptions *options, const char *name, const char *otherwise)
{
    for (guint i = 0; i < options->values->len; i += 2)
        if (g_str_equal(options->values->pdata[i], name))
            return options->values->pdata[i + 1];
    return otherwise;
}

gboolean cb_options_is_set(const CbOptions *options, const char *name)
{
    return cb_options_get(options, name, NULL) != NULL;
}

gboolean cb_options_is_enabled(const CbOptions *options, const char *name)
{
    const CbJson *option = cb_catalog_option(options->catalog, options->recipe, name);
    return option && g_ptr_array_find(options->enabled, option, NULL);
}

const GPtrArray *cb_options_values(const CbOptions *options)
{
    return options->values;
}

const GPtrArray *cb_options_enabled(const CbOptions *options)
{
    return options->enabled;
}

char *cb_options_enabled_flags(const CbOptions *options)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < options->enabled->len; i++)
        if (is_flag(options->enabled->pdata[i]))
            g_string_append_printf(list, "%s%s", list->len ? "," : "",
                                   name_of(options->enabled->pdata[i]));
    return g_string_free(list, FALSE);
}

/* ---- Queries ---- */

/* With the value in place of each {}. */
static void append_filled(GString *out, const char *text, const char *value)
{
    for (const char *gap; (gap = strstr(text, "{}")); text = gap + 2) {
        g_string_append_len(out, text, gap - text);
        g_string_append(out, value);
    }
    g_string_append(out, text);
}

/* Names get quotes, so that CalQL takes each as one word, whatever it holds. */
static char *value_in_query(const CbOptions *options, const CbJson *option)
{
    const char *value = cb_options_get(options, name_of(option), "");
    if (!g_str_equal(cb_json_get(option, "type", ""), "names"))
        return g_strdup(value);
    g_auto(GStrv) names = cb_terms_split(value, ",");
    GString *list = g_string_new(NULL);
    for (char **name = names; *name; name++)
        cb_term_append_quoted(g_string_append(list, name == names ? "" : ","), *name);
    return g_string_free(list, FALSE);
}

/* The older form of a query, which has a list for each clause. */
static char *join_clauses(const CbJson *level)
{
    static const char *const clauses[] = {"group by",  "let",      "where",
                                          "aggregate", "order by", "select"};
    GString *query = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(clauses); i++) {
        const char *before = clauses[i];
        CB_JSON_EACH_ITEM(item, cb_json_member(level, clauses[i]))
        {
            g_string_append_printf(query, " %s %s", before,
                                   item->text ? item->text : cb_json_get(item, "expr", ""));
            if (cb_json_get(item, "as", NULL))
                g_string_append_printf(query, " as \"%s\"", cb_json_get(item, "as", NULL));
            if (cb_json_get(item, "unit", NULL))
                g_string_append_printf(query, " unit \"%s\"", cb_json_get(item, "unit", NULL));
            before = ",";
        }
    }
    return g_string_free(query, FALSE);
}

/* NULL if it has none for the level. */
static char *query_of(const CbJson *option, const char *level)
{
    const CbJson *query = cb_json_member(option, "query");
    CB_JSON_EACH_ITEM(item, query && query->opening == '[' ? query : NULL)
    {
        if (g_str_equal(cb_json_get(item, "level", ""), level))
            return join_clauses(item);
    }
    return g_strdup(cb_json_get(query, level, NULL));
}

static void append_queries(GString *out, const CbOptions *options, const char *level,
                           const char *first, const char *between)
{
    for (guint i = 0; i < options->enabled->len; i++) {
        g_autofree char *query = query_of(options->enabled->pdata[i], level);
        if (!query)
            continue;
        g_autofree char *value = value_in_query(options, options->enabled->pdata[i]);
        append_filled(g_string_append(out, first), query, value);
        first = between;
    }
}

char *cb_options_build_query(const CbOptions *options, const char *level, const char *start)
{
    GString *query = g_string_new(start);
    append_queries(query, options, level, " ", " ");
    return g_string_free(query, FALSE);
}

/* ---- The spec ---- */

/* Replaces {OPTION}, {OPTION:default} and {query.LEVEL}. The level "tree" is of that format's
 * arguments, and so has commas. */
static char *fill_template(const CbOptions *options, const char *text)
{
    GString *out = g_string_new(NULL);
    for (const char *open, *close; (open = strchr(text, '{')) && (close = strchr(open, '}'));
         text = close + 1) {
        g_string_append_len(out, text, open - text);
        g_autofree char *name = g_strndup(open + 1, (size_t)(close - open - 1));
        char *colon = strchr(name, ':');
        if (colon)
            *colon = '\0';
        if (g_str_has_prefix(name, "query."))
            append_queries(out, options, name + strlen("query."), "",
                           g_str_equal(name, "query.tree") ? "," : " ");
        else
            g_string_append(out, cb_options_get(options, name, colon ? colon + 1 : ""));
    }
    return g_string_free(g_string_append(out, text), FALSE);
}

static void add_services(CbChannelSpec *spec, const CbJson *owner)
{
    CB_JSON_EACH_ITEM(item, cb_json_member(owner, "services"))
    {
        cb_spec_add_service(spec, item->text);
    }
}

CbChannelSpec *cb_options_initial_spec(const CbOptions *options)
{
    CbChannelSpec *spec = cb_spec_new(name_of(options->recipe));
    CB_JSON_EACH_MEMBER(member, cb_json_member(options->recipe, "config"))
    {
        cb_spec_set(spec, member->key, member->text);
    }
    add_services(spec, options->recipe);
    return spec;
}

void cb_options_update_spec(const CbOptions *options, CbChannelSpec *spec)
{
    for (guint i = 0; i < options->enabled->len; i++) {
        const CbJson *option = options->enabled->pdata[i];
        add_services(spec, option);
        CB_JSON_EACH_MEMBER(member, cb_json_member(option, "config"))
        {
            g_autoptr(GString) value = g_string_new(NULL);
            append_filled(value, member->text, cb_options_get(options, name_of(option), ""));
            cb_spec_set(spec, member->key, value->str);
        }
    }
    for (guint i = 0; i < options->unserved->len; i++)
        cb_spec_note_unserved(spec, name_of(options->unserved->pdata[i]));
    for (guint i = 0; i < options->values->len; i += 2) {
        const char *name = options->values->pdata[i], *value = options->values->pdata[i + 1];
        g_autofree char *key = g_strconcat("opts:", name, NULL);
        if (g_str_equal(name, METADATA))
            cb_metadata_add(spec, value);
        else
            cb_spec_add_metadata(spec, key, value);
    }
}

static gboolean run_hook(const CbOptions *options, const char *wanted, CbChannelSpec *spec,
                         GError **error)
{
#define HOOK(name)                                                                                 \
    if (g_strcmp0(wanted, #name) == 0)                                                             \
        return cb_hook_##name(options, spec, error);
#include "tools/recipes/hooks.def"
#undef HOOK
    return cb_fail_usage(error, "%s names a hook that there is not", spec->name);
}

CbChannelSpec *cb_options_make_spec(const CbOptions *options, GError **error)
{
    g_autoptr(CbChannelSpec) spec = cb_options_initial_spec(options);
    const char *output = cb_options_get(options, "output", NULL);
    if (output && !cb_json_member(options->recipe, "settings")) {
        cb_spec_set(spec, "CALI_RECORDER_FILENAME", output);
        cb_spec_set(spec, "CALI_REPORT_FILENAME", output);
        cb_spec_set(spec, "CALI_MPIREPORT_FILENAME", output);
    }
    CB_JSON_EACH_MEMBER(member, cb_json_member(options->recipe, "settings"))
    {
        g_autofree char *value = fill_template(options, member->text);
        cb_spec_set(spec, member->key, value);
    }
    CB_JSON_EACH_ITEM(hook, cb_json_member(options->recipe, "hook"))
    {
        if (!run_hook(options, hook->text, spec, error))
            return NULL;
    }
    cb_options_update_spec(options, spec);
    return g_steal_pointer(&spec);
}
