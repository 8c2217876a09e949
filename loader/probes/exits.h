/*
 * Finds every instruction at which a function's call can be seen to end: its returns, those of the
 * code that it jumps to, and where that is unknown, the places that the call returns to.
 */
#pragma once

#include "loader/probes/sites.h"

typedef struct CbExits CbExits;

CbExits *cb_exits_new(CbSitePlan *plan);
/* Adds the sites that depend on all the functions together, and frees. */
void cb_exits_finish(CbExits *exits);

/* Gives NULL, or why the function cannot be probed. `text` must outlive the plan. */
const char *cb_exits_add_function(CbExits *exits, const CbExtent *extent, uint64_t name,
                                  const char *text);

/* The ends of longjmp and of the exception unwinder, if they are in this file. */
void cb_exits_add_landings(CbExits *exits);
