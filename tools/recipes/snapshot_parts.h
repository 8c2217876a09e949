/* What the files behind snapshots.h share. */
#pragma once

#include "tools/recipes/contexts.h"
#include "tools/recipes/sums.h"

/* The making of one channel's records. */
typedef struct {
    const CbProfile *profile;
    const CbChannelSpec *spec;
    CbStore *store;
    CbRecordFunc *take;
    void *data;
    CbRegionFilter *filter;
    CbSums *sums;
    GPtrArray *counters; /* CbCounterName */
    gboolean has_timer, has_inclusive_times, has_event_info, has_async_events, has_loop_statistics;
    gboolean has_ompt, has_io, has_memstat, has_cpu_times;
    gboolean has_only_pushes;  /* of the program's: no mark takes a snapshot */
    gboolean is_whole_program; /* the recording is, and not one that it started */
    const CbEntry *rank;       /* of the process in hand; or NULL */
    const CbNode *thread_node; /* what the services say of the thread in hand; or NULL */
} CbSnapshotter;

/* A value of one of the services' attributes, below `parent`. */
const CbNode *cb_service_node(const CbSnapshotter *maker, const CbNode *parent,
                              const char *attribute, CbType type, CbValue value);

/* figures.c. Those that have snapshots of their own, and so stay where they were measured. Gives
 * whether there are any. */
gboolean cb_figures_add_events(const CbSnapshotter *maker, const CbRow *row,
                               const CbRegionContext *context, const CbNode *others);
/* The part of the self time that those have taken with them. */
uint64_t cb_figures_time_of_events(const CbSnapshotter *maker, const CbMetrics *metrics);
/* Those that every snapshot reads, and so go with the time. */
void cb_figures_add_readings(const CbSnapshotter *maker, const CbRow *row, CbSum *sum);

/* sampled.c. Of one thread, whose rows and samples those are. */
void cb_samples_flush(const CbSnapshotter *maker, const GPtrArray *rows, const GPtrArray *samples);
