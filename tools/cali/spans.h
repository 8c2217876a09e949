/*
 * Pairs the begins and ends of one region or loop in a trace, and keeps their statistics.
 *
 * Caliper writes a thread's buffer as pieces, the newest first. So time runs forward only within a
 * piece, and what crosses from one piece to another is paired at the end.
 */
#pragma once

#include "loader/model/series.h"
#include "loader/model/stats.h"

typedef struct {
    gboolean known;
    uint64_t piece;
    uint64_t ns;
} CbMoment;

/* All zero is empty. Owns what it points to. */
typedef struct {
    CbStats stats;
    int64_t slowest; /* the `number` of the longest */
    uint64_t begins;
    CbMoment since; /* known while a span is running */
    GArray *loose;  /* the begins and ends whose other half is in another piece */
    gboolean keeps_series;
    GArray *runs;    /* the series of each piece */
    CbSeries series; /* all of them, in the order of time; made by cb_spans_finish */
} CbSpans;

void cb_spans_begin(CbSpans *spans, const CbMoment *now);

/* `stated_ns` is the span's length if the record gives it, or NULL. */
void cb_spans_end(CbSpans *spans, const CbMoment *now, const uint64_t *stated_ns, int64_t number);

/* Completes the statistics. */
void cb_spans_finish(CbSpans *spans);

void cb_spans_clear(CbSpans *spans);
