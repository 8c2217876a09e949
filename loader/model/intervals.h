/*
 * The files that one `cali-bpf serve` wrote are parts of one recording. Their lengths add up, and
 * only the latest says which visits are open.
 */
#pragma once

#include "loader/model/profile.h"

/* Metas: a text that all those files share, and each one's number, from 1. */
#define CB_META_SERVE_ID "serve_id"
#define CB_META_SERVE_INTERVAL "serve_interval"

typedef struct CbIntervals CbIntervals;

CbIntervals *cb_intervals_new(void);
void cb_intervals_free(CbIntervals *intervals);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbIntervals, cb_intervals_free)

/* Call it for each file, before its rows. Gives the length so far of the recording that it is, or
 * is a part of. */
uint64_t cb_intervals_begin_file(CbIntervals *intervals, const CbProfile *profile);

/* Call it when a row's open visits have been added to `sum`, which must stay where it is. They are
 * taken out again if a later interval has come, or when one does. */
void cb_intervals_note_open(CbIntervals *intervals, CbMetrics *sum, uint64_t open);

guint cb_intervals_n_recordings(const CbIntervals *intervals);

/* If the files were the intervals of one recording, gives `sum` its start, length and latest
 * number. */
void cb_intervals_describe(const CbIntervals *intervals, CbProfile *sum);
