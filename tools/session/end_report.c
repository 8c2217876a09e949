#include "tools/session/end_report.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct CbEndReport {
    const CbConfigReport *wanted;
    char *destination;
    CbOutput *output; /* NULL for a standard stream */
    int fd;
    CbSubject subject;
};

CbEndReport *cb_end_report_open(const CbConfigReport *wanted, const char *destination, pid_t pid,
                                GError **error)
{
    CbEndReport report = {.wanted = wanted,
                          .subject = wanted->subject,
                          .fd = g_str_equal(destination, "stdout") ? STDOUT_FILENO : STDERR_FILENO};
    if (report.fd == STDERR_FILENO && !g_str_equal(destination, "stderr")) {
        const CbCaller caller = cb_caller();
        g_autoptr(CbOutput) output =
            cb_output_reserve(destination, pid, caller.uid, caller.gid, error);
        if (!output || (report.fd = cb_output_stream(output, error)) < 0)
            return NULL;
        report.output = g_steal_pointer(&output);
    }
    report.destination = g_strdup(destination);
    return g_memdup2(&report, sizeof report);
}

CbEndReport *cb_end_report_of(CbSubject subject)
{
    static const CbConfigReport plain = {.output = "stdout", .across_ranks = TRUE};
    CbEndReport *report = cb_end_report_open(&plain, "stdout", 0, NULL);
    report->subject = subject;
    return report;
}

void cb_end_report_free(CbEndReport *report)
{
    cb_output_free(report->output);
    g_free(report->destination);
    g_free(report);
}

static void format(const CbEndReport *end, const CbProfile *profile, const char *file,
                   const CbTerminal *streams, FILE *out)
{
    const CbConfigReport *wanted = end->wanted;
    g_autoptr(CbReport) report = cb_report_new(CB_BY_PROGRAM, FALSE, FALSE);
    report->merge_values = wanted->loop_summary || wanted->loop_series;
    cb_report_add(report, profile, file);
    g_autoptr(CbView) view =
        cb_view_new(report, &(CbViewOptions){.sort = cb_column_find("inclusive")});
    g_autoptr(GPtrArray) columns =
        wanted->stats ? cb_columns_parse("count,inclusive,percent,self,min,mean,max", NULL) : NULL;

    CbFormatOptions options = cb_describe_terminal(end->fd);
    if (streams && !end->output) {
        options.colour = streams[end->fd == STDERR_FILENO].colour;
        options.width = streams[end->fd == STDERR_FILENO].width;
    }
    options.columns = columns;
    options.io_rates = wanted->io_rates;
    options.loop_summary = wanted->loop_summary;
    options.loop_series = wanted->loop_series;
    options.loops = wanted->loops;
    options.subject = end->subject;
    if (end->subject != CB_SHOW_REGIONS && !cb_format_check(view, &options, NULL)) {
        fputs(cb_subject_is_sampled(end->subject) ? "Too little ran for a sample to be taken.\n\n"
              : end->subject == CB_SHOW_MPI       ? "No MPI call was recorded.\n\n"
              : cb_subject_is_parallel(end->subject) ? "No parallel region was recorded.\n\n"
                                                     : "Nothing was counted.\n\n",
              out);
        options.subject = CB_SHOW_REGIONS;
    }
    cb_format_tree(view, &options, out);
}

/* In one piece, so that the reports of ranks that share a stream are not mixed line by line. */
static gboolean deliver(const CbEndReport *report, const char *text, size_t size, GError **error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = write(report->fd, text + done, size - done);
        if (n < 0)
            return cb_fail(
                error,
                "cannot write the report to %s: %s; `cali-bpf report` prints it from the recording",
                report->destination, g_strerror(errno));
        done += (size_t)n;
    }
    if (!report->output)
        return TRUE;
    if (!cb_output_publish(report->output, error))
        return FALSE;
    cb_say_if_renamed(report->output);
    return TRUE;
}

gboolean cb_end_reports_print(const GPtrArray *reports, const CbProfile *profile, const char *file,
                              const CbTerminal *streams, GError **error)
{
    g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < reports->len; i++) {
        const CbEndReport *first = reports->pdata[i];
        if (!g_hash_table_add(done, first->destination))
            continue;
        g_autofree char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        if (!out)
            return cb_fail(error, "cannot make the report: %s", g_strerror(errno));
        for (guint r = i; r < reports->len; r++) {
            const CbEndReport *report = reports->pdata[r];
            if (g_str_equal(report->destination, first->destination)) {
                fputs(r > i ? "\n" : "", out);
                format(report, profile, file, streams, out);
            }
        }
        fclose(out);
        if (!deliver(first, text, size, error))
            return FALSE;
    }
    return TRUE;
}

void cb_end_reports_append(GString *text, const GPtrArray *wanted, const CbProfile *profile,
                           const char *file)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    if (!out)
        return;
    for (guint i = 0; i < wanted->len; i++) {
        fputs(i > 0 ? "\n" : "", out);
        format(&(CbEndReport){.wanted = wanted->pdata[i], .fd = -1}, profile, file, NULL, out);
    }
    fclose(out);
    g_string_append_len(text, bytes, (gssize)size);
}

const CbConfigReport *cb_end_report_wanted(const CbEndReport *report)
{
    return report->wanted;
}

const CbOutput *cb_end_report_file(const CbEndReport *report)
{
    return report->output;
}

gboolean cb_end_reports_are_seen(const GPtrArray *reports)
{
    for (guint i = 0; i < reports->len; i++)
        if (!((const CbEndReport *)reports->pdata[i])->output)
            return TRUE;
    return FALSE;
}
