/*
 * Sorts recordings into runs of one build. A run is one execution: a single recording, or one for
 * each rank of a job or interval of `serve`. Rules see runs apart, so that no time is counted
 * twice.
 */
#pragma once

#include "tools/analysis/view.h"
#include "tools/cali/record.h"

/* Read the members of both freely. */
typedef struct {
    char *file;
    CbProfile *profile;
    const CbProcess *main_process; /* NULL if it has no process */
    int64_t start_us;              /* when it began, or else when its file was written */
    int64_t written_us;
} CbRecorded;

typedef struct CbRun {
    GPtrArray *recordings; /* CbRecorded, which it does not own */
    CbProfile *summary;    /* their health and meta together */
    CbStore *store;
    GHashTable *attributes; /* the names of those that its recordings have; the store has more */
    GPtrArray *records; /* CbRecord: the main program's, as one recording of ours would have them */
    /* Both are NULL unless it has MPI calls or OpenMP's regions. */
    CbReport *report;
    CbView *view;
} CbRun;

/* Copies the profile. */
CbRecorded *cb_recorded_new(const CbProfile *profile, const char *file);
void cb_recorded_free(CbRecorded *recorded);

/* NULL unless the meta key has text. */
const char *cb_recorded_text(const CbRecorded *recorded, const char *key);

/* The newest recording of the newest build of the program that was recorded last. There must be
 * one at least. */
const CbRecorded *cb_choose_focus(const GPtrArray *recordings);

/* Why the recording does not go with the focus, for the caller to free; NULL if it does. */
char *cb_recorded_misfit(const CbRecorded *recorded, const CbRecorded *focus);

/* An array of CbRun, the newest first. The recordings must outlive it. */
GPtrArray *cb_sort_into_runs(const GPtrArray *recordings);
