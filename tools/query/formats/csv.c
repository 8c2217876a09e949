/* A header and a line for each row. Text is quoted, and numbers keep every digit. */
#include "tools/query/printer.h"
#include "tools/report/cells.h"

#include <math.h>

static void put_header(CbPrinter *printer)
{
    const GPtrArray *columns = printer->layout->columns;
    for (guint c = 0; c < columns->len; c++) {
        cb_csv_put_text(((const CbQueryColumn *)columns->pdata[c])->title, printer->out);
        putc_unlocked(c + 1 < columns->len ? ',' : '\n', printer->out);
    }
}

/* With 15 digits, unless it takes 17 to tell this double from its neighbours. */
static void put_double(double number, FILE *out)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, "%.15g", number);
    if (g_ascii_strtod(digits, NULL) != number)
        g_ascii_dtostr(digits, sizeof digits, number);
    if (isfinite(number))
        fputs(digits, out);
    else
        cb_csv_put_text(digits, out);
}

static void put_cell(CbPrinter *printer, const CbQueryColumn *column)
{
    CbDatum datum = cb_layout_datum(printer->layout, column);
    if (!datum.present)
        return;
    if (column->values->len > 1 || !cb_type_is_quantity(datum.type))
        cb_csv_put_text(cb_layout_text(printer->layout, column), printer->out);
    else if (datum.type == CB_TYPE_DOUBLE)
        put_double(datum.value.d, printer->out);
    else
        fputs(cb_layout_text(printer->layout, column), printer->out);
}

static void put_line(CbPrinter *printer, const CbRecord *row)
{
    if (!cb_layout_load(printer->layout, row))
        return;
    if (printer->n_printed++ == 0)
        put_header(printer);
    const GPtrArray *columns = printer->layout->columns;
    for (guint c = 0; c < columns->len; c++) {
        put_cell(printer, columns->pdata[c]);
        putc_unlocked(c + 1 < columns->len ? ',' : '\n', printer->out);
    }
}

/* A star's header is known only after the last row. */
static void put_row(CbPrinter *printer, const CbRecord *row)
{
    if (printer->layout->star)
        cb_printer_hold(printer, row);
    else
        put_line(printer, row);
}

static gboolean end(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    for (guint i = 0; i < printer->held->len; i++)
        put_line(printer, printer->held->pdata[i]);
    if (printer->n_printed == 0)
        put_header(printer);
    return TRUE;
}

const CbPrinterKind cb_csv_printer = {.name = "csv", .row = put_row, .end = end};
