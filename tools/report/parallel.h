/* The parts of a report on a parallel job. */
#pragma once

#include "tools/analysis/delays.h"
#include "tools/report/grid.h"

#include <jansson.h>

/* ---- Tables of figures (figure_table.c) ---- */

/* A grid whose rows each have figures, and whose columns are the widest list that fits. */
typedef struct {
    CbGrid *grid;
    const CbFormatOptions *options;
    GPtrArray *rows; /* CbFigures, which must outlive it */
} CbFigureTable;

CbFigureTable cb_figure_table_new(const char *heading, const CbFormatOptions *options);
/* Takes the label and the tag, as cb_grid_add_row does. */
void cb_figure_table_add(CbFigureTable *table, uint32_t depth, char *label, char *tag,
                         const CbFigures *figures);
/* Prints and frees it. The layouts end with one that needs no room for labels. A column may be
 * followed by "=HEADING". */
void cb_figure_table_finish(CbFigureTable *table, const CbGridLayout *layouts, FILE *out);

/* An empty line and a paragraph. */
G_GNUC_PRINTF(4, 5)
void cb_print_paragraph(CbStyle style, const CbFormatOptions *options, FILE *out,
                        const char *format, ...);

/* ---- MPI calls and OpenMP's parallel regions (runtimes.c) ---- */

/* Whether the column is a counter that these tables show in place of the general one. */
gboolean cb_column_is_of_runtime(const CbColumn *column);

/* For the ordinary report: the costliest MPI functions, and the parallel regions. */
void cb_print_runtimes(const CbView *view, const CbFormatOptions *options, FILE *out);
/* The ranks' time in MPI, and each function's time and traffic by the region that called it. */
void cb_print_mpi(const CbView *view, const CbFormatOptions *options, FILE *out);
void cb_print_parallel_regions(const CbView *view, const CbFormatOptions *options, FILE *out);

/* ---- Efficiencies (efficiency.c) ---- */

#define CB_WHOLE_JOB_LABEL "(whole job)"
#define CB_WHOLE_SECTION_LABEL "(whole run)"

/* cb_format_check for these subjects. */
gboolean cb_parallel_check(const CbView *view, CbSubject subject, GError **error);

/* What the three factors mean here. The caller frees it. */
char *cb_efficiency_legend(const CbView *view);
/* With `only_whole`, just the job's. */
void cb_print_efficiency(const CbView *view, const CbFormatOptions *options, gboolean as_tree,
                         gboolean only_whole, FILE *out);
/* A new object, or NULL if there are none. */
json_t *cb_efficiency_json(const CbFigures *figures);

/* ---- Delays (delays.c) ---- */

#define CB_N_DELAY_CELLS 5

/* A region, or one of its late ranks, as people read it. */
typedef struct {
    uint32_t depth;
    char *label;
    gboolean is_path;
    /* The waiting caused, its share, and the shares of computing, blocked and no CPU, or NULL. */
    char *cells[CB_N_DELAY_CELLS];
} CbDelayRow;

/* `top` is as in CbFormatOptions. The caller frees the array, and with it the texts. */
GArray *cb_delay_rows(const CbView *view, guint top);
/* A sentence or two, for the caller to free; NULL without MPI. */
char *cb_delays_summary(const CbView *view);

void cb_print_delays(const CbView *view, const CbFormatOptions *options, FILE *out);
void cb_delays_csv(const CbView *view, const CbFormatOptions *options, FILE *out);
json_t *cb_delay_json(const CbDelay *delay); /* a new object */
/* The members of the report's object that hold them, each after a comma. */
void cb_delays_json(const CbView *view, const CbFormatOptions *options, FILE *out);
