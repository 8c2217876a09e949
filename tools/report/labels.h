/* Numbers and names as people read them in a table. The caller frees every result. */
#pragma once

#include "tools/analysis/view.h"

char *cb_format_value(CbUnit unit, uint64_t value);

/* Why some cells begin with "~", for a legend to explain. */
typedef struct {
    gboolean has_approximate;
    gboolean has_estimate;
} CbDoubts;

/* NULL if the figures have no value for the column. Adds to the doubts. */
char *cb_format_cell(const CbColumn *column, const CbFigures *figures, CbDoubts *doubts);

/* A percentage with one decimal, without the sign. NULL if `whole` is 0. */
char *cb_format_share(uint64_t part, uint64_t whole);
