#include "tools/report/cell.h"
#include "tools/report/format.h"
#include "tools/report/identity.h"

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

static void put_line(const CbViewLine *line, const CbIdentityField *fields, size_t n_fields,
                     const GPtrArray *columns, FILE *out)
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
    for (guint i = 0; i < columns->len; i++)
        put_value(columns->pdata[i], &line->figures, out);
    putc_unlocked('\n', out);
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
    for (guint i = 0; i < columns->len; i++)
        fprintf(out, ",%s", ((const CbColumn *)columns->pdata[i])->name);
    putc_unlocked('\n', out);

    for (guint s = 0; s < view->sections->len; s++) {
        const CbSection *section = view->sections->pdata[s];
        n_fields = cb_identity_fields(view->report, section->group, fields);
        for (guint i = 0; i < section->lines->len; i++)
            put_line(section->lines->pdata[i], fields, n_fields, columns, out);
    }
}
