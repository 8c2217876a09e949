/* LET: its operators, and the step that adds their results to each record. */
#pragma once

#include "tools/query/query.h"

/* NULL past the last operator. */
const CbSignature *cb_let_signature(size_t index);

typedef struct CbLets CbLets;

CbLets *cb_lets_new(const CbQuery *query, CbStore *store);
void cb_lets_free(CbLets *lets);

/* The result lasts as long as `record`, and until the next call. */
const CbRecord *cb_lets_apply(CbLets *lets, const CbRecord *record);
