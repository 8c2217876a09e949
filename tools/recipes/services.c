#include "tools/recipes/services.h"

#include <string.h>

const CbService cb_services[] = {
#define SERVICE(name, function, description) {name, description, TRUE},
#define UNSERVED(name, description) {name, description, FALSE},
#include "tools/recipes/services.def"
    {0}};

#define TYPE_TEXT "string"
#define TYPE_NAMES "names"
#define TYPE_FLAG "bool"
#define TYPE_NUMBER "double"

const CbSetting cb_settings[] = {
#define SETTING(service, key, type, usual, description)                                            \
    {service, key, TYPE_##type, usual, description},
#include "tools/recipes/services.def"
    {0}};

const CbService *cb_service_find(const char *name)
{
    for (const CbService *service = cb_services; service->name; service++)
        if (g_str_equal(service->name, name))
            return service;
    return NULL;
}

gboolean cb_service_is_served(const char *name)
{
    const CbService *service = cb_service_find(name);
    return service && service->is_served;
}

gboolean cb_setting_is_known(const char *key)
{
    for (const CbSetting *setting = cb_settings; setting->key; setting++)
        if (g_str_equal(setting->key, key))
            return TRUE;
    for (const CbService *service = cb_services; service->name; service++) {
        g_autofree char *prefix = g_strconcat("CALI_", service->name, "_", NULL);
        if (!service->is_served && g_ascii_strncasecmp(key, prefix, strlen(prefix)) == 0)
            return TRUE;
    }
    return FALSE;
}
