/*
 * Which updates make a channel take a snapshot: the settings of Caliper's event service, and the
 * lists of its mpi service. A region that triggers none is still in the paths of those within it.
 * An MPI function that is not wrapped is in no path.
 */
#pragma once

#include "tools/recipes/spec.h"

#include <stdint.h>

typedef struct CbRegionFilter CbRegionFilter;

/* Fails on a setting that makes no sense, and so never for a spec that a CbConfig has accepted. */
CbRegionFilter *cb_region_filter_new(const CbChannelSpec *spec, GError **error);
void cb_region_filter_free(CbRegionFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRegionFilter, cb_region_filter_free)

/* From now on nothing triggers a snapshot. */
void cb_region_filter_refuse_all(CbRegionFilter *filter);

/* By all but include_branches. `text` is NULL unless the value is a string. */
gboolean cb_region_filter_triggers(const CbRegionFilter *filter, const char *attribute,
                                   uint32_t properties, const char *text);

/* If so, updates trigger only from a begin that triggers and opens a branch, up to its end. */
gboolean cb_region_filter_has_branches(const CbRegionFilter *filter);
gboolean cb_region_filter_opens_branch(const CbRegionFilter *filter, const char *text);

/* With neither CALI_MPI_WHITELIST nor CALI_MPI_BLACKLIST, all that were recorded are shown. */
gboolean cb_region_filter_shows_mpi(const CbRegionFilter *filter, const char *function);
