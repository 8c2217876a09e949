/* A report's delays (delays.h) as its view shows them: by region, and within that by rank. */
#pragma once

#include "tools/analysis/view.h"

typedef struct {
    CbDelay sum;   /* its rank means nothing */
    GArray *ranks; /* CbDelay, greatest first */
} CbRegionDelays;

/* An array of CbRegionDelays, greatest first, for the caller to free. In a flat view a region is a
 * name, and one below the view's depth goes with the region above it. */
GPtrArray *cb_view_delays(const CbView *view);

/* The same delays as one array of CbDelay, greatest first. The caller frees it. */
GArray *cb_view_delays_of_ranks(const CbView *view);

/* The waiting that no delay accounts for. */
uint64_t cb_unexplained_wait_ns(const CbDelays *delays);

void cb_delay_add(CbDelay *into, const CbDelay *from);

static inline gboolean cb_delay_has_states(const CbDelay *delay)
{
    return delay->cpu_ns || delay->blocked_ns || delay->runqueue_ns;
}

/* What the late rank mostly did: "computing", "blocked", "waiting for a CPU" or "waiting for its
 * threads". NULL if that was not measured. */
const char *cb_delay_cause(const CbDelay *delay);

/* Such as "rank 2". The caller frees it. */
char *cb_delay_rank_text(const CbDelay *delay);
