/* The globals of all the files that a query reads, as one record. */
#pragma once

#include "tools/cali/record.h"

typedef struct CbGlobals CbGlobals;

CbGlobals *cb_globals_new(CbStore *store);
void cb_globals_free(CbGlobals *globals);

void cb_globals_add(CbGlobals *globals, const CbRecord *record);

/* A value that several files share is in it once. It lasts until the next call on `globals`. */
const CbRecord *cb_globals_get(CbGlobals *globals);
