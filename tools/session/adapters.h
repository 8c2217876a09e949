/* Sets of the adapters of usdt/adapters/, as --with and the recipes ask for them. */
#pragma once

#include "loader/model/profile.h"
#include "tools/recipes/config.h"

/* Adds those of each list, which has commas between. `lists` may be NULL. */
gboolean cb_adapters_parse(char **lists, CbAdapters *adapters, GError **error);

/* Such as "mpi,openmp". The caller frees it. */
char *cb_adapters_list(CbAdapters adapters);

/* Sets the meta "with" to that list, unless it is empty. */
void cb_adapters_note(CbAdapters adapters, CbProfile *profile);

/* "mpi, openmp or all", and then `rest`, as --help has it. It is never freed. */
const char *cb_adapters_help(const char *rest);
