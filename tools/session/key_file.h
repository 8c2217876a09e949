/* Files of named profiles, in the form of Caliper's caliper.config. */
#pragma once

#include "tools/session/config.h"

/* Adds the profile of this name, over the settings that come before the first profile. Without a
 * name, it is the one that those settings choose, or the file's only one. */
gboolean cb_config_add_file(CbConfig *config, const char *path, const char *name, GError **error);

/* The same for a program's settings, and the file that goes with them; `path` may be NULL. */
gboolean cb_config_add_settings(CbConfig *config, const char *path, const CbSettings *settings,
                                GError **error);
