#include "tools/collector/manager.h"

#include "tools/collector/adapters.h"
#include "tools/collector/created.h"
#include "tools/collector/every_thread.h"
#include "tools/collector/heap.h"
#include "tools/collector/io.h"
#include "tools/collector/job.h"
#include "tools/collector/lifecycle.h"
#include "tools/collector/settings.h"
#include "tools/recipes/recipes.h"
#include "tools/session/session.h"

struct recipes {
    CbRecipes *recipes;
    GHashTable *programs_own; /* the names of those whose channels the program makes */
};

/* The program's visitor may mark, and so gets its pairs after the call. */
static void put(GPtrArray *pairs, char kind, const char *key, const char *value)
{
    g_ptr_array_add(pairs, kind ? g_strdup_printf("%c%s", kind, key) : g_strdup(key));
    g_ptr_array_add(pairs, g_strdup(value));
}

static void put_all(GPtrArray *pairs, char kind, const GPtrArray *list)
{
    for (guint i = 0; i < list->len; i += 2)
        put(pairs, kind, list->pdata[i], list->pdata[i + 1]);
}

static void put_settings(GPtrArray *pairs, char kind, const CbChannelSpec *spec)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, spec->settings);
    for (gpointer key, value; g_hash_table_iter_next(&iterator, &key, &value);)
        put(pairs, kind, key, value);
}

/* All that ConfigManager::Options can be asked. */
static void describe(const CbOptions *options, GPtrArray *pairs)
{
    g_autoptr(CbChannelSpec) initial = cb_options_initial_spec(options);
    g_autoptr(CbChannelSpec) update = cb_spec_new("");
    cb_options_update_spec(options, update);
    put(pairs, CALI_BPF_OF_RECIPE, initial->name, "");
    put_settings(pairs, CALI_BPF_OF_INITIAL_CONFIG, initial);
    put_settings(pairs, CALI_BPF_OF_CONFIG, update);
    put_all(pairs, CALI_BPF_OF_METADATA, update->metadata);
    put_all(pairs, CALI_BPF_OF_VALUE, cb_options_values(options));
    const GPtrArray *enabled = cb_options_enabled(options);
    for (guint i = 0; i < enabled->len; i++) {
        const CbJson *option = enabled->pdata[i];
        put(pairs, CALI_BPF_OF_ENABLED, cb_json_get(option, "name", ""),
            cb_json_get(option, "type", ""));
        const CbJson *query = cb_json_member(option, "query");
        for (const CbJson *part = query ? query->first : NULL; part; part = part->next) {
            const char *level = part->key ? part->key : cb_json_get(part, "level", "");
            g_autofree char *text = cb_options_build_query(options, level, "");
            put(pairs, CALI_BPF_OF_QUERY, level, text);
        }
    }
}

/* The recipes of one list share their tables, unless the program wants a channel for each. */
static gboolean make_configs(const struct recipes *known, const GPtrArray *found, gboolean apart,
                             GPtrArray *configs, GError **error)
{
    for (guint i = 0; i < found->len; i++) {
        if (g_hash_table_contains(known->programs_own, cb_options_recipe_name(found->pdata[i])))
            continue;
        if (apart || !configs->len)
            g_ptr_array_add(configs, cb_config_new());
        if (!cb_recipes_add_one(found->pdata[i], configs->pdata[apart ? configs->len - 1 : 0],
                                configs, error))
            return FALSE;
    }
    return TRUE;
}

static void add(const struct recipes *known, const struct manager_call *call, GPtrArray *pairs,
                GError **error)
{
    const gboolean only_checks = call->op == RECIPES_CHECK;
    g_autoptr(CbRecipes) copy = only_checks ? cb_recipes_copy(known->recipes) : NULL;
    g_autoptr(GPtrArray) extras = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) found = cb_recipes_parse(copy ? copy : known->recipes, call->text,
                                                  call->allows_extras ? extras : NULL, error);
    g_autoptr(GPtrArray) configs = g_ptr_array_new_with_free_func((GDestroyNotify)cb_config_free);
    if (!found || !make_configs(known, found, call->keeps_apart, configs, error)) {
        cb_recipes_undo(copy ? copy : known->recipes);
        return;
    }
    for (guint i = 0; only_checks && call->visit && i < found->len; i++)
        describe(found->pdata[i], pairs);
    if (only_checks)
        return;
    put_all(pairs, 0, extras);
    for (guint i = 0; i < configs->len; i++) {
        CbConfig *config = configs->pdata[i];
        cb_settings_admit(config);
        if (config->outputs->len || config->validator || call->keeps_apart)
            cb_channel_new(g_steal_pointer(&configs->pdata[i]), FALSE, call->channels);
    }
}

static void add_spec(const struct recipes *known, const struct manager_call *call, GPtrArray *pairs,
                     GError **error)
{
    const char *name = cb_catalog_add_recipe(cb_recipes_catalog(known->recipes), call->text, error);
    if (!name)
        return;
    put(pairs, 0, name, "");
    if (call->keeps_apart)
        g_hash_table_add(known->programs_own, (char *)name);
}

static void list(const CbCatalog *catalog, const char *recipe, GPtrArray *pairs)
{
    g_autofree char *text = recipe ? cb_catalog_document(catalog, recipe) : NULL;
    g_autoptr(GPtrArray) names = recipe ? NULL : cb_catalog_recipe_names(catalog);
    if (recipe)
        put(pairs, 0, recipe, text);
    for (guint i = 0; names && i < names->len; i++)
        put(pairs, 0, names->pdata[i],
            cb_json_get(cb_catalog_recipe(catalog, names->pdata[i]), "description", ""));
}

static cali_id_t lend(CbChannel *channel, size_t index)
{
    for (; channel; channel = cb_channel_next(channel)) {
        const GPtrArray *specs = cb_channel_config(channel)->specs;
        if (index < specs->len)
            return cb_created_lend(channel, specs->pdata[index]);
        index -= specs->len;
    }
    return CALI_INV_ID;
}

static struct recipes *new_recipes(void)
{
    struct recipes *known = g_new(struct recipes, 1);
    *known = (struct recipes){cb_recipes_new(), g_hash_table_new(g_str_hash, g_str_equal)};
    return known;
}

static void free_recipes(struct recipes *known)
{
    cb_recipes_free(known->recipes);
    g_hash_table_unref(known->programs_own);
    g_free(known);
}

static char *act(struct manager_call *asked, GPtrArray *pairs)
{
    CB_IN_A_CALL;
    g_autoptr(GError) error = NULL;
    struct recipes *known = asked->recipes && *asked->recipes ? *asked->recipes : new_recipes();
    CbCatalog *catalog = cb_recipes_catalog(known->recipes);
    for (const struct setting *given = asked->defaults; given; given = given->next)
        cb_recipes_set_default(known->recipes, given->recipe, given->key, given->value);
    if (asked->op == RECIPES_ADD || asked->op == RECIPES_CHECK)
        add(known, asked, pairs, &error);
    else if (asked->op == RECIPES_ADD_CONFIG_SPEC)
        add_spec(known, asked, pairs, &error);
    else if (asked->op == RECIPES_ADD_OPTION_SPEC)
        cb_catalog_add_options(catalog, asked->text, &error);
    else if (asked->op == RECIPES_LOAD)
        cb_catalog_load(catalog, asked->text, &error);
    else if (asked->op == RECIPES_LIST)
        list(catalog, asked->text, pairs);
    else if (asked->op == RECIPES_LEND)
        asked->id = lend(*asked->channels, asked->id);
    if (!asked->recipes || asked->op == RECIPES_DELETE)
        g_clear_pointer(&known, free_recipes);
    if (asked->recipes)
        *asked->recipes = known;
    return error ? strdup(error->message) : NULL;
}

char *cb_manager_call(struct manager_call *call)
{
    cb_heap_own(1);
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    cb_heap_own(-1);
    char *error = act(call, pairs);
    if (call->op == RECIPES_ADD) {
        cb_adapters_load_wanted();
        cb_job_look();
    }
    for (guint i = 0; call->visit && i < pairs->len; i += 2)
        call->visit(pairs->pdata[i], pairs->pdata[i + 1], call->data);
    return error;
}

char *cb_manager_add(CbChannel **channels, const char *text, const struct setting *defaults,
                     cali_bpf_extra_fn extra, void *data)
{
    return cb_manager_call(&(struct manager_call){
        channels ? RECIPES_ADD : RECIPES_CHECK, .allows_extras = extra != NULL,
        .defaults = defaults, .channels = channels, .text = text, .visit = channels ? extra : NULL,
        .data = data});
}

const char *cb_manager_recipe_name(size_t index)
{
    CB_IN_A_CALL;
    g_autoptr(GPtrArray) names = cb_catalog_recipe_names(NULL);
    return index < names->len ? names->pdata[index] : NULL;
}

const char *cb_manager_recipe_text(const char *recipe, enum recipe_text which)
{
    CB_IN_A_CALL;
    const CbJson *found = cb_catalog_recipe(NULL, recipe);
    if (!found || which == RECIPE_DESCRIPTION)
        return cb_json_get(found, "description", NULL);
    g_autofree char *text = cb_catalog_document(NULL, recipe);
    return g_intern_string(text);
}

static void delete_channel(CbChannel *channel)
{
    cb_created_forget(channel);
    cb_channel_free(channel);
}

/* Few programs ask for an error after a start or a flush, so it is said too. */
static char *manage_channels(CbChannel *channel, enum manager_op op)
{
    CB_IN_A_CALL;
    char *first_error = NULL;
    for (CbChannel *next; channel; channel = next) {
        g_autoptr(GError) error = NULL;
        next = cb_channel_next(channel);
        if (op == MANAGER_START)
            cb_channel_start(channel, &error);
        else if (op == MANAGER_STOP)
            cb_channel_stop(channel);
        else if (op == MANAGER_FLUSH)
            cb_channel_flush(channel, TRUE, &error);
        else
            delete_channel(channel);
        if (error)
            cb_say("%s", error->message);
        if (error && !first_error)
            first_error = strdup(error->message);
    }
    return first_error;
}

char *cb_manager_manage(CbChannel *channels, enum manager_op op)
{
    cb_job_look();
    if (op == MANAGER_FLUSH)
        cb_host_import_adiak(ADIAK_AT_FLUSH);
    char *error = manage_channels(channels, op);
    cb_adapters_load_wanted();
    cb_io_redirect_if_wanted();
    cb_every_thread_hook();
    return error;
}
