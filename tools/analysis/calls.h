/*
 * Regions and samples as one tree of calls, for the exports and the page: a level for the sections
 * if they have titles, then the regions, then the sampled frames. A region's costs lie at the
 * region, and a sample's at its innermost frame, so no measure counts anything twice.
 */
#pragma once

#include "tools/analysis/view.h"

/* One kind of cost: something that the regions measured, or a sampled event. */
typedef struct {
    const char *name; /* as --event takes it */
    CbUnit unit;
    const CbColumn *column; /* one of these two is NULL */
    const char *event;
    gboolean counts_samples; /* and does not weigh them */
} CbMeasure;

/* Those that the view has for all of its regions or samples, the wanted one first. NULL if that is
 * not among them. The caller frees the array. */
GArray *cb_measures_list(const CbView *view, const char *wanted, GError **error);

/* Such as "cpu-clock (sampled, ns)", safe for a terminal. The caller frees it. */
char *cb_measure_describe(const CbMeasure *measure);

/* What tells two calls apart. */
typedef enum {
    /* As in a report. Names are raw, and nodes borrow the view's figures in place of the regions'
     * measures. If there are regions, the samples outside them have a node to themselves. */
    CB_CALLS_BY_REGION,
    /* Names alone, as other tools see them: safe for a terminal, and never empty. Each node's
     * `flat` is its name's node in `names`. */
    CB_CALLS_BY_NAME,
    CB_CALLS_BY_LINE, /* the same, and a frame's file and line too */
} CbCallIdentity;

/* Read its members freely. */
typedef struct {
    const CbView *view;
    const GArray *measures; /* CbMeasure */
    /* It has a cost for each measure, and one more for cb_call_count. The view's lines come first.
     */
    CbTree *tree;
    guint n_of_view;
    CbTree *names;     /* a child of the root for each name; NULL if by region */
    CbProfile *labels; /* owns the paths and frames, which have no callers */
} CbCallTree;

/* The view must not be flat or hide lines. It and the measures must outlive the result. */
CbCallTree *cb_call_tree_new(const CbView *view, const GArray *measures, CbCallIdentity by);
void cb_call_tree_free(CbCallTree *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbCallTree, cb_call_tree_free)

/* These take a node of the tree or of its names. All but frames have no module. */
const char *cb_call_name(const CbTreeNode *call);
const char *cb_call_module(const CbTreeNode *call);

static inline gboolean cb_call_is_region(const CbTreeNode *call)
{
    return call->level == CB_LEVEL_REGION && call->path;
}

/* The file and line of a frame; all zero for anything else. */
const CbFrame *cb_call_site(const CbTreeNode *call);

/* A region's visits, or the samples that a frame is part of. */
uint64_t cb_call_count(const CbCallTree *calls, const CbTreeNode *call);
