/* Finds a configuration in a list of recipes, in CALI_ settings, or in a file of those such as
 * caliper.config. CALI_CONFIG gives a spec for each recipe, and CALI_SERVICES_ENABLE one named
 * "default", which has all the other settings. */
#pragma once

#include "tools/recipes/config.h"

#define CB_SCOPE "CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE"

/*
 * `text` is a list of recipes, a key file, FILE:PROFILE, or a profile of ./caliper.config.
 * `environment` gives CALI_CONFIG_FILE and CALI_CONFIG_PROFILE, and may be NULL.
 */
CbConfig *cb_config_load(const char *text, char **environment, GError **error);

/* What a program is told by other means than a file. The lists are of KEY=VALUE. */
typedef struct {
    char **presets;   /* a file overrides these */
    char **overrides; /* and these a file */
    gboolean reads_usual_file;
    /* Gets all of them, before anything is said or made of them. */
    void (*adopt)(const CbChannelSpec *all);
    void (*ignore)(const char *key); /* gets the unknown ones, a file's too */
    GPtrArray *more; /* gets a CbConfig for each trace of CALI_CONFIG after the first */
} CbSettings;

/* Adds the specs of CALI_CONFIG to one configuration, and that of the services to the other. */
gboolean cb_settings_apply(const CbSettings *settings, CbConfig *of_recipes, CbConfig *of_services,
                           GError **error);
