/* Records as a query hands them on: taken apart, held for later, or passed to a caller. */
#pragma once

#include "tools/cali/record.h"

/* The record lasts only for the call. */
typedef void CbSink(const CbRecord *record, void *data);

/* A copy in one block, for g_free, whose immediate text is the store's. */
CbRecord *cb_record_copy(const CbRecord *record, CbStore *store);

/* Appends every CbEntry of the record: those of its nodes, innermost first, then the immediate. */
void cb_record_unfold(const CbRecord *record, GArray *entries);
