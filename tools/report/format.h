/*
 * The formats of a report. Each prints the lines of a view (analysis/view.h) as they are: sums,
 * order and cuts were decided there, and analysis/columns.h gives every number its name and unit.
 *
 * text.c prints for people: a header, the regions, loops, counters and hot functions (parts.h), and
 * the warnings. It tries ever narrower sets of columns until grid.h says that one fits the
 * terminal. csv.c and json.c print whole numbers for programs, a region at a time. cells.h makes
 * other people's text safe for each of these, and the other commands print through it too.
 *
 * Each format writes to a stream, which the caller checks for errors.
 */
#pragma once

#include "tools/analysis/view.h"

#include <stdio.h>

/* What a report is about. */
typedef enum {
    CB_SHOW_REGIONS, /* with their counters and hot functions; functions if there are no regions */
    CB_SHOW_COUNTERS,
    CB_SHOW_MPI,        /* its calls, and then the job's efficiencies and the delays */
    CB_SHOW_EFFICIENCY, /* of each region, and then the delays */
    CB_SHOW_DELAYS,
    CB_SHOW_FUNCTIONS, /* self and inclusive cost */
    CB_SHOW_CALLERS,   /* and callees, of `function` */
    CB_SHOW_LINES,     /* by region, function and line */
    CB_SHOW_SOURCE,
    CB_SHOW_STACKS, /* by region */
} CbSubject;

static inline gboolean cb_subject_is_sampled(CbSubject subject)
{
    return subject >= CB_SHOW_FUNCTIONS;
}

static inline gboolean cb_subject_is_parallel(CbSubject subject)
{
    return subject >= CB_SHOW_MPI && subject <= CB_SHOW_DELAYS;
}

typedef struct {
    const GPtrArray *columns; /* CbColumn; NULL for the format's own choice */
    size_t width;             /* to fit; 0 if there is no limit */
    gboolean colour;
    gboolean unicode; /* whether tree lines may be drawn with more than ASCII */
    gboolean io_rates;
    /* With either of these, the report is of loops. */
    gboolean loop_summary;
    gboolean loop_series;
    char **loops; /* the names of those to show; NULL: all */
    CbSubject subject;
    const char *event;    /* whose samples to show; NULL: as cb_choose_event does */
    const char *function; /* a name or a glob */
    guint top;            /* the length of each list; 0: the format's own choice */
    gboolean by_inclusive;
    const char *source_directory; /* where to look first; may be NULL */
} CbFormatOptions;

/* Fails if the view lacks what the options ask for. The formats then show none of it. */
gboolean cb_format_check(const CbView *view, const CbFormatOptions *options, GError **error);

/* The report's warnings, and those on its subject. The caller frees the list. */
GStrv cb_format_warnings(const CbView *view, const CbFormatOptions *options);

/* For people: a header, the regions, the loops' iterations and the warnings. */
void cb_format_tree(const CbView *view, const CbFormatOptions *options, FILE *out);
/* The same, with a whole path on each line. */
void cb_format_table(const CbView *view, const CbFormatOptions *options, FILE *out);
/* One table: the regions, the loops' series, or the subject. */
void cb_format_csv(const CbView *view, const CbFormatOptions *options, FILE *out);
/* The regions and their functions whatever the options, and then the subject. */
void cb_format_json(const CbView *view, const CbFormatOptions *options, FILE *out);

/* The lines above the regions: what ran, for how long, and what the percentages are of. */
void cb_print_header(const CbView *view, const CbFormatOptions *options, FILE *out);
