/*
 * What a channel's services put in its trace. The fold records every mark alike; Caliper's records
 * are made from those here, on the way out. A trace of `cali-bpf run --trace` has no style.
 */
#pragma once

#include "loader/tables/options.h"
#include "tools/recipes/config.h"
#include "tools/recipes/region_filter.h"

/* Read its members freely. */
typedef struct {
    const CbChannelSpec *spec;
    CbRegionFilter *filter;
    GHashTable *presets; /* from an attribute's name to its properties */
    gboolean has_events; /* without the event service, only snapshots are records */
    gboolean names_events;
    gboolean has_times, has_inclusive_times;
    gboolean has_threads, has_rank;
    gboolean has_process_scope;
} CbTraceStyle;

/* Sets the readings that a channel's trace needs. */
void cb_trace_style_plan(const CbChannelSpec *spec, CbRecordOptions *options);

/* For a recording from outside: names the services that only a program's own trace has. */
void cb_trace_style_note_unserved(const CbConfig *config, CbProfile *profile);

/* The spec must outlive it. */
CbTraceStyle *cb_trace_style_new(const CbChannelSpec *spec, GError **error);
void cb_trace_style_free(CbTraceStyle *style);

/* The properties that Caliper would have given an attribute that has these in the program. */
uint32_t cb_trace_style_properties(const CbTraceStyle *style, const char *name,
                                   uint32_t properties);

/* FALSE for an attribute of a service that the channel lacks. Its values are context all the same,
 * if another channel has that service, but make no record. */
gboolean cb_trace_style_subscribes(const CbTraceStyle *style, const char *name);

/* FALSE for a measurement that a setting leaves out. */
gboolean cb_trace_style_shows(const CbTraceStyle *style, const char *name);
