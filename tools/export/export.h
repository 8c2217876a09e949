/*
 * Recordings in other tools' formats.
 *
 * Perfetto's is a timeline, which timeline.h makes from a trace's records as they are read. The
 * others are of calls. For those the files are added up into a report, with --group-by's rows
 * merged, and analysis/calls.h hangs the samples below their regions. Folded stacks and pprof
 * write each node of that tree with its stack. Callgrind and dot want one vertex for each name,
 * which graph.h gives them.
 *
 * A format is one file here, and one line in the table of cli/cmd_export.c.
 */
#pragma once

#include "tools/analysis/calls.h"

#include <stdio.h>

typedef gboolean CbExportRead(const char *path, const CbProgress *progress, gboolean *truncated,
                              void *data, GError **error);

typedef struct {
    char **paths;
    /* Calls `read` for each of the paths in turn, until one fails. */
    gboolean (*read_each)(char **paths, gboolean show_progress, CbExportRead *read, void *data,
                          GError **error);
    gboolean show_progress;
    CbGrouping by;
    gboolean nest_threads;
    const char *event; /* NULL: the samples if there are any, and else the regions' time */
    double min_percent;
    const char *options; /* of the recipe spot, or NULL */
    GPtrArray *warnings; /* takes sentences for the user */
} CbExport;

/* Writes nothing if the recordings are of no use to it. The caller checks `out` for errors. */
typedef gboolean CbExportWrite(const CbExport *job, FILE *out, GError **error);

CbExportWrite cb_export_cali;
CbExportWrite cb_export_callgrind;
CbExportWrite cb_export_dot;
CbExportWrite cb_export_folded;
CbExportWrite cb_export_perfetto;
CbExportWrite cb_export_pprof;

/* A job's files as a tree of calls, with all that the tree rests on. */
typedef struct {
    CbReport *report;
    CbView *view;
    GArray *measures; /* CbMeasure, the one to show first */
    CbCallTree *calls;
    char *command; /* that was recorded, safe for a terminal; NULL if unknown */
} CbExportInput;

/* Adds the report's warnings to the job's. The caller clears `input`, also after a failure. */
gboolean cb_export_read(const CbExport *job, CbCallIdentity by, CbExportInput *input,
                        GError **error);
void cb_export_input_clear(CbExportInput *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CbExportInput, cb_export_input_clear)
