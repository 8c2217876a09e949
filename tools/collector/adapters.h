/* Loads the adapters that the recipes ask for (usdt/adapters/adapters.h). */
#pragma once

#include "tools/recipes/config.h"
#include "tools/session/adapters.h"

/* In a call. Those that are only in `quiet` are loaded, but make no regions. */
void cb_adapters_want(CbAdapters adapters, CbAdapters quiet);
/* The same for a configuration's adapters, with what it wishes of them. */
void cb_adapters_want_for(const CbConfig *config);
/* After it: the dynamic linker's lock must not be taken within ours. It redirects the heap's
 * functions too. */
void cb_adapters_load_wanted(void);
