/*
 * Makes rows of the profiles and traces that Caliper itself writes. What they do not hold is marked
 * unknown. Their processes and threads have a `merged` of 0: the file does not say how many they
 * are. The events of a trace of cali-bpf go the same way.
 */
#pragma once

#include "tools/cali/context.h"

typedef struct CbForeign CbForeign;

/* `profile` must outlive the result. */
CbForeign *cb_foreign_new(CbProfile *profile);
void cb_foreign_free(CbForeign *foreign);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbForeign, cb_foreign_free)

void cb_foreign_add(CbForeign *foreign, const CbRecord *record, const CbContext *context,
                    const CbRole *roles);

/* Completes the rows, after the last record and the globals. */
void cb_foreign_finish(CbForeign *foreign);
