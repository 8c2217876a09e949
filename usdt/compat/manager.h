/* ConfigManager in C: manager.c, and manager_channels.c for the one call that is linked apart. */
#pragma once

#include "usdt/collector.h"

#pragma GCC visibility push(hidden)

/* Fills in the manager's part of the call; there may be no manager. Gives an error's text, to be
 * freed; or NULL. */
char *cali_usdt_manager_call(cali_ConfigManager *handle, struct manager_call *call);
bool cali_usdt_manager_has_channels(const cali_ConfigManager *handle);

#pragma GCC visibility pop
