/*
 * Pairs the begins and ends of one region or loop in a trace, and keeps their statistics.
 *
 * Caliper writes a thread's buffer as chunks, the newest first. So time runs forward only within a
 * chunk, and what crosses from one chunk to another is paired at the end.
 */
#pragma once

#include "loader/model/series.h"
#include "loader/model/stats.h"

typedef struct {
    gboolean known;
    uint64_t chunk;
    uint64_t ns;
} CbMoment;

/* All zero is empty. Owns what it points to. */
typedef struct {
    CbStats stats;
    int64_t slowest; /* the `number` of the longest */
    uint64_t begins;
    CbMoment since; /* known while a span is running */
    GArray *loose;  /* the begins and ends whose other half is in another chunk */
    gboolean keeps_series;
    GArray *runs;    /* the series of each chunk */
    CbSeries series; /* all of them, in the order of time; made by cb_pairing_finish */
} CbPairing;

void cb_pairing_begin(CbPairing *pairing, const CbMoment *now);

/* `stated_ns` is the span's length if the record gives it, or NULL. */
void cb_pairing_end(CbPairing *pairing, const CbMoment *now, const uint64_t *stated_ns,
                    int64_t number);

/* Completes the statistics. */
void cb_pairing_finish(CbPairing *pairing);

void cb_pairing_clear(CbPairing *pairing);
