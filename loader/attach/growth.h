/*
 * Gives the kernel's tables their memory. Each is an array of chunks (bpf/maps.h), which are mapped
 * here side by side, so that the rest of the loader sees one flat array. A thread of our own adds
 * chunks when the programs ask, as bpf/room.h explains.
 */
#pragma once

#include "loader/tables/tables.h"

typedef struct CbGrowth CbGrowth;
struct record_bpf;

/* Before the programs are loaded: sets the pools' reserves, and the length of their free lists. */
void cb_growth_plan(const CbRecordOptions *options, struct cb_pool pools[CB_POOLS]);

/* Creates the tables' maps, and starts on their first chunks. NULL, with errno, on failure. */
CbGrowth *cb_growth_new(CbTables *tables, struct record_bpf *bpf, gboolean tracing);

/* Once the programs are loaded. FALSE, with errno, if the first chunks could not be had. */
gboolean cb_growth_start(CbGrowth *growth);
void cb_growth_free(CbGrowth *growth);

/* Adds the chunks that are wanted now, from any thread. */
void cb_growth_grow(CbGrowth *growth);

/* That thread also calls `help` whenever the programs ask for room. NULL ends that. */
void cb_growth_set_helper(CbGrowth *growth, void (*help)(void *data), void *data);

/* Says in a note if something was lost because the tables could not grow, or not in time. */
void cb_growth_describe(const CbGrowth *growth, CbProfile *profile);
