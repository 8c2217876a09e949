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
    gboolean records; /* it asks for a recording, which the command writes in any case */
    gboolean cpu_times;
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

/* What a program is told by other means than a file. The lists are of KEY=VALUE. */
typedef struct {
    char **presets;   /* a file overrides these */
    char **overrides; /* and these a file */
    gboolean reads_usual_file;
    void (*ignore)(const char *key); /* gets the unknown ones, a file's too */
} CbSettings;

CbConfig *cb_config_from_settings(const CbSettings *settings, GError **error);

/* One that asks for nothing. */
CbConfig *cb_config_new(void);
void cb_config_free(CbConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbConfig, cb_config_free)
