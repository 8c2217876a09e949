#include "tools/recipes/catalog.h"

#include "loader/base/error.h"
#include "tools/recipes/services.h"

#include <string.h>

#define MOST_INHERITED 1000 /* bounds the recursion */
#define MOST_ENTRIES 1000   /* of a spec's member, which is searched from its start */

struct CbCatalog {
    CbJsonPool *pool;
    GHashTable *recipes, *options; /* name -> CbJson; these come before the built-in ones */
};

CbCatalog *cb_catalog_new(void)
{
    CbCatalog *catalog = g_new(CbCatalog, 1);
    *catalog = (CbCatalog){cb_json_pool_new(), g_hash_table_new(g_str_hash, g_str_equal),
                           g_hash_table_new(g_str_hash, g_str_equal)};
    return catalog;
}

void cb_catalog_free(CbCatalog *catalog)
{
    cb_json_pool_free(catalog->pool);
    g_hash_table_unref(catalog->recipes);
    g_hash_table_unref(catalog->options);
    g_free(catalog);
}

/* ---- Adding ---- */

static gboolean fail_in(const CbJson *spec, const char *problem, GError **error)
{
    const int shown = 48;
    return cb_fail_usage(error, "%s in the spec %.*s%s", problem,
                         (int)MIN(spec->length, (size_t)shown), spec->typed,
                         spec->length > (size_t)shown ? "..." : "");
}

static gboolean check_members(const CbJson *spec, GError **error)
{
    static const char *const objects[] = {"config", "defaults", "settings", NULL};
    static const char *const lists[] = {"services", "inherit", "categories", "alias", NULL};
    if (!*cb_json_get(spec, "name", ""))
        return fail_in(spec, "'name' missing", error);
    CB_JSON_EACH_MEMBER(member, spec)
    {
        const int opening = g_strv_contains(objects, member->key) ? '{'
                            : g_strv_contains(lists, member->key) ? '['
                                                                  : 0;
        gboolean is_sound =
            !opening || member->opening == opening || (opening == '[' && member->text);
        size_t n_entries = 0;
        for (const CbJson *inner = member->first; inner; inner = inner->next, n_entries++)
            is_sound &= !opening || inner->text != NULL;
        if (n_entries > MOST_ENTRIES)
            return fail_in(spec, "a member has over " G_STRINGIFY(MOST_ENTRIES) " entries", error);
        if (!is_sound)
            return cb_fail_usage(error, "parse error in the spec %s: \"%s\" takes %s",
                                 cb_json_get(spec, "name", ""), member->key,
                                 opening == '{' ? "an object of texts" : "a list of names");
    }
    const CbJson *query = cb_json_member(spec, "query");
    CB_JSON_EACH_ITEM(level, query && query->opening != '{' ? query : NULL)
    {
        if (!cb_json_get(level, "level", NULL))
            return fail_in(spec, "a query's \"level\" is missing", error);
    }
    return TRUE;
}

static gboolean check_options(const CbJson *options, GError **error)
{
    CB_JSON_EACH_ITEM(option, options)
    {
        if (!check_members(option, error))
            return FALSE;
    }
    return TRUE;
}

static void insert(GHashTable *table, const CbJson *specs)
{
    CB_JSON_EACH_ITEM(spec, specs)
    {
        g_hash_table_insert(table, (char *)cb_json_get(spec, "name", NULL), (CbJson *)spec);
        CB_JSON_EACH_ITEM(alias, cb_json_member(spec, "alias"))
        {
            g_hash_table_insert(table, (char *)alias->text, (CbJson *)spec);
        }
    }
}

static gboolean add_options(CbCatalog *catalog, const CbJson *options, GError **error)
{
    if (!check_options(options, error))
        return FALSE;
    insert(catalog->options, options);
    return TRUE;
}

/* As in Caliper, a program's recipe may take the place of a built-in one, but of no other. */
static gboolean add_recipes(CbCatalog *catalog, const CbJson *recipes, GError **error)
{
    CB_JSON_EACH_ITEM(recipe, recipes)
    {
        if (!check_members(recipe, error) ||
            !check_options(cb_json_member(recipe, "options"), error))
            return FALSE;
        const char *name = cb_json_get(recipe, "name", NULL);
        if (g_hash_table_contains(catalog->recipes, name))
            return cb_fail_usage(error, "the recipe %s already exists", name);
        insert(catalog->recipes, recipe);
    }
    return TRUE;
}

const char *cb_catalog_add_recipe(CbCatalog *catalog, const char *json, GError **error)
{
    const CbJson *recipes = cb_json_parse(catalog->pool, json, error);
    return recipes && add_recipes(catalog, recipes, error) ? cb_json_get(recipes, "name", "")
                                                           : NULL;
}

gboolean cb_catalog_add_options(CbCatalog *catalog, const char *json, GError **error)
{
    const CbJson *options = cb_json_parse(catalog->pool, json, error);
    return options && add_options(catalog, options, error);
}

static gboolean add_file(CbCatalog *catalog, const CbJson *file, GError **error)
{
    const CbJson *options = cb_json_member(file, "options");
    const CbJson *recipes = cb_json_member(file, "configs");
    if (cb_json_member(file, "name") || !(options || recipes))
        return add_recipes(catalog, file, error);
    return add_options(catalog, options, error) && add_recipes(catalog, recipes, error);
}

gboolean cb_catalog_load(CbCatalog *catalog, const char *path, GError **error)
{
    const CbJson *file = cb_json_read(catalog->pool, path, "spec", error);
    if (!file)
        return FALSE;
    if (add_file(catalog, file, error))
        return TRUE;
    g_prefix_error(error, "%s: ", path);
    return FALSE;
}

static void copy_entry(gpointer name, gpointer spec, gpointer table)
{
    g_hash_table_insert(table, name, spec);
}

void cb_catalog_borrow(CbCatalog *catalog, const CbCatalog *other)
{
    g_hash_table_foreach(other->recipes, copy_entry, catalog->recipes);
    g_hash_table_foreach(other->options, copy_entry, catalog->options);
}

/* ---- The built-in specs ---- */

#define NAME_FIRST "{\"name\": \""

/* A program needs few of them, and may have to lock its memory. So each is parsed when it is first
 * wanted. */
typedef struct {
    const char *text; /* it begins with NAME_FIRST */
    size_t length;
    gboolean is_recipe;
    const CbJson *parsed;
} BuiltIn;

static void index_file(const char *at, GArray *specs)
{
    BuiltIn spec = {0};
    for (int depth = 0; *(at += strcspn(at, "{}\"")); at++) {
        if (*at == '"') {
            if (depth == 1)
                spec.is_recipe = at[1] == 'c'; /* "configs" or "options" */
            for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
                at += 2;
        } else if (*at == '{' && ++depth == 2) {
            g_assert(g_str_has_prefix(at, NAME_FIRST));
            spec.text = at;
        } else if (*at == '}' && depth-- == 2) {
            spec.length = (size_t)(at + 1 - spec.text);
            g_array_append_val(specs, spec);
        }
    }
}

/* The list ends with one that has no text. */
static BuiltIn *built_in(void)
{
    static GArray *specs;
    if (g_once_init_enter(&specs)) {
        GArray *all = g_array_new(TRUE, FALSE, sizeof(BuiltIn));
        for (const char *text = cb_built_in_specs; *text; text += strlen(text) + 1)
            index_file(text, all);
        g_once_init_leave(&specs, all);
    }
    return &g_array_index(specs, BuiltIn, 0);
}

static const CbJson *parse(BuiltIn *spec)
{
    static GMutex lock;
    static CbJsonPool *pool;
    g_mutex_lock(&lock);
    if (!spec->parsed) {
        g_autofree char *text = g_strndup(spec->text, spec->length);
        pool = pool ? pool : cb_json_pool_new();
        spec->parsed = cb_json_parse(pool, text, NULL);
        g_assert(spec->parsed);
    }
    g_mutex_unlock(&lock);
    return spec->parsed;
}

static const CbJson *built_in_named(gboolean is_recipe, const char *name)
{
    const size_t length = strlen(name);
    for (BuiltIn *spec = built_in(); spec->text; spec++) {
        const char *own = spec->text + strlen(NAME_FIRST);
        if (spec->is_recipe == is_recipe && *own == *name && strcspn(own, "\"") == length &&
            memcmp(own, name, length) == 0)
            return parse(spec);
    }
    return NULL;
}

/* The first recipe that has the name in its text, and passes the test. */
static const CbJson *built_in_recipe_with(GHRFunc test, const char *name)
{
    for (BuiltIn *spec = built_in(); spec->text; spec++)
        if (spec->is_recipe && memmem(spec->text, spec->length, name, strlen(name)) &&
            test(NULL, (CbJson *)parse(spec), (char *)name))
            return parse(spec);
    return NULL;
}

static GHashTable *all_built_in(gboolean recipes)
{
    GHashTable *table = g_hash_table_new(g_str_hash, g_str_equal);
    for (BuiltIn *spec = built_in(); spec->text; spec++)
        if (spec->is_recipe == recipes)
            insert(table, parse(spec));
    return table;
}

/* ---- Finding ---- */

static gboolean has_alias(gpointer key G_GNUC_UNUSED, gpointer recipe, gpointer name)
{
    return cb_json_has_word(cb_json_member(recipe, "alias"), name);
}

const CbJson *cb_catalog_recipe(const CbCatalog *catalog, const char *name)
{
    const CbJson *recipe = catalog ? g_hash_table_lookup(catalog->recipes, name) : NULL;
    if (!recipe)
        recipe = built_in_named(TRUE, name);
    return recipe ? recipe : built_in_recipe_with(has_alias, name);
}

static const CbJson *option_of(const CbJson *recipe, const char *name)
{
    CB_JSON_EACH_ITEM(option, cb_json_member(recipe, "options"))
    {
        if (g_str_equal(cb_json_get(option, "name", ""), name))
            return option;
    }
    return NULL;
}

static gboolean has_option(gpointer key G_GNUC_UNUSED, gpointer recipe, gpointer name)
{
    return option_of(recipe, name) != NULL;
}

const CbJson *cb_catalog_option(const CbCatalog *catalog, const CbJson *recipe, const char *name)
{
    const CbJson *option = option_of(recipe, name);
    if (option)
        return option;
    option = catalog ? g_hash_table_lookup(catalog->options, name) : NULL;
    if (!option)
        option = built_in_named(FALSE, name);
    if (recipe) {
        const char *category = cb_json_get(option, "category", "");
        return cb_json_has_word(cb_json_member(recipe, "categories"), category) ? option : NULL;
    }
    if (option)
        return option;
    recipe = catalog ? g_hash_table_find(catalog->recipes, has_option, (char *)name) : NULL;
    return option_of(recipe ? recipe : built_in_recipe_with(has_option, name), name);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *sorted_keys(GHashTable *table)
{
    GPtrArray *names = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_ptr_array_add(names, name);
    g_ptr_array_sort(names, compare_names);
    return names;
}

static gboolean is_hidden(gpointer name G_GNUC_UNUSED, gpointer spec, gpointer data G_GNUC_UNUSED)
{
    return cb_json_member(spec, "hidden") != NULL;
}

GPtrArray *cb_catalog_recipe_names(const CbCatalog *catalog)
{
    g_autoptr(GHashTable) all = all_built_in(TRUE);
    if (catalog)
        g_hash_table_foreach(catalog->recipes, copy_entry, all);
    g_hash_table_foreach_remove(all, is_hidden, NULL);
    return sorted_keys(all);
}

GPtrArray *cb_catalog_option_names(const CbCatalog *catalog, const CbJson *recipe)
{
    g_autoptr(GHashTable) all = all_built_in(FALSE);
    if (catalog)
        g_hash_table_foreach(catalog->options, copy_entry, all);
    insert(all, cb_json_member(recipe, "options"));
    g_hash_table_foreach_remove(all, is_hidden, NULL);
    GPtrArray *names = sorted_keys(all);
    for (guint i = names->len; i-- > 0;)
        if (!cb_catalog_option(catalog, recipe, names->pdata[i]))
            g_ptr_array_remove_index(names, i);
    return names;
}

gboolean cb_catalog_is_unserved(const CbCatalog *catalog, const CbJson *recipe,
                                const CbJson *option)
{
    g_autoptr(GPtrArray) family = cb_catalog_with_inherited(catalog, recipe, option);
    for (guint i = 0; i < family->len; i++) {
        if (cb_json_member(family->pdata[i], "unserved"))
            return TRUE;
        CB_JSON_EACH_ITEM(service, cb_json_member(family->pdata[i], "services"))
        {
            if (!cb_service_is_served(service->text))
                return TRUE;
        }
    }
    return FALSE;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_inherited(const CbCatalog *catalog, const CbJson *recipe, const CbJson *option,
                          GPtrArray *seen, GPtrArray *family)
{
    g_ptr_array_add(seen, (CbJson *)option);
    CB_JSON_EACH_ITEM(name, seen->len < MOST_INHERITED ? cb_json_member(option, "inherit") : NULL)
    {
        const CbJson *other = cb_catalog_option(catalog, recipe, name->text);
        if (!other || g_ptr_array_find(seen, other, NULL))
            continue;
        add_inherited(catalog, recipe, other, seen, family);
        g_ptr_array_add(family, (CbJson *)other);
    }
}

GPtrArray *cb_catalog_with_inherited(const CbCatalog *catalog, const CbJson *recipe,
                                     const CbJson *option)
{
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    GPtrArray *family = g_ptr_array_new();
    g_ptr_array_add(family, (CbJson *)option);
    add_inherited(catalog, recipe, option, seen, family);
    return family;
}

char *cb_catalog_document(const CbCatalog *catalog, const char *name)
{
    const CbJson *recipe = cb_catalog_recipe(catalog, name);
    if (!recipe)
        return g_strconcat(name, ": Not available", NULL);
    GString *text = g_string_new(name);
    g_string_append_printf(text, "\n %s", cb_json_get(recipe, "description", ""));
    g_autoptr(GPtrArray) names = cb_catalog_option_names(catalog, recipe);
    int width = 0;
    for (guint i = 0; i < names->len; i++)
        width = MAX(width, (int)strlen(names->pdata[i]));
    g_string_append(text, names->len ? "\n  Options:" : "");
    for (guint i = 0; i < names->len; i++) {
        const CbJson *option = cb_catalog_option(catalog, recipe, names->pdata[i]);
        g_string_append_printf(text, "\n   %-*s %s%s", width, (char *)names->pdata[i],
                               cb_json_get(option, "description", ""),
                               cb_catalog_is_unserved(catalog, recipe, option) ? " (left out)"
                                                                               : "");
    }
    return g_string_free(text, FALSE);
}
