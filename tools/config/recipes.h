/* Caliper's recipes and their options, as far as cali-bpf has them. */
#pragma once

#include "tools/config/config.h"

#define CB_RECIPE_NAMES                                                                            \
    "runtime-report, runtime-profile, event-trace, loop-report, thread-trace and serial-trace"

gboolean cb_is_recipe(const char *name);

/* Adds a list such as "runtime-report(output=stdout),event-trace". */
gboolean cb_config_add_recipes(CbConfig *config, const char *text, GError **error);

/* Adds the globs for a list of regions such as "main,startswith(MPI_)". */
gboolean cb_config_add_regions(GPtrArray *globs, const char *text, GError **error);

/* Adds the attributes of a list, but for those that are in every row's key. */
gboolean cb_config_add_group_by(CbConfig *config, const char *text, GError **error);

gboolean cb_config_set_output(CbConfig *config, const char *name, GError **error);
CbConfigReport *cb_config_add_report(CbConfig *config);

/* NULL is true. `name` is for the message. */
gboolean cb_config_parse_flag(const char *name, const char *text, gboolean *flag, GError **error);
