/* The lines of a report, with their inclusive sums, sorted and cut. Every format prints these. */
#pragma once

#include "tools/analysis/report.h"

/* How far the sort reaches past siblings. */
typedef enum {
    CB_SORT_SIBLINGS, /* --group-by's groups go by their values, and sections by their numbers */
    CB_SORT_GROUPS,   /* both go by their first lines */
    CB_SORT_ROOTS,    /* and the outermost lines of all groups are siblings */
} CbSortReach;

typedef struct {
    const CbColumn *sort; /* siblings go by this, the largest first; NULL: by name */
    uint32_t depth;       /* 0: no limit */
    double min_percent;   /* of inclusive time */
    CbSortReach reach;
} CbViewOptions;

/* Read its members freely; they are the view's. */
typedef struct {
    const CbReport *report;
    CbViewOptions options;
    GPtrArray *sections; /* CbSection, in the order to show them */
    gboolean has_titles; /* whether they need any */
    uint64_t total_ns;   /* the time in regions, summed over all threads: 100% */
    uint64_t n_hidden;   /* lines that the options left out */
    CbFigures whole;     /* the same as a section's `outside`, for everything */
    gboolean has_regions;
    gboolean merges_ranks;
    GArray *rank_mpi; /* CbRankMpi (efficiency.h), by rank */
    /* The names that the lines have values of. */
    GPtrArray *attributes;
    GPtrArray *quantities;
    GPtrArray *file_columns; /* see attributes.h */
    CbTree *names; /* in a flat report the lines are of this tree, with paths of depth 1 */
} CbView;

/* Sums and sorts the report's own tree: a report has one view, is complete by then, and outlives
 * it. */
CbView *cb_view_new(CbReport *report, const CbViewOptions *options);
void cb_view_free(CbView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbView, cb_view_free)

/* The --group-by values of a line. */
static inline const CbGroup *cb_line_values(const CbTreeNode *line)
{
    return line->top->values;
}

/* A loop of a time series of Caliper's that has no place among the regions. */
static inline gboolean cb_line_is_only_series(const CbTreeNode *line)
{
    const CbMetrics *own = &line->figures->own;
    return own->series.n_spans > 0 && own->unknown & CB_UNKNOWN_COUNT &&
           own->unknown & CB_UNKNOWN_INCLUSIVE && !line->first_child;
}

static inline uint64_t cb_section_time_ns(const CbSection *section)
{
    return section->node->figures->inclusive.time_ns;
}
