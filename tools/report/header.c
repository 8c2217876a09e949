#include "tools/report/header.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/report/grid.h"

#include <string.h>

static const char *meta_text(const CbReport *report, const char *key)
{
    const CbMeta *meta = cb_report_meta(report, key);
    return meta && meta->text && *meta->text ? meta->text : NULL;
}

static void print_title(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    const char *command = meta_text(report, "command");
    const char *caliper = meta_text(report, "cali.caliper.version");
    g_autoptr(GString) title = g_string_new(NULL);
    if (report->files->len > 1)
        g_string_printf(title, "%u recordings%s", report->files->len, command ? " of " : "");
    if (command)
        g_string_append(title, command);
    else if (report->files->len == 1)
        g_string_append(title, strcmp(report->files->pdata[0], "-") == 0 ? "standard input"
                                                                         : report->files->pdata[0]);
    if (!command && caliper)
        g_string_append_printf(title, " (Caliper %s)", caliper);

    g_autofree char *safe = cb_text_for_terminal(title->str);
    g_autofree char *fitted = cb_text_shorten(safe, options->width ? options->width : SIZE_MAX);
    cb_print_text(fitted, 0, CB_STYLE_TITLE, options, out);
}

static void add_count(GPtrArray *facts, uint64_t count, const char *one, const char *many)
{
    if (count > 0)
        g_ptr_array_add(facts, cb_format_count_of(count, one, many));
}

static void print_facts(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GPtrArray) facts = g_ptr_array_new_with_free_func(g_free);
    const CbMeta *duration = cb_report_meta(report, "duration_ns");
    if (duration && !duration->text) {
        g_autofree char *elapsed = cb_format_duration(duration->number);
        const gboolean several = cb_intervals_n_recordings(report->intervals) > 1;
        g_ptr_array_add(facts,
                        g_strconcat(elapsed, " elapsed", several ? " (the longest)" : "", NULL));
    }
    add_count(facts, g_hash_table_size(report->ranks), "rank", "ranks");
    if (report->n_processes > 1)
        add_count(facts, report->n_processes, "process", "processes");
    add_count(facts, report->n_threads, "thread", "threads");
    if (meta_text(report, "host"))
        g_ptr_array_add(facts, g_strconcat("on ", meta_text(report, "host"), NULL));
    if (meta_text(report, "start"))
        g_ptr_array_add(facts, g_strconcat("from ", meta_text(report, "start"), NULL));
    if (facts->len == 0)
        return;

    g_ptr_array_add(facts, NULL);
    g_autofree char *joined = g_strjoinv(", ", (char **)facts->pdata);
    g_autofree char *safe = cb_text_for_terminal(joined);
    cb_print_text(safe, 0, CB_STYLE_PLAIN, options, out);
}

static void print_globals(const CbReport *report, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GPtrArray) globals = cb_report_globals(report);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < globals->len; i++) {
        const CbGlobal *global = globals->pdata[i];
        g_autofree char *value = cb_value_to_text(global->type, global->value);
        g_string_append_printf(line, "%s%s=%s", i > 0 ? ", " : "", global->attribute, value);
    }
    g_autofree char *safe = cb_text_for_terminal(line->str);
    if (*safe)
        cb_print_text(safe, 0, CB_STYLE_PLAIN, options, out);
}

void cb_print_header(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    const CbReport *report = view->report;
    print_title(report, options, out);
    print_facts(report, options, out);
    print_globals(report, options, out);
    if (view->total_ns == 0 || options->loop_summary || options->loop_series ||
        options->subject != CB_SHOW_REGIONS)
        return;

    g_autofree char *total = cb_format_duration(view->total_ns);
    const char *summed = report->n_threads == 1                 ? ""
                         : report->n_threads > 1                ? ", summed over threads"
                         : g_hash_table_size(report->ranks) > 1 ? ", summed over ranks"
                                                                : ", summed over any threads";
    g_autofree char *sentence = g_strdup_printf("100%% = %s in regions%s", total, summed);
    cb_print_text(sentence, 0, CB_STYLE_PLAIN, options, out);
}
