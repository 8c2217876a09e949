/* Caliper's recipes and their options, as far as cali-bpf has them. */
#pragma once

#include "tools/session/adapters.h"

/* A report to print when the recording ends. */
typedef struct {
    char *output;   /* "stdout", "stderr" or a file's name */
    gboolean stats; /* with the shortest, mean and longest visit */
    gboolean across_ranks;
    gboolean io_rates;
    /* A loop report has one or both of these. */
    gboolean loop_summary;
    gboolean loop_series;
    char **loops;    /* the names of those to show; NULL: all */
    guint32 subject; /* a CbSubject */
} CbConfigReport;

/* Read its members freely; they are the configuration's. */
typedef struct {
    gboolean trace;
    gboolean records;      /* it asks for a recording, which the command writes in any case */
    gboolean across_ranks; /* the recording */
    gboolean cpu_times;
    gboolean process_scope; /* only a program can set it for itself */
    gboolean memory, io;    /* as of --counters */
    guint32 sample_hz;      /* 0: no samples */
    CbAdapters adapters;
    char *output;       /* the recording's name; NULL: the default */
    GPtrArray *include; /* globs */
    GPtrArray *exclude;
    GPtrArray *group_by;
    GPtrArray *reports; /* CbConfigReport */
} CbConfig;

/* One that asks for nothing. */
CbConfig *cb_config_new(void);
void cb_config_free(CbConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbConfig, cb_config_free)

/* Whether an MPI job has one of these for all its ranks. Not if the name is to tell them apart. */
gboolean cb_config_records_for_job(const CbConfig *config);
gboolean cb_config_report_is_for_job(const CbConfigReport *report);

#define CB_RECIPE_NAMES                                                                            \
    "runtime-report, runtime-profile, event-trace, loop-report, mpi-report, openmp-report, "       \
    "sample-report, "                                                                              \
    "thread-trace and "                                                                            \
    "serial-trace"

#define CB_MOST_SAMPLE_HZ 100000

gboolean cb_is_recipe(const char *name);

typedef struct {
    const char *recipe; /* NULL: any that takes the option */
    const char *option, *value;
} CbRecipeDefault;

/* Adds a list such as "runtime-report(output=stdout),event-trace". `defaults` are newest first.
 * `extras` gets the key and the value of each pair that is no recipe's option, and owns them.
 * Either may be NULL. */
gboolean cb_config_add_recipes(CbConfig *config, const char *text, const GArray *defaults,
                               GPtrArray *extras, GError **error);

/* NULL past the last one. */
const char *cb_recipe_name(size_t index);
/* NULL if there is no such recipe. The caller frees the text. */
char *cb_recipe_describe(const char *name, gboolean with_options);

/* Adds the globs for a list of regions such as "main,startswith(MPI_)". */
gboolean cb_config_add_regions(GPtrArray *globs, const char *text, GError **error);

/* Adds the attributes of a list, but for those that are in every row's key. */
gboolean cb_config_add_group_by(CbConfig *config, const char *text, GError **error);

gboolean cb_config_set_output(CbConfig *config, const char *name, GError **error);
CbConfigReport *cb_config_add_report(CbConfig *config);

/* NULL is true. `name` is for the message. */
gboolean cb_config_parse_flag(const char *name, const char *text, gboolean *flag, GError **error);
