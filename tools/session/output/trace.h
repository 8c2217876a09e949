/*
 * Turns events into Caliper's trace records, in constant memory. A record has its thread's context
 * from just before the event. All calls for one trace come from one thread.
 *
 * The command's traces have our own format, with every event and whose it is. A channel's has the
 * records that Caliper's services would have made, and no more (trace_style.h).
 */
#pragma once

#include "loader/model/trace_sink.h"
#include "tools/recipes/config.h"
#include "tools/session/output/output.h"
#include "tools/session/output/ranks.h"
#include "tools/session/output/trace_file.h"

/* What takes the events, for CbRecordOptions. */
extern const CbTraceSink cb_trace_sink;

/* The file. It gets its name from cb_output_publish. Both arguments must outlive the trace;
 * `ranks` may be NULL. */
CbTrace *cb_trace_open(CbOutput *output, CbRanks *ranks, GError **error);
/* The same for a program's own configuration, which must outlive it too. */
CbTrace *cb_trace_open_for(const CbConfig *config, CbOutput *output, CbRanks *ranks,
                           GError **error);
/* For one in our own format, before any event: it is to have only those that the configuration's
 * would. That may be NULL. */
gboolean cb_trace_select(CbTrace *trace, const CbConfig *config, GError **error);
/* From now on the caller's thread does the writing, and the trace has none of its own. */
void cb_trace_write_directly(CbTrace *trace);
/* Right after it is opened: its attributes and records go to `take`, in place of the file. */
void cb_trace_divert(CbTrace *trace, CbTraceLinesFunc *take, void *data);
uint64_t cb_trace_records(const CbTrace *trace);
/* Writes the profile's meta, so that a trace that is never finished says what it is of. */
void cb_trace_describe(CbTrace *trace, const CbProfile *profile);
/* Sends the records so far on their way. Fails from the first failed write on. */
gboolean cb_trace_flush(CbTrace *trace, GError **error);
/* Appends the exact profile, waits for the disk and sees that the file has its name. More events
 * may follow, and then a profile that takes the place of this one. */
gboolean cb_trace_finish(CbTrace *trace, const CbProfile *profile, GError **error);
/* For a configuration with a validator, at its end: a line for each error. The caller frees them.
 */
GStrv cb_trace_validate(CbTrace *trace, const CbProfile *profile);
void cb_trace_free(CbTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTrace, cb_trace_free)
