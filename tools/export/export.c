#include "tools/export/export.h"

#include "loader/base/lists.h"
#include "loader/base/text.h"
#include "tools/analysis/columns.h"
#include "tools/analysis/warnings.h"

static void warn_of_estimates(const CbExport *job, const CbView *view, const GArray *measures)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint m = 0; m < measures->len; m++) {
        const CbMeasure *measure = &g_array_index(measures, CbMeasure, m);
        if (measure->column && cb_column_is_inferred(measure->column, &view->whole))
            cb_warnings_add(job->warnings, "The values of %s are estimates.", measure->name);
        else if (measure->column && cb_counter_is_estimate(measure->column, &view->whole))
            g_ptr_array_add(names, (gpointer)measure->name);
    }
    g_autofree char *list = cb_names_to_text(names);
    if (names->len > 0)
        cb_warnings_add(job->warnings, "Partly estimates, since they shared the hardware: %s.",
                        list);
}

gboolean cb_export_read(const CbExport *job, CbCallIdentity by, CbExportInput *input,
                        GError **error)
{
    CbReport *report = input->report = cb_report_new(job->by, FALSE, job->nest_threads);
    report->merge_values = TRUE;
    if (!job->read_each(job->paths, job->show_progress, cb_report_read, report, error))
        return FALSE;
    g_auto(GStrv) warnings = cb_report_warnings(report);
    cb_append_strv(job->warnings, warnings);

    input->view = cb_view_new(report, &(CbViewOptions){0});
    input->measures = cb_measures_list(input->view, job->event, error);
    if (!input->measures)
        return FALSE;
    warn_of_estimates(job, input->view, input->measures);
    input->calls = cb_call_tree_new(input->view, input->measures, by);
    const char *command = cb_report_text(report, "command");
    input->command = command ? cb_text_for_terminal(command) : NULL;
    return TRUE;
}

void cb_export_input_clear(CbExportInput *input)
{
    g_clear_pointer(&input->calls, cb_call_tree_free);
    g_clear_pointer(&input->measures, g_array_unref);
    cb_view_free(input->view);
    cb_report_free(input->report);
    g_free(input->command);
}
