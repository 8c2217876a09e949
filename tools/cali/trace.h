/*
 * Turns events into Caliper's trace records, in constant memory. A record has its thread's context
 * from just before the event. All calls for one trace come from one thread.
 */
#pragma once

#include "tools/cali/output.h"
#include "tools/cali/ranks.h"

typedef struct CbTrace CbTrace;
typedef struct CbTraceThread CbTraceThread;
typedef struct CbTraceAttribute CbTraceAttribute;

typedef enum {
    CB_TRACE_BEGIN,
    CB_TRACE_SET,      /* replaces the innermost value, or gives the first */
    CB_TRACE_END,      /* `value` is not given */
    CB_TRACE_LEAVE,    /* the frames from its level up are no longer context, and have not ended */
    CB_TRACE_TRIGGER,  /* an entry for the next CB_TRACE_SNAPSHOT; no record of its own */
    CB_TRACE_SNAPSHOT, /* cali_push_snapshot; no attribute */
    /* Context only, with no record and no times. */
    CB_TRACE_SHOW,       /* as BEGIN, for what began unseen; its end has no inclusive duration */
    CB_TRACE_FORGET_ALL, /* events were dropped, or the thread is new: SHOWs follow. The next
                            record has no time.duration.ns unless clock_ns is not 0 here */
    CB_TRACE_FORGET_PROCESS, /* the same for attributes of process scope only; times go on */
} CbTraceAction;

typedef struct {
    CbTraceAction action;
    const CbTraceAttribute *attribute;
    CbValue value; /* a string need only last for the call */
    /* TRUE for regions, loops, iterations and nested attributes, which share the thread's one
     * stack: `level` is then the place in it, from 0, and levels may be skipped (--exclude).
     * Otherwise `level` is the place among that attribute's own values, from 0.
     * A BEGIN, SET or SHOW at a level first drops, with no record, what is at that level or above.
     * An END does that for what is above it, and is ignored if nothing is at its level. */
    gboolean on_stack;
    uint32_t level;
    uint64_t offset_ns; /* since the start of the recording: time.offset.ns */
    uint64_t clock_ns;  /* the thread's own clock, which leaves out the profiler: for durations */
} CbTraceEvent;

/* Interned. `properties` are Caliper's: region is a string, NESTED | THREAD_SCOPE;
 * iteration#LOOP an int, AS_VALUE | THREAD_SCOPE. SKIP_EVENTS and HIDDEN are heeded. */
const CbTraceAttribute *cb_trace_attribute(CbTrace *trace, const char *name, CbType type,
                                           uint32_t properties);
/* Copies what it needs of `thread` and its process. */
CbTraceThread *cb_trace_thread_new(CbTrace *trace, const CbThread *thread);
void cb_trace_thread_free(CbTraceThread *thread);
void cb_trace_add(CbTraceThread *thread, const CbTraceEvent *event);

/* The file. It gets its name from cb_output_publish. Both arguments must outlive the trace;
 * `ranks` may be NULL. */
CbTrace *cb_trace_open(CbOutput *output, CbRanks *ranks, GError **error);
/* From now on the caller's thread does the writing, and the trace has none of its own. */
void cb_trace_write_directly(CbTrace *trace);
uint64_t cb_trace_records(const CbTrace *trace);
/* Writes the profile's meta, so that a trace that is never finished says what it is of. */
void cb_trace_describe(CbTrace *trace, const CbProfile *profile);
/* Sends the records so far on their way. Fails from the first failed write on. */
gboolean cb_trace_flush(CbTrace *trace, GError **error);
/* Appends the exact profile, waits for the disk and sees that the file has its name. More events
 * may follow, and then a profile that takes the place of this one. */
gboolean cb_trace_finish(CbTrace *trace, const CbProfile *profile, GError **error);
void cb_trace_free(CbTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTrace, cb_trace_free)
