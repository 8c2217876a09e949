/* Whose a trace's records are: the nodes for a thread, and for its process. */
#pragma once

#include "tools/session/output/trace_records.h"

/* Sets the new thread's word and identity. */
void cb_trace_identify(CbTraceThread *made, const CbThread *thread);

/* With a style, once the size of the MPI job is known. */
void cb_trace_renew_context(CbTraceThread *thread);

/* The pthread service sets pthread.id as a thread starts, which is an event. We know of a thread
 * from its first mark on, and so write that record then. */
void cb_trace_announce(CbTraceThread *thread, const CbTraceEvent *first);
