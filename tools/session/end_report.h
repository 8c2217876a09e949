/* A report that --config, or a command such as fprof, asks for at the end of a recording. */
#pragma once

#include "tools/session/recipes.h"
#include "tools/session/session.h"

typedef struct CbEndReport CbEndReport;

/* Checks now that `destination` (stdout, stderr or a file) can be written. `wanted` must outlive
 * the result. `pid` is as for cb_output_reserve. */
CbEndReport *cb_end_report_open(const CbConfigReport *wanted, const char *destination, pid_t pid,
                                GError **error);
/* One on stdout. */
CbEndReport *cb_end_report_of(CbSubject subject);
void cb_end_report_free(CbEndReport *report);

/* Prints CbEndReports, those with one destination one after the other. `file` is the recording.
 * `streams` describes the stdout and stderr that they are meant for; NULL: this process's own. */
gboolean cb_end_reports_print(const GPtrArray *reports, const CbProfile *profile, const char *file,
                              const CbTerminal *streams, GError **error);

/* The text of CbConfigReports, one after the other, whatever their destinations. */
void cb_end_reports_append(GString *text, const GPtrArray *wanted, const CbProfile *profile,
                           const char *file);

const CbConfigReport *cb_end_report_wanted(const CbEndReport *report);
/* NULL for a standard stream. */
const CbOutput *cb_end_report_file(const CbEndReport *report);

/* Whether one of them goes to a standard stream, and so shows the profile's warnings. */
gboolean cb_end_reports_are_seen(const GPtrArray *reports);
