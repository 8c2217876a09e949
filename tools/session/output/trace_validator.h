/* The validator service: what was begun and never ended, and what was ended out of turn. */
#pragma once

#include "tools/session/output/trace_records.h"

CbValidator *cb_validator_new(void);
void cb_validator_free(CbValidator *validator);

/* A begin is 1, and an end -1. A value of process scope may be ended by another thread. */
void cb_validator_count(CbValidator *validator, const CbTraceAttribute *attribute, int change);

/* At the thread's end, or the recording's. */
void cb_validator_add_thread(CbValidator *validator, const CbTraceThread *thread);

/* A line for each error. The caller frees them. */
GStrv cb_validator_errors(const CbValidator *validator, const CbProfile *profile);
