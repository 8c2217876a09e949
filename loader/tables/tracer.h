/* Turns the batches of marks that the fold sends into the events of a trace. */
#pragma once

#include "loader/tables/readings.h"
#include "loader/tables/texts.h"

typedef struct CbTracer CbTracer;

/* Does nothing unless options->trace is set. Offsets count from control->start_ns. */
CbTracer *cb_tracer_new(CbTables *tables, CbTexts *texts, const CbRecordOptions *options);
void cb_tracer_free(CbTracer *tracer);

void cb_tracer_take(CbTracer *tracer, const struct cb_batch *batch);
/* Takes a stack of the thread with that index, before the batch with the marks that follow it. */
void cb_tracer_add_stack(CbTracer *tracer, uint32_t thread, CbTracedStack *stack);
/* Traces the last marks of threads that are too idle to fill a batch. */
void cb_tracer_peek(CbTracer *tracer);

/* Whether all that the thread has sent has been taken. Only then may it be forgotten. */
gboolean cb_tracer_has_all(const CbTracer *tracer, const struct cb_thread *thread);
void cb_tracer_forget(CbTracer *tracer, const struct cb_thread *thread);
