#include "tools/report/attributes.h"
#include "tools/report/cell.h"
#include "tools/report/format.h"
#include "tools/report/identity.h"
#include "tools/report/loops.h"

#include <inttypes.h>

static void put_value(const CbColumn *column, const CbFigures *figures, FILE *out)
{
    const uint64_t percent = CB_WHOLE / 100;
    uint64_t value = 0;
    if (!cb_column_get(column, figures, &value))
        putc_unlocked(',', out);
    else if (column->unit == CB_UNIT_SHARE)
        fprintf(out, ",%" PRIu64 ".%04" PRIu64, value / percent, value % percent);
    else
        fprintf(out, ",%" PRIu64, value);
}

static void put_names(const CbViewLine *line, const CbIdentityField *fields, size_t n_fields,
                      FILE *out)
{
    g_autofree char *path = cb_path_to_text(line->path);
    cb_csv_put_text(path, out);
    putc_unlocked(',', out);
    cb_csv_put_text(line->path->name, out);
    for (size_t i = 0; i < n_fields; i++) {
        putc_unlocked(',', out);
        if (fields[i].text)
            cb_csv_put_text(fields[i].text, out);
        else if (fields[i].present)
            fprintf(out, "%" PRId64, fields[i].number);
    }
}

static void put_figures(const CbView *view, const CbViewLine *line, const GPtrArray *columns,
                        gboolean with_quantities, FILE *out)
{
    for (guint i = 0; i < view->attributes->len; i++) {
        const CbGroup *value = cb_group_find(line->values, view->attributes->pdata[i]);
        g_autofree char *text = value ? cb_value_to_text(value->type, value->value) : NULL;
        putc_unlocked(',', out);
        if (value && cb_type_is_text(value->type))
            cb_csv_put_text(text, out);
        else if (value)
            fputs(text, out);
    }
    for (guint i = 0; i < columns->len; i++)
        put_value(columns->pdata[i], &line->figures, out);
    for (guint q = 0; q < view->quantities->len && with_quantities; q++) {
        for (int c = 0; c < CB_N_QUANTITY_COLUMNS; c++) {
            g_autofree char *text =
                cb_quantity_text(&line->figures.own, view->quantities->pdata[q], c, FALSE);
            fprintf(out, ",%s", text ? text : "");
        }
    }
    putc_unlocked('\n', out);
}

static gboolean is_own_heading(const char *name)
{
    static const char *const names[] = {"path", "name", "file",        "rank", "program",
                                        "pid",  "tid",  "thread_name", NULL};
    for (const CbColumn *column = cb_columns; column->name; column++)
        if (g_str_equal(name, column->name))
            return TRUE;
    return g_strv_contains(names, name);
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
    for (guint i = 0; i < columns->len; i++)
        fprintf(out, ",%s", ((const CbColumn *)columns->pdata[i])->name);
    for (guint q = 0; q < view->quantities->len && with_quantities; q++) {
        for (int c = 0; c < CB_N_QUANTITY_COLUMNS; c++) {
            g_autofree char *name =
                g_strconcat(cb_quantity_columns[c], "#", view->quantities->pdata[q], NULL);
            putc_unlocked(',', out);
            cb_csv_put_text(name, out);
        }
    }
    putc_unlocked('\n', out);
}

static void put_series(const CbViewLine *line, const CbIdentityField *fields, size_t n_fields,
                       FILE *out)
{
    for (uint32_t i = 0; i < line->figures.own.series.n_spans; i++) {
        const CbSpan *span = &line->figures.own.series.spans[i];
        put_names(line, fields, n_fields, out);
        fprintf(out, ",%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
                span->first_iteration, span->count, span->sum_ns, cb_span_mean_ns(span),
                span->max_ns);
    }
}

void cb_format_csv(const CbView *view, const CbFormatOptions *options, FILE *out)
{
    g_autoptr(GPtrArray) exported = g_ptr_array_new();
    for (const CbColumn *column = cb_columns; column->name; column++)
        if (column->flags & CB_COLUMN_EXPORTED &&
            (view->merges_ranks || !(column->flags & CB_COLUMN_OF_RANKS)))
            g_ptr_array_add(exported, (gpointer)column);
    const GPtrArray *columns = options->columns ? options->columns : exported;

    CbIdentityField fields[CB_MAX_IDENTITY_FIELDS];
    const CbThread nobody = {.process = &(CbProcess){0}};
    size_t n_fields = cb_identity_fields(view->report, &nobody, fields);
    fputs("path,name", out);
    for (size_t i = 0; i < n_fields; i++)
        fprintf(out, ",%s", fields[i].name);
    if (options->loop_series)
        fputs(",first_iteration,count,sum_ns,mean_ns,max_ns\n", out);
    else
        put_headings(view, columns, !options->columns, out);

    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        n_fields = cb_identity_fields(view->report, section->group, fields);
        for (guint i = 0; i < section->lines->len; i++) {
            const CbViewLine *line = section->lines->pdata[i];
            if (!options->loop_series) {
                put_names(line, fields, n_fields, out);
                put_figures(view, line, columns, !options->columns, out);
            } else if (cb_shows_loop(line, options)) {
                put_series(line, fields, n_fields, out);
            }
        }
    }
}
