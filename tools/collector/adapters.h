/* Loads the adapters that the recipes ask for (usdt/adapters/adapters.h). */
#pragma once

#include "tools/session/adapters.h"

/* In a call. Those that are only in `quiet` are loaded, but make no regions. */
void cb_adapters_want(CbAdapters adapters, CbAdapters quiet);
/* After it: the dynamic linker's lock must not be taken within ours. */
void cb_adapters_load_wanted(void);
