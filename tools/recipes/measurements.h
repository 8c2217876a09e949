/* What a configuration's services need measured, beyond the members of CbConfig. */
#pragma once

#include "loader/tables/options.h"
#include "tools/recipes/config.h"

/* Adds the events of its hardware counters, as far as there is room. */
void cb_config_add_counters(const CbConfig *config, CbCounterList *list);

/* For each spec, what it asks of the adapters (usdt/adapters/adapters.h). The caller frees it. */
GStrv cb_config_adapter_wishes(const CbConfig *config);

/* Adds a note on each attribute whose events it names, but that has made no region. */
void cb_config_note_missing_events(const CbConfig *config, CbProfile *profile);

/* Adds those, and a note on what it asks for that only the in-process collector reads, if that was
 * not used. */
void cb_config_note_unmeasured(const CbConfig *config, CbProfile *profile);

/* The CbGauges that its services and its query need. */
uint32_t cb_spec_gauges(const CbChannelSpec *spec);
