#include "tools/export/export.h"

#define OF_CALLS (CB_EXPORT_BY | CB_EXPORT_EVENT)

const CbExportFormat cb_export_formats[] = {
    {"callgrind", cb_export_callgrind, OF_CALLS, FALSE, "For KCachegrind and callgrind_annotate"},
    {"folded", cb_export_folded, OF_CALLS, FALSE, "A stack a line, for flame graphs"},
    {"pprof", cb_export_pprof, OF_CALLS, TRUE, "For 'go tool pprof'"},
    {"perfetto", cb_export_perfetto, 0, FALSE, "A trace's timeline, for ui.perfetto.dev"},
    {"dot", cb_export_dot, OF_CALLS | CB_EXPORT_MIN_PERCENT, FALSE, "A call graph, for Graphviz"},
    {"html", cb_export_html, OF_CALLS, FALSE, "One page to open in a browser, or to mail"},
    {0},
};

CbReport *cb_export_report(const CbExport *job, GError **error)
{
    g_autoptr(CbReport) report = cb_report_new(job->by, FALSE, job->nest_threads);
    report->merge_values = TRUE;
    if (!job->read_each(job->paths, job->show_progress, cb_report_read, report, error))
        return NULL;
    g_auto(GStrv) remarks = cb_report_warnings(report);
    g_strv_builder_addv(job->remarks, (const char **)remarks);
    return g_steal_pointer(&report);
}
