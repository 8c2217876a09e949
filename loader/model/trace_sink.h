/* The events of a trace, and the interface through which the loader hands them to their writer. */
#pragma once

#include "loader/model/declarations.h"
#include "loader/model/profile.h"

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
    /* An entry for the next event's record, if that makes one. With a level above 0, it goes below
     * the last, as a stack's frames do. */
    CB_TRACE_READING,
    CB_TRACE_SAMPLE,   /* a record of the readings; no attribute */
    CB_TRACE_WILL_SET, /* the attribute's next END, if any, and BEGIN are one set */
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

typedef struct {
    /* Interned. `properties` are Caliper's: region is a string, NESTED | THREAD_SCOPE;
     * iteration#LOOP an int, AS_VALUE | THREAD_SCOPE. SKIP_EVENTS and HIDDEN are heeded. */
    const CbTraceAttribute *(*attribute)(CbTrace *trace, const char *name, CbType type,
                                         uint32_t properties);
    /* The same with metadata. NULL for a reading that the trace leaves out. */
    const CbTraceAttribute *(*declared)(CbTrace *trace, const CbDeclaration *declaration);
    /* Whether a nested attribute's numbers are to be given as such, and not as text. */
    gboolean (*keeps_types)(const CbTrace *trace);
    /* Copies what it needs of `thread` and its process. */
    CbTraceThread *(*thread_new)(CbTrace *trace, const CbThread *thread);
    void (*thread_free)(CbTraceThread *thread);
    void (*add)(CbTraceThread *thread, const CbTraceEvent *event);
} CbTraceSink;
