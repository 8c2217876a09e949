/* The formats of a report. Each writes to a stream, which the caller checks for errors. */
#pragma once

#include "tools/report/view.h"

#include <stdio.h>

typedef struct {
    const GPtrArray *columns; /* CbColumn; NULL for the format's own choice */
    size_t width;             /* to fit; 0 if there is no limit */
    gboolean colour;
    gboolean unicode; /* whether tree lines may be drawn with more than ASCII */
    /* With either of these, the report is of loops. */
    gboolean loop_summary;
    gboolean loop_series;
    char **loops; /* the names of those to show; NULL: all */
} CbFormatOptions;

/* For people: a header, the regions, the loops' iterations and the remarks. */
void cb_format_tree(const CbView *view, const CbFormatOptions *options, FILE *out);
/* The same, with a whole path on each line. */
void cb_format_table(const CbView *view, const CbFormatOptions *options, FILE *out);
/* The regions alone, or the loops' series. */
void cb_format_csv(const CbView *view, const CbFormatOptions *options, FILE *out);
/* Everything, whatever the options. */
void cb_format_json(const CbView *view, const CbFormatOptions *options, FILE *out);
