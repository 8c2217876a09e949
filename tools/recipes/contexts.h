/*
 * One thread's paths as Caliper has them. They differ from the profile's in what is no region to
 * Caliper: an MPI function that it does not wrap, an async event, OpenMP's constructs, a hidden
 * attribute, and the loop that a worker's iterations are of.
 *
 * Caliper gives all the time since a snapshot to the context of the next. So the time of a region
 * that the filters keep silent goes to whichever context has the next snapshot. That is told from
 * the order of first visits, and is exact unless a region takes different turns in different
 * visits.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"
#include "tools/recipes/region_filter.h"

typedef struct CbRegionContext {
    struct CbRegionContext *parent, *last_child, *previous;
    const CbNode *node;      /* NULL outside every region */
    uint64_t opened, closed; /* its first begin and end, among those of all */
    gboolean triggers;       /* its begins and ends */
    gboolean in_branch;
    /* The caller sets these before cb_region_contexts_pass_on_times. */
    gboolean repeats;
    gboolean has_own_snapshots; /* others than those of begins and ends of regions */
    const CbNode *timed;        /* the caller's: its record that takes the time */
    /* That sets these. Each is NULL if no snapshot follows. */
    struct CbRegionContext *first, *after; /* of the first snapshot within it, and after its end */
    struct CbRegionContext *heir;          /* which gets its time */
} CbRegionContext;

/* Where a row of the profile belongs. */
typedef struct {
    CbRegionContext *context;
    gboolean is_region;    /* the row's visits are those of the context */
    CbRegionContext *team; /* with ompt: where the OpenMP team around it was started, if any */
} CbRowPlace;

typedef struct CbRegionContexts CbRegionContexts;

/* `rows` are the thread's. `in_branch`: all are within a branch that another thread has opened. */
CbRegionContexts *cb_region_contexts_new(const CbProfile *profile, const GPtrArray *rows,
                                         const CbRegionFilter *filter, gboolean has_ompt,
                                         gboolean in_branch, CbStore *store);
void cb_region_contexts_free(CbRegionContexts *contexts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRegionContexts, cb_region_contexts_free)

/* With ompt, a worker's paths are below their origin. */
const CbRowPlace *cb_region_contexts_place(CbRegionContexts *contexts, const CbPath *origin,
                                           const CbPath *path);

/* Whether those of this loop trigger snapshots in that context. */
gboolean cb_region_contexts_iterations_trigger(const CbRegionContexts *contexts,
                                               const CbRegionContext *context, const CbPath *loop);

void cb_region_contexts_pass_on_times(CbRegionContexts *contexts);

/* Whether the path's last region passes the filters but for the branches. Names filter only texts.
 */
gboolean cb_region_passes(const CbProfile *profile, const CbRegionFilter *filter,
                          const CbPath *path);

/* The values of a group, below `parent`. */
const CbNode *cb_group_node(const CbProfile *profile, CbStore *store, const CbNode *parent,
                            const CbGroup *group, const char *without);

static inline gboolean cb_path_is_async_event(const CbPath *path)
{
    return path && g_strcmp0(path->attribute, "async.end") == 0;
}
