#include "loader/base/lists.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/columns.h"
#include "tools/report/cells.h"
#include "tools/report/format.h"
#include "tools/report/labels.h"
#include "tools/report/parallel.h"
#include "tools/report/parts.h"

#include <inttypes.h>
#include <string.h>

static void put_value(const CbColumn *column, const CbFigures *figures, FILE *out)
{
    const uint64_t percent = CB_WHOLE / 100;
    uint64_t value = 0;
    if (!cb_column_get(column, figures, &value))
        putc_unlocked(',', out);
    else if (column->unit == CB_UNIT_SHARE)
        fprintf(out, ",%" PRIu64 ".%04" PRIu64, value / percent, value % percent);
    else if (column->unit == CB_UNIT_RATIO)
        fprintf(out, ",%" PRIu64 ".%06" PRIu64, value / CB_WHOLE, value % CB_WHOLE);
    else
        fprintf(out, ",%" PRIu64, value);
}

/* `name` is for a row with no path. */
static void put_names(const CbView *view, const CbIdentity *identity, const CbPath *path,
                      const char *name, FILE *out)
{
    g_autofree char *text = cb_path_to_text(path);
    cb_csv_put_text(text, out);
    putc_unlocked(',', out);
    cb_csv_put_text(path ? path->name : name, out);
    cb_identity_put_csv(view->report, identity, out);
}

static void put_figures(const CbView *view, const CbGroup *values, const CbFigures *figures,
                        const GPtrArray *columns, gboolean with_quantities, FILE *out)
{
    for (guint i = 0; i < view->attributes->len; i++) {
        const CbGroup *value = cb_group_find(values, view->attributes->pdata[i]);
        g_autofree char *text = value ? cb_value_to_text(value->type, value->value) : NULL;
        putc_unlocked(',', out);
        if (value && cb_type_is_text(value->type))
            cb_csv_put_text(text, out);
        else if (value)
            fputs(text, out);
    }
    for (guint i = 0; i < columns->len; i++)
        put_value(columns->pdata[i], figures, out);
    for (guint q = 0; q < view->quantities->len && with_quantities; q++) {
        for (int c = 0; c < CB_N_QUANTITY_COLUMNS; c++) {
            g_autofree char *text =
                cb_quantity_text(&figures->own, view->quantities->pdata[q], c, FALSE);
            fprintf(out, ",%s", text ? text : "");
        }
    }
    for (guint c = 0; c < view->file_columns->len && with_quantities; c++) {
        g_autofree char *text =
            cb_file_column_text(&figures->own, view->file_columns->pdata[c], FALSE);
        fprintf(out, ",%s", text ? text : "");
    }
    putc_unlocked('\n', out);
}

static gboolean is_own_heading(const char *name)
{
    static const char *const names[] = {"path", "name", "file",        "rank", "program",
                                        "pid",  "tid",  "thread_name", NULL};
    for (const CbColumn *column = cb_columns(); column->name; column++)
        if (g_str_equal(name, column->name))
            return TRUE;
    return g_strv_contains(names, name) || cb_counter_column(name);
}

static void put_headings(const CbView *view, const GPtrArray *columns, gboolean with_quantities,
                         FILE *out)
{
    for (guint i = 0; i < view->attributes->len; i++) {
        const char *attribute = view->attributes->pdata[i];
        g_autofree char *name =
            g_strconcat(is_own_heading(attribute) ? "user." : "", attribute, NULL);
        putc_unlocked(',', out);
        cb_csv_put_text(name, out);
    }
    for (guint i = 0; i < columns->len; i++) {
        const char *name = ((const CbColumn *)columns->pdata[i])->name;
        putc_unlocked(',', out);
        /* A counter's name comes from the file. */
        if (strchr(name, '.'))
            cb_csv_put_text(name, out);
        else
            fputs(name, out);
    }
    for (guint q = 0; q < view->quantities->len && with_quantities; q++) {
        for (int c = 0; c < CB_N_QUANTITY_COLUMNS; c++) {
            g_autofree char *name =
                g_strconcat(cb_quantity_columns[c], "#", view->quantities->pdata[q], NULL);
            putc_unlocked(',', out);
            cb_csv_put_text(name, out);
        }
    }
    for (guint c = 0; c < view->file_columns->len && with_quantities; c++) {
        putc_unlocked(',', out);
        cb_csv_put_text(view->file_columns->pdata[c], out);
    }
    putc_unlocked('\n', out);
}

static void put_series(const CbView *view, const CbSection *section, const CbTreeNode *line,
                       FILE *out)
{
    for (uint32_t i = 0; i < line->figures->own.series.n_spans; i++) {
        const CbSpan *span = &line->figures->own.series.spans[i];
        put_names(view, &section->identity, line->path, NULL, out);
        fprintf(out, ",%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", span->first_iteration,
                span->count, span->sum_ns, cb_span_mean_ns(span));
        if (!line->figures->own.iterations.only_sum)
            fprintf(out, "%" PRIu64, span->max_ns);
        putc_unlocked('\n', out);
    }
}

static GPtrArray *choose_columns(const CbView *view, CbSubject subject)
{
    const gboolean of_counters = subject == CB_SHOW_COUNTERS;
    if (subject == CB_SHOW_EFFICIENCY) {
        GPtrArray *factors = cb_columns_parse("count,ranks", NULL);
        for (const CbColumn *column = cb_efficiency_columns; column->name; column++)
            if (column->flags & CB_COLUMN_EXPORTED)
                g_ptr_array_add(factors, (gpointer)column);
        return factors;
    }
    GPtrArray *columns = of_counters ? cb_columns_parse("count,self", NULL) : g_ptr_array_new();
    for (const CbColumn *column = cb_columns(); column->name && !of_counters; column++)
        if (column->flags & CB_COLUMN_EXPORTED &&
            (view->merges_ranks || !(column->flags & CB_COLUMN_OF_RANKS)))
            g_ptr_array_add(columns, (gpointer)column);
    g_autoptr(GPtrArray) counters =
        cb_counter_columns(&view->whole, of_counters ? CB_DETAIL_CALLS : CB_DETAIL_ESTIMATES);
    cb_append_all(columns, counters);
    return columns;
}

void cb_format_csv(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    if (cb_subject_is_sampled(options->subject)) {
        g_autoptr(CbSampled) sampled = cb_sampled_new(view, options, options->subject, NULL);
        if (sampled)
            cb_sampled_csv(sampled, out);
        return;
    }
    if (options->subject == CB_SHOW_DELAYS) {
        cb_delays_csv(view, options, out);
        return;
    }
    const gboolean of_counters = options->subject == CB_SHOW_COUNTERS;
    const gboolean of_efficiency = options->subject == CB_SHOW_EFFICIENCY;
    const gboolean with_quantities = !options->columns && options->subject == CB_SHOW_REGIONS;
    g_autoptr(GPtrArray) chosen = choose_columns(view, options->subject);
    const GPtrArray *columns = options->columns ? options->columns : chosen;

    fputs("path,name", out);
    cb_identity_put_csv(view->report, NULL, out);
    if (options->loop_series)
        fputs(",first_iteration,count,sum_ns,mean_ns,max_ns\n", out);
    else
        put_headings(view, columns, with_quantities, out);

    if (of_efficiency) {
        put_names(view, &(CbIdentity){0}, NULL, CB_WHOLE_JOB_LABEL, out);
        put_figures(view, NULL, view->report->tree->root->figures, columns, FALSE, out);
    }
    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        if (of_efficiency && view->report->by != CB_BY_NOTHING) {
            put_names(view, &section->identity, NULL, CB_WHOLE_SECTION_LABEL, out);
            put_figures(view, NULL, section->node->figures, columns, FALSE, out);
        }
        for (guint i = 0; i < section->lines->len; i++) {
            const CbTreeNode *line = section->lines->pdata[i];
            if (options->subject == CB_SHOW_MPI ? !cb_path_is_mpi(line->path)
                                                : of_efficiency && !line->figures->efficiency.known)
                continue;
            if (!options->loop_series && !cb_line_is_only_series(line)) {
                put_names(view, &section->identity, line->path, NULL, out);
                put_figures(view, cb_line_values(line), line->figures, columns, with_quantities,
                            out);
            } else if (options->loop_series && cb_shows_loop(line, options)) {
                put_series(view, section, line, out);
            }
        }
        if (of_counters && section->outside.own.counters.n > 0) {
            put_names(view, &section->identity, NULL, CB_OUTSIDE_LABEL, out);
            put_figures(view, NULL, &section->outside, columns, FALSE, out);
        }
    }
}
