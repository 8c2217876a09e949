/* A line of name=value pairs for each row. */
#include "tools/query/printer.h"

static void put_row(CbPrinter *printer, const CbRecord *row)
{
    CbLayout *layout = printer->layout;
    if (!cb_layout_load(layout, row))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint c = 0; c < layout->columns->len; c++) {
        const CbQueryColumn *column = layout->columns->pdata[c];
        if (column->values->len == 0)
            continue;
        if (line->len > 0)
            g_string_append_c(line, ',');
        g_string_append(line, column->title);
        g_string_append_c(line, '=');
        g_string_append(line, cb_layout_text(layout, column));
    }
    cb_printer_put(printer, line->str);
    putc_unlocked('\n', printer->out);
}

const CbPrinterKind cb_expand_printer = {
    .name = "expand",
    .layout_flags = CB_LAYOUT_EVERYTHING,
    .row = put_row,
};
