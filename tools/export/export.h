/* Recordings in other tools' formats. A format is one file here, and one line in export.c. */
#pragma once

#include "loader/base/lines.h"
#include "tools/analysis/report.h"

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
    GStrvBuilder *remarks; /* takes sentences for the user */
} CbExport;

/* The options that mean something to a format. */
typedef enum {
    CB_EXPORT_BY = 1 << 0, /* and nest_threads */
    CB_EXPORT_EVENT = 1 << 1,
    CB_EXPORT_MIN_PERCENT = 1 << 2,
} CbExportOptions;

/* Writes nothing if the recordings are of no use to it. The caller checks `out` for errors. */
typedef gboolean CbExportWrite(const CbExport *job, FILE *out, GError **error);

typedef struct {
    const char *name;
    CbExportWrite *write;
    unsigned options;
    gboolean is_binary;
    const char *summary;
} CbExportFormat;

/* Ends with a NULL name. */
extern const CbExportFormat cb_export_formats[];

CbExportWrite cb_export_callgrind;
CbExportWrite cb_export_dot;
CbExportWrite cb_export_folded;
CbExportWrite cb_export_html;
CbExportWrite cb_export_perfetto;
CbExportWrite cb_export_pprof;

/* All the files added up, with --group-by's rows merged. Adds the report's remarks to the job's.
 * The caller frees the result. */
CbReport *cb_export_report(const CbExport *job, GError **error);
