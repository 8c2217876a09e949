/* The loops of a report, and their statistics and time series drawn for people. */
#pragma once

#include "tools/report/format.h"

/* Whether the line is a loop with iterations, and one of those that the options name. */
gboolean cb_shows_loop(const CbTreeNode *line, const CbFormatOptions *options);

/* One table of the iterations of the loops that are shown. */
void cb_print_loops(const CbView *view, const CbFormatOptions *options, FILE *out);

/* That table, bars of each loop's time series, or both, as the options ask. */
void cb_print_loop_report(const CbView *view, const CbFormatOptions *options, FILE *out);

static inline uint64_t cb_span_mean_ns(const CbSpan *span)
{
    return span->count > 0 ? (span->sum_ns + span->count / 2) / span->count : 0;
}
