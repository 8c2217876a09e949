/* A table of labelled rows of numbers that fits a width. Labels give way, numbers never do. */
#pragma once

#include "tools/report/format.h"

typedef enum {
    CB_STYLE_PLAIN,
    CB_STYLE_TITLE,
    CB_STYLE_HOT,
    CB_STYLE_FAINT,
} CbStyle;

/* One of a list, widest first. The first that fits is taken; without a width to fit, the second. */
typedef struct {
    const char *columns;
    size_t enough; /* for the labels, which may then be cut */
    gboolean tight;
} CbGridLayout;

typedef struct CbGrid CbGrid;

/* The options must outlive the grid. */
CbGrid *cb_grid_new(const char *heading, const CbFormatOptions *options);
void cb_grid_free(CbGrid *grid);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbGrid, cb_grid_free)

/* Add all the rows first, each after its parent; `depth` is 1 for a root. The label is safe for a
 * terminal. The tag, which may be NULL, follows it and is never cut. Takes both. */
void cb_grid_add_row(CbGrid *grid, uint32_t depth, char *label, char *tag, CbStyle style);

/* A line of text between rows, after an empty line. Takes the text. */
void cb_grid_add_title(CbGrid *grid, char *title);

/* Drops any columns so far. Tight ones have one space between them, not two. */
void cb_grid_start_columns(CbGrid *grid, gboolean tight);

/* `cells` has a string for each row that is not a title, or NULL where there is no value. Takes
 * it. A column without any value is left out. */
void cb_grid_add_column(CbGrid *grid, const char *heading, GPtrArray *cells);

/* Whether the columns leave the labels all they need, or `enough` columns. */
gboolean cb_grid_fits(const CbGrid *grid, size_t enough);

void cb_grid_print(const CbGrid *grid, FILE *out);

/* A paragraph, wrapped to the width. */
void cb_print_text(const char *text, size_t indent, CbStyle style, const CbFormatOptions *options,
                   FILE *out);
