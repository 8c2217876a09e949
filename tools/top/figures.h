/* The columns of `top`. A loop's calls and percentiles are those of its iterations. */
#pragma once

#include "tools/analysis/columns.h"

/* From left to right. */
typedef enum {
    CB_FIGURE_RATE,
    CB_FIGURE_CALLS,
    CB_FIGURE_INCLUSIVE_SHARE,
    CB_FIGURE_SELF_SHARE,
    CB_FIGURE_INCLUSIVE,
    CB_FIGURE_SELF,
    CB_FIGURE_P50,
    CB_FIGURE_P99,
    CB_FIGURE_CPU_SHARE,
    CB_FIGURE_WAIT_SHARE,
    CB_FIGURE_BLOCKED,
    CB_FIGURE_RUNQUEUE,
    CB_N_FIGURES
} CbFigure;

/* A narrow screen has room for the first of these. */
extern const CbFigure cb_figures_by_importance[CB_N_FIGURES];

const CbColumn *cb_figure_column(CbFigure figure);

/* "-" if it was not measured. `duration_ns` is 0 if unknown. The caller frees the text. */
char *cb_figure_text(CbFigure figure, const CbFigures *figures, uint64_t duration_ns);

gboolean cb_figures_are_of_iterations(const CbFigures *figures);
