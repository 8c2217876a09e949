/*
 * A query that adds a trace up while it is made, for a report that is the trace's only reader. The
 * events are then kept nowhere, and memory follows the result.
 */
#pragma once

#include "tools/recipes/config.h"

typedef struct CbRunningQuery CbRunningQuery;

/* NULL unless one output reads the configuration's trace, and its first query aggregates. */
CbRunningQuery *cb_running_query_new(const CbConfig *config);
void cb_running_query_free(CbRunningQuery *running);

/* The trace's next whole lines. */
void cb_running_query_add(const GString *lines, void *running);

/* The groups so far, as text for cb_engine_merge. */
GBytes *cb_running_query_dump(CbRunningQuery *running);
