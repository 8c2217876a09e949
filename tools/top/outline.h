/* The columns of `top`, and the lines of the region tree that folding and filtering leave. */
#pragma once

#include "tools/analysis/view.h"

/* From left to right. A loop's calls and percentiles are those of its iterations. */
typedef enum {
    CB_TOP_RATE,
    CB_TOP_CALLS,
    CB_TOP_INCLUSIVE_SHARE,
    CB_TOP_SELF_SHARE,
    CB_TOP_INCLUSIVE,
    CB_TOP_SELF,
    CB_TOP_P50,
    CB_TOP_P99,
    CB_TOP_CPU_SHARE,
    CB_TOP_WAIT_SHARE,
    CB_TOP_BLOCKED,
    CB_TOP_RUNQUEUE,
    CB_TOP_MPI_RATE, /* only where there are MPI calls */
    CB_N_TOP_COLUMNS
} CbTopColumn;

/* A narrow screen has room for the first of these. */
extern const CbTopColumn cb_top_columns_by_importance[CB_N_TOP_COLUMNS];

const CbColumn *cb_top_column(CbTopColumn id);

/* "-" if it was not measured. `duration_ns` is 0 if unknown. The caller frees the text. */
char *cb_top_cell(CbTopColumn id, const CbFigures *figures, uint64_t duration_ns);

gboolean cb_figures_are_of_iterations(const CbFigures *figures);

typedef struct {
    unsigned sort; /* a CbTopColumn; CB_N_TOP_COLUMNS sorts by name */
    gboolean flat;
    char *filter;       /* part of a name, in any case; or NULL */
    GHashTable *folded; /* a set of keys */
} CbOutlineOptions;

typedef struct {
    uint64_t key; /* the same for the same line of another outline */
    uint32_t level;
    gboolean has_children, folded;
    const CbTreeNode *region; /* NULL for the heading of a program, or of attributes' values */
    const char *heading;
} CbOutlineLine;

typedef struct {
    GArray *lines; /* CbOutlineLine */
    CbReport *report;
    CbView *view;
    GPtrArray *headings;
} CbOutline;

/* Keeps nothing of its arguments. */
CbOutline *cb_outline_new(const CbProfile *profile, const CbOutlineOptions *options);
void cb_outline_free(CbOutline *outline);

/* `column` is as CbOutlineOptions.sort. */
static inline gboolean cb_outline_has_column(const CbOutline *outline, unsigned column)
{
    return column != CB_TOP_MPI_RATE || (outline && outline->report->teams->has_mpi);
}
