#include "tools/recipes/listings.h"

#include "loader/base/error.h"
#include "tools/recipes/catalog.h"
#include "tools/recipes/services.h"

#define LEFT_OUT(service) ((service)->is_served ? "" : " (left out)")

static char *list_recipes(void)
{
    GString *text = g_string_new("Available config recipes:");
    g_autoptr(GPtrArray) names = cb_catalog_recipe_names(NULL);
    for (guint i = 0; i < names->len; i++)
        g_string_append_printf(
            text, "\n %-22s %s", (char *)names->pdata[i],
            cb_json_get(cb_catalog_recipe(NULL, names->pdata[i]), "description", ""));
    return g_string_free(text, FALSE);
}

static char *list_services(void)
{
    GString *text = g_string_new("Available services:");
    for (const CbService *service = cb_services; service->name; service++)
        g_string_append_printf(text, "\n %-16s %s%s", service->name, service->description,
                               LEFT_OUT(service));
    return g_string_free(text, FALSE);
}

static char *describe_service(const CbService *service)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s service:\n %s%s", service->name, service->description,
                    LEFT_OUT(service));
    for (const CbSetting *setting = cb_settings; setting->key; setting++)
        if (g_str_equal(setting->service, service->name))
            g_string_append_printf(text, "\n  %s%s%s\n   %s", setting->key,
                                   *setting->usual ? "=" : "", setting->usual,
                                   setting->description);
    return g_string_free(text, FALSE);
}

char *cb_listing_of(const char *topic, GError **error)
{
    if (g_str_equal(topic, "configs") || g_str_equal(topic, "recipes"))
        return list_recipes();
    if (g_str_equal(topic, "services"))
        return list_services();
    if (cb_catalog_recipe(NULL, topic))
        return cb_catalog_document(NULL, topic);
    if (cb_service_find(topic))
        return describe_service(cb_service_find(topic));
    cb_fail_usage(
        error,
        "there is no help on '%s'; there is on configs, on services, and on each that those list",
        topic);
    return NULL;
}
