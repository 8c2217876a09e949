/* Stacks for a trace, whose records cannot wait in a queue for their symbols as samples do. */
#pragma once

#include "loader/samples/space.h"
#include "loader/tables/readings.h"

/* Unwinds and symbolizes, which can take seconds the first time. A sample with no weight is the
 * stack of a mark: it loses the profiler's own frames, and `skipped` more. The caller frees it. */
CbTracedStack *cb_traced_stack_new(CbImages *images, const CbSpace *space,
                                   const struct cb_sample *sample, guint skipped);
