#include "tools/session/end_report.h"

static void format(const CbDetails *wanted, const CbProfile *profile, const char *file,
                   CbTerminal terminal, FILE *out)
{
    g_autoptr(CbReport) report = cb_report_new(CB_BY_PROGRAM, FALSE, FALSE);
    report->merge_values = wanted->loop_summary || wanted->loop_series;
    cb_report_add(report, profile, file);
    g_autoptr(CbView) view =
        cb_view_new(report, &(CbViewOptions){.sort = cb_column_find("inclusive")});
    g_autoptr(GPtrArray) columns =
        wanted->stats ? cb_columns_parse("count,inclusive,percent,self,min,mean,max", NULL) : NULL;

    CbFormatOptions options = cb_describe_terminal(-1);
    options.colour = terminal.colour;
    options.width = terminal.width;
    options.columns = columns;
    options.io_rates = wanted->io_rates;
    options.loop_summary = wanted->loop_summary;
    options.loop_series = wanted->loop_series;
    options.loops = wanted->loops;
    options.subject = wanted->subject;
    if (wanted->subject != CB_SHOW_REGIONS && !cb_format_check(view, &options, NULL)) {
        fputs(cb_subject_is_sampled(wanted->subject)
                  ? "Too little ran for a sample to be taken.\n\n"
              : wanted->subject == CB_SHOW_MPI          ? "No MPI call was recorded.\n\n"
              : cb_subject_is_parallel(wanted->subject) ? "No parallel region was recorded.\n\n"
                                                        : "Nothing was counted.\n\n",
              out);
        options.subject = CB_SHOW_REGIONS;
    }
    cb_format_tree(view, &options, out);
}

void cb_end_report_append(GString *text, const CbDetails *wanted, const CbProfile *profile,
                          const char *file, CbTerminal terminal)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return;
    format(wanted, profile, file, terminal, out);
    fclose(out);
    g_string_append_len(text, bytes, (gssize)size);
}
