/* Named counters in each format of a report. */
#pragma once

#include "tools/report/format.h"

#include <jansson.h>

#define CB_ESTIMATE_LEGEND                                                                         \
    "~ marks a counter that is partly an estimate: it shared the hardware with others, and was "   \
    "scaled up for the time that it was off."

/* For people: the totals, each region's counters, and the system calls. */
void cb_print_counters(const CbView *view, const CbFormatOptions *options, gboolean as_tree,
                       FILE *out);

/* Sets the fields for whatever counters the figures have. */
void cb_json_add_counters(json_t *object, const CbFigures *figures);
