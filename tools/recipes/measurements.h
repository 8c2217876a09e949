/* What a configuration's services need measured, beyond the members of CbConfig. */
#pragma once

#include "loader/tables/options.h"
#include "tools/recipes/config.h"

/* Adds the events of its hardware counters, as far as there is room. */
void cb_config_add_counters(const CbConfig *config, CbCounterList *list);

/* For each spec, what it asks of the adapters (usdt/adapters/adapters.h). The caller frees it. */
GStrv cb_config_adapter_wishes(const CbConfig *config);

/* Of CbReadings (loader/model/monitor.h). */
uint32_t cb_config_readings(const CbConfig *config);
