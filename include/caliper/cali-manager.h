/* ConfigManager: a program turns on profiling of itself. */
#ifndef CALI_CALI_MANAGER_H
#define CALI_CALI_MANAGER_H

#include "wrapConfigManager.h"

#ifdef __cplusplus
#include "ConfigManager.h"
#endif

#endif
