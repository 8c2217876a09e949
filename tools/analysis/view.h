/* The lines of a report, with their inclusive sums, sorted and cut. Every format prints these. */
#pragma once

#include "tools/analysis/columns.h"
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

typedef struct CbViewLine {
    const struct CbViewLine *parent;
    const CbPath *path;    /* of depth 1 in a flat report */
    const CbGroup *values; /* of the --group-by attributes; a parent has the same */
    CbFigures figures;
    GPtrArray *children; /* NULL if it has none */
} CbViewLine;

typedef struct {
    const CbThread *group;
    uint64_t time_ns;
    GPtrArray *lines;  /* CbViewLine: those to show, each before its children */
    CbFigures outside; /* of what happened outside every region: its tallies alone are known */
} CbSection;

/* Read its members freely; they are the view's. */
typedef struct {
    const CbReport *report;
    CbViewOptions options;
    GPtrArray *sections; /* CbSection, one for each group */
    uint64_t total_ns;   /* the time in regions, summed over all threads: 100% */
    uint64_t n_hidden;   /* lines that the options left out */
    CbFigures whole;     /* the same as a section's `outside`, for everything */
    gboolean has_regions;
    gboolean merges_ranks;
    /* The names that the lines have values of. */
    GPtrArray *attributes;
    GPtrArray *quantities;
    GPtrArray *all_lines;
} CbView;

/* The report must outlive the view. */
CbView *cb_view_new(const CbReport *report, const CbViewOptions *options);
void cb_view_free(CbView *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbView, cb_view_free)
