/* The loops of a report, and their time series drawn for people. */
#pragma once

#include "tools/report/format.h"

/* Whether the line is a loop with iterations, and one of those that the options name. */
gboolean cb_shows_loop(const CbViewLine *line, const CbFormatOptions *options);

/* A table with bars for each loop that is shown. */
void cb_print_series(const CbView *view, const CbFormatOptions *options, gboolean with_identity,
                     FILE *out);

static inline uint64_t cb_span_mean_ns(const CbSpan *span)
{
    return span->count > 0 ? (span->sum_ns + span->count / 2) / span->count : 0;
}
