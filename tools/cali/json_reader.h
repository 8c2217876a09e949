/*
 * Caliper's JSON layouts as records: json-split, which Hatchet reads, an array of rows, and an
 * object with "records". JSON has no types or properties, so they are worked out from each
 * column's values and name, and all rows are held until then.
 */
#pragma once

#include "loader/base/lines.h"
#include "tools/cali/record.h"

typedef struct CbJsonReader CbJsonReader;

/* Reads the rest of `lines`, which must outlive the result, as must `store`. */
CbJsonReader *cb_json_reader_new(CbLines *lines, CbStore *store, GError **error);
void cb_json_reader_free(CbJsonReader *reader);

/* As cb_reader_next, but it cannot fail. The globals come last. */
const CbRecord *cb_json_reader_next(CbJsonReader *reader);
