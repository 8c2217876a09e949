/* A line for each row that has any of the columns. */
#include "tools/query/formats/sheet.h"

static gboolean end(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(CbSheetLine));
    for (guint i = 0; i < printer->held->len; i++) {
        CbSheetLine line = {.row = printer->held->pdata[i]};
        if (cb_layout_load(printer->layout, line.row))
            g_array_append_val(lines, line);
    }
    cb_sheet_print(printer, NULL, printer->layout->columns, lines);
    return TRUE;
}

const CbPrinterKind cb_table_printer = {
    .name = "table",
    .options = {{"column-width", CB_OPTION_WIDTH}, {"print-globals", CB_OPTION_FLAG}},
    .layout_flags = CB_LAYOUT_FILE_ALIASES,
    .row = cb_printer_hold,
    .end = end,
};
