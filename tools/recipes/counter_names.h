/* The hardware counters that a channel asks for in PAPI's or libpfm's names, as perf's events. */
#pragma once

#include "loader/base/perf_events.h"
#include "tools/recipes/spec.h"

typedef struct {
    char *attribute; /* Caliper's, such as papi.PAPI_TOT_CYC */
    char *counter;   /* the profile's; NULL if perf has no generic event that means the same */
    CbPerfEvent event;
} CbCounterName;

/* Of CbCounterName. */
GPtrArray *cb_counter_names(const CbChannelSpec *spec);
