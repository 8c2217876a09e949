/* Rows in aligned columns, for the table and the tree. libsmartcols draws them. */
#pragma once

#include "tools/query/printer.h"

typedef struct {
    const CbRecord *row; /* NULL for a line that has only its label */
    const char *label;   /* for a first column; NULL in every line of a table */
    uint32_t level;      /* how far the label is indented */
} CbSheetLine;

/* `columns` are some of the printer's layout. Obeys the options column-width and print-globals. */
void cb_sheet_print(CbPrinter *printer, const char *label_title, const GPtrArray *columns,
                    const GArray *lines);
