/* Writes traces for tests, with one thread and a clock that each event moves on. */
#pragma once

#include "tests/unit/tools/support.h"
#include "tools/session/output/trace.h"

#define NESTED (CB_PROPERTY_NESTED | CB_PROPERTY_THREAD_SCOPE)
#define STEP_NS UINT64_C(1500)

typedef struct {
    CbOutput *output;
    CbTrace *trace;
    CbTraceThread *thread;
    const CbTraceAttribute *region, *loop, *iteration;
    uint64_t now_ns;
} Tracing;

Tracing start_tracing(const char *path);
/* Without a profile, the trace is left unfinished. */
void stop_tracing(Tracing *tracing, const CbProfile *profile);

void on_stack(Tracing *tracing, CbTraceAction action, const CbTraceAttribute *attribute,
              uint32_t level, CbValue value);
void beside(Tracing *tracing, CbTraceAction action, const CbTraceAttribute *attribute,
            uint32_t level, CbValue value);

/* main, and in it "initialization" and the loop "mainloop". */
void trace_example(Tracing *tracing, int n_iterations);

static inline CbValue text(const char *value)
{
    return (CbValue){.s = value};
}

static inline CbValue integer(int64_t value)
{
    return (CbValue){.i = value};
}
