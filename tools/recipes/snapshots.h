/*
 * The records that Caliper's services would have flushed, worked out from a profile.
 *
 * Caliper takes a snapshot just before each begin and each end, with the regions then open and the
 * time since the last snapshot. Its aggregate service sums the snapshots of a thread that have the
 * same context. A profile has each path's visits and self time, and the rest follows from those: a
 * path's snapshots are its own ends, its children's begins, and both ends of its iterations.
 *
 *   contexts.h   a thread's paths as Caliper has them, and which of them trigger snapshots
 *   aggregate.c  the snapshots of each row
 *   figures.c    what the other services add to them
 *   sampled.c    the sampler's snapshots
 *   sums.h       the aggregate service's table
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"
#include "tools/recipes/spec.h"

/* Those of one process, or with NULL of all, under Caliper's names and after the spec's filters. */
void cb_snapshots_aggregate(const CbProfile *profile, const CbProcess *process,
                            const CbChannelSpec *spec, CbStore *store, CbRecordFunc *take,
                            void *data);

/* Whether a service takes snapshots. If none does, there are only those that the program pushes. */
gboolean cb_spec_has_trigger(const CbChannelSpec *spec);

/* For our own report: a copy without the regions that trigger no snapshots. As with --exclude,
 * their time goes to the region around. NULL if the spec leaves out none. */
CbProfile *cb_profile_filter(const CbProfile *profile, const CbChannelSpec *spec);
