/*
 * A trace's records as properly nested slices of time, as they are read. Memory grows with threads
 * and distinct names, not with events.
 *
 * A record has its thread's context from before the event, so what a begin began is known only from
 * the thread's next record. That also shows regions whose begin or end is not in the trace.
 */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"
#include "tools/cali/record.h"

typedef struct {
    int64_t pid, tid; /* the real ones, or made up if those are unknown or were used before */
    const char *process_name, *thread_name;
    gboolean has_rank;
    int64_t rank;
    gboolean is_new_process;
} CbTrack;

typedef enum {
    CB_SLICE_BEGIN,
    CB_SLICE_END,
    CB_SLICE_INSTANT,
    CB_SLICE_VALUE, /* a numeric attribute was set; it is the one entry */
} CbSliceStep;

typedef struct {
    CbSliceStep step;
    int64_t pid, tid;
    uint64_t time_ns;
    const char *name;      /* this and the next are NULL for an end */
    const char *category;  /* the attribute that it is a value of */
    gboolean is_unseen;    /* the true begin was earlier, or the true end later */
    const GArray *entries; /* CbEntry, with no name twice: the other attributes; may be NULL */
} CbSlice;

typedef struct {
    void (*add_track)(const CbTrack *track, void *data);
    void (*add_slice)(const CbSlice *slice, void *data);
    void *data;
} CbTimelineSink;

typedef struct CbTimeline CbTimeline;

CbTimeline *cb_timeline_new(const CbTimelineSink *sink);
void cb_timeline_free(CbTimeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbTimeline, cb_timeline_free)

/* Fails on a file that is no trace. Slices that are still open at its end get no end. */
gboolean cb_timeline_read(const char *path, const CbProgress *progress, gboolean *truncated,
                          void *timeline, GError **error);

/* How often a thread's events were dropped while it was traced. */
uint64_t cb_timeline_n_gaps(const CbTimeline *timeline);

/* The health and notes of the files so far. */
const CbProfile *cb_timeline_summary(const CbTimeline *timeline);
