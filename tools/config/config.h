/* Named configurations: what Caliper's recipes, or a key file of them, ask of a recording. */
#pragma once

#include <glib.h>

/* A report to print when the recording ends. */
typedef struct {
    char *output;   /* "stdout", "stderr" or a file's name */
    gboolean stats; /* with the shortest, mean and longest visit */
    /* A loop report has one or both of these. */
    gboolean loop_summary;
    gboolean loop_series;
    char **loops; /* the names of those to show; NULL: all */
} CbConfigReport;

/* Read its members freely; they are the configuration's. */
typedef struct {
    gboolean trace;
    char *output;       /* the recording's name; NULL: the default */
    GPtrArray *include; /* globs */
    GPtrArray *exclude;
    GPtrArray *group_by;
    GPtrArray *reports; /* CbConfigReport */
} CbConfig;

/*
 * `text` is a list of recipes, a key file, FILE:PROFILE, or a profile of ./caliper.config.
 * `environment` gives CALI_CONFIG_FILE and CALI_CONFIG_PROFILE, and may be NULL.
 */
CbConfig *cb_config_load(const char *text, char **environment, GError **error);
void cb_config_free(CbConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbConfig, cb_config_free)
