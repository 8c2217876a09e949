#include "tools/session/config.h"

#include "loader/base/error.h"
#include "tools/session/key_file.h"
#include "tools/session/recipes.h"

#include <string.h>

static void free_report(gpointer data)
{
    CbConfigReport *report = data;
    g_free(report->output);
    g_strfreev(report->loops);
    g_free(report);
}

void cb_config_free(CbConfig *config)
{
    if (!config)
        return;
    g_free(config->output);
    g_ptr_array_unref(config->include);
    g_ptr_array_unref(config->exclude);
    g_ptr_array_unref(config->group_by);
    g_ptr_array_unref(config->reports);
    g_free(config);
}

static gboolean exists(const char *path)
{
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static gboolean add(CbConfig *config, const char *text, char **environment, GError **error)
{
    g_autofree char *first = g_strstrip(g_strndup(text, strcspn(text, ",(=")));
    if (cb_is_recipe(first))
        return cb_config_add_recipes(config, text, error);
    if (exists(text))
        return cb_config_add_file(config, text,
                                  g_environ_getenv(environment, "CALI_CONFIG_PROFILE"), error);

    const char *colon = strrchr(text, ':');
    g_autofree char *path = colon ? g_strndup(text, (size_t)(colon - text)) : NULL;
    if (colon && exists(path))
        return cb_config_add_file(config, path, colon + 1, error);
    if (!*first || strpbrk(text, ",(="))
        return cb_config_add_recipes(config, text, error);

    const char *usual = g_environ_getenv(environment, "CALI_CONFIG_FILE");
    if (!strpbrk(text, "/:") && (usual || exists("caliper.config")))
        return cb_config_add_file(config, usual ? usual : "caliper.config", text, error);
    return cb_fail_usage(error, "there is no recipe or file '%s'; the recipes are " CB_RECIPE_NAMES,
                         path ? path : text);
}

CbConfig *cb_config_new(void)
{
    CbConfig *config = g_new0(CbConfig, 1);
    config->include = g_ptr_array_new_with_free_func(g_free);
    config->exclude = g_ptr_array_new_with_free_func(g_free);
    config->group_by = g_ptr_array_new_with_free_func(g_free);
    config->reports = g_ptr_array_new_with_free_func(free_report);
    return config;
}

CbConfig *cb_config_load(const char *text, char **environment, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    return add(config, text, environment, error) ? g_steal_pointer(&config) : NULL;
}

CbConfig *cb_config_from_settings(const CbSettings *settings, GError **error)
{
    g_autoptr(CbConfig) config = cb_config_new();
    const char *path = g_environ_getenv(settings->overrides, "CALI_CONFIG_FILE");
    if (!path)
        path = g_environ_getenv(settings->presets, "CALI_CONFIG_FILE");
    if (!path && settings->reads_usual_file && exists("caliper.config"))
        path = "caliper.config";
    return cb_config_add_settings(config, path, settings, error) ? g_steal_pointer(&config) : NULL;
}
