/*
 * Time series (loader/model/monitor.h) for the recipes: which monitors a spec asks for, the records
 * that their snapshots make, and the sections that loop-report and spot make of those.
 *
 * Both have a summary of the loops first. For each loop that it finds on any rank, a second section
 * follows with blocks of iterations, whose size depends on that summary.
 */
#pragma once

#include "loader/model/monitor.h"
#include "tools/recipes/config.h"
#include "tools/recipes/outputs.h"

/* `kind` is CB_MONITOR_LOOPS or CB_MONITOR_REGIONS. FALSE if the spec has no such monitor. */
gboolean cb_spec_monitor(const CbChannelSpec *spec, CbMonitorFlags kind, CbMonitor *monitor);

/* A CbSourceFunc. Where a process ran no loop monitor of the spec's, as under BPF, its records
 * are made of the spans that every loop has. */
void cb_snapshots_monitors(const CbProfile *profile, const CbProcess *process,
                           const CbChannelSpec *spec, CbStore *store, CbRecordFunc *take,
                           void *data);

/* A sentence on what those records lack for this profile, or NULL. */
const char *cb_monitors_shortfall(const CbProfile *profile, const CbChannelSpec *spec);

/* Appends the sections of spot's option timeseries, if its spec has that. */
void cb_spot_add_series(CbConfigOutput *output);
