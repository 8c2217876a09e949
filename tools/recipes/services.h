/* The rows of services.def. */
#pragma once

#include <glib.h>

typedef struct {
    const char *name, *description;
    gboolean is_served;
} CbService;

typedef struct {
    const char *service, *key, *type, *usual, *description;
} CbSetting;

/* Each ends with a row of NULLs. */
extern const CbService cb_services[];
extern const CbSetting cb_settings[];

/* NULL if Caliper has none of that name either. */
const CbService *cb_service_find(const char *name);
gboolean cb_service_is_served(const char *name);

/* Whether it is in the table, or belongs to a service that is not served. */
gboolean cb_setting_is_known(const char *key);
