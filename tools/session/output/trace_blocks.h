/*
 * The alloc service. cali_datatracker's calls reach a trace as snapshots that say only what the
 * call was given. This keeps the blocks, to number them, to give a free its block's label and size,
 * and to find the block that an address lies in.
 */
#pragma once

#include "tools/session/output/trace_records.h"

CbTraceBlocks *cb_trace_blocks_new(const CbChannelSpec *spec);
void cb_trace_blocks_free(CbTraceBlocks *blocks);

/* Rewrites the triggers of a thread's snapshot. FALSE if it is to make no record. */
gboolean cb_trace_blocks_take(CbTraceThread *thread);

/* Adds the readings that every record is to have. */
void cb_trace_blocks_measure(CbTraceThread *thread);
