#include "tools/recipes/recipes.h"

#include "loader/base/error.h"
#include "loader/base/text.h"
#include "tools/recipes/terms.h"

typedef struct {
    const char *recipe; /* NULL: any */
    const char *option;
    const char *value; /* NULL if the name stood alone */
} Default;

struct CbRecipes {
    CbCatalog *catalog;
    GArray *defaults;
    GStringChunk *texts;
    guint n_earlier; /* of the defaults, before the last list */
};

CbRecipes *cb_recipes_new(void)
{
    CbRecipes *recipes = g_new(CbRecipes, 1);
    *recipes = (CbRecipes){cb_catalog_new(), g_array_new(FALSE, FALSE, sizeof(Default)),
                           g_string_chunk_new(256), 0};
    return recipes;
}

CbRecipes *cb_recipes_copy(const CbRecipes *recipes)
{
    CbRecipes *copy = cb_recipes_new();
    cb_catalog_borrow(copy->catalog, recipes->catalog);
    g_array_append_vals(copy->defaults, recipes->defaults->data, recipes->defaults->len);
    return copy;
}

void cb_recipes_free(CbRecipes *recipes)
{
    cb_catalog_free(recipes->catalog);
    g_array_unref(recipes->defaults);
    g_string_chunk_free(recipes->texts);
    g_free(recipes);
}

CbCatalog *cb_recipes_catalog(const CbRecipes *recipes)
{
    return recipes->catalog;
}

static const char *keep(CbRecipes *recipes, const char *text)
{
    return text ? g_string_chunk_insert(recipes->texts, text) : NULL;
}

void cb_recipes_set_default(CbRecipes *recipes, const char *recipe, const char *option,
                            const char *value)
{
    const Default given = {keep(recipes, recipe), keep(recipes, option), keep(recipes, value)};
    g_array_append_val(recipes->defaults, given);
}

/* Those for that recipe, or with NULL those for any. */
static gboolean add_defaults(const CbRecipes *recipes, const CbJson *recipe, CbOptions *options,
                             GError **error)
{
    for (guint i = 0; i < recipes->defaults->len; i++) {
        const Default *given = &g_array_index(recipes->defaults, Default, i);
        const gboolean applies =
            given->recipe ? recipe && cb_catalog_recipe(recipes->catalog, given->recipe) == recipe
                          : !recipe;
        if (applies && !cb_options_add(options, given->option, given->value, error))
            return FALSE;
    }
    return TRUE;
}

char *cb_recipes_suggest(const CbCatalog *catalog, const char *name)
{
    CbSuggestion suggestion = {.typed = name};
    g_autoptr(GPtrArray) recipes = cb_catalog_recipe_names(catalog);
    g_autoptr(GPtrArray) options = cb_catalog_option_names(catalog, NULL);
    for (guint i = 0; i < recipes->len; i++)
        cb_suggestion_offer(&suggestion, recipes->pdata[i]);
    for (guint i = 0; i < options->len; i++)
        cb_suggestion_offer(&suggestion, options->pdata[i]);
    return cb_suggestion_text(&suggestion, "`cali-bpf query --help=configs` lists the recipes");
}

static gboolean load(CbRecipes *recipes, const CbConfigTerm *term, GError **error)
{
    g_auto(GStrv) paths = cb_terms_split(term->inside ? term->inside : "", ",");
    for (char **path = paths; *path; path++)
        if (!cb_catalog_load(recipes->catalog, *path, error))
            return FALSE;
    return *paths || cb_fail_usage(error, "load needs the name of a file, as in load(FILE)");
}

static gboolean add_recipe(CbRecipes *recipes, const CbJson *recipe, const CbConfigTerm *term,
                           GPtrArray *found, GError **error)
{
    if (term->value)
        return cb_fail_usage(error, "the options of %s go in parentheses", term->name);
    CbOptions *options = cb_options_new(recipes->catalog, recipe);
    g_ptr_array_add(found, options);
    return cb_options_add_list(options, term->inside ? term->inside : "", error) &&
           add_defaults(recipes, recipe, options, error);
}

static gboolean add_parameter(CbRecipes *recipes, const CbConfigTerm *term, GPtrArray *extras,
                              GError **error)
{
    const char *value = NULL;
    if (!cb_term_value(term, &value, error))
        return FALSE;
    if (g_str_equal(term->name, "metadata") ||
        cb_catalog_option(recipes->catalog, NULL, term->name)) {
        cb_recipes_set_default(recipes, NULL, term->name, value);
        return TRUE;
    }
    if (!extras) {
        g_autofree char *advice = cb_recipes_suggest(recipes->catalog, term->name);
        return cb_fail_usage(error, "Unknown config or parameter: %s; %s", term->name, advice);
    }
    g_ptr_array_add(extras, g_strdup(term->name));
    g_ptr_array_add(extras, g_strdup(value ? value : ""));
    return TRUE;
}

GPtrArray *cb_recipes_parse(CbRecipes *recipes, const char *text, GPtrArray *extras, GError **error)
{
    recipes->n_earlier = recipes->defaults->len;
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, error);
    if (!terms)
        return NULL;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)cb_options_free);
    for (guint i = 0; i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        const CbJson *recipe = cb_catalog_recipe(recipes->catalog, term->name);
        if (!(g_str_equal(term->name, "load") ? load(recipes, term, error)
              : recipe                        ? add_recipe(recipes, recipe, term, found, error)
                                              : add_parameter(recipes, term, extras, error)))
            return NULL;
    }
    for (guint i = 0; i < found->len; i++)
        if (!add_defaults(recipes, NULL, found->pdata[i], error) ||
            !cb_options_complete(found->pdata[i], error))
            return NULL;
    return g_steal_pointer(&found);
}

void cb_recipes_undo(CbRecipes *recipes)
{
    g_array_set_size(recipes->defaults, recipes->n_earlier);
}

gboolean cb_recipes_add_one(const CbOptions *options, CbConfig *config, GPtrArray *more,
                            GError **error)
{
    CbChannelSpec *spec = cb_options_make_spec(options, error);
    if (spec && more && config->trace_spec && cb_spec_has_service(spec, "trace"))
        g_ptr_array_add(more, config = cb_config_new());
    if (spec && cb_config_add_spec(config, spec, error))
        return TRUE;
    g_prefix_error(error, "%s: ", cb_options_recipe_name(options));
    return FALSE;
}

gboolean cb_recipes_add_each(CbRecipes *recipes, const char *text, CbConfig *config,
                             GPtrArray *more, GError **error)
{
    g_autoptr(GPtrArray) found = cb_recipes_parse(recipes, text, NULL, error);
    for (guint i = 0; found && i < found->len; i++)
        if (!cb_recipes_add_one(found->pdata[i], config, more, error))
            return FALSE;
    return found != NULL;
}

gboolean cb_recipes_add(CbRecipes *recipes, const char *text, CbConfig *config, GError **error)
{
    return cb_recipes_add_each(recipes, text, config, NULL, error);
}
