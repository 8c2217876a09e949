/* The rows as a .cali stream, whole, for another query or a report to read. */
#include "tools/cali/writer.h"
#include "tools/query/printer.h"

static void begin(CbPrinter *printer)
{
    printer->state = cb_writer_new(fileno(printer->out), printer->out_name,
                                   g_str_has_suffix(printer->out_name, ".gz"));
}

static void put_row(CbPrinter *printer, const CbRecord *row)
{
    cb_writer_add(printer->state, row);
    printer->n_printed += row->kind == CB_RECORD_GLOBALS;
}

static gboolean end(CbPrinter *printer, GError **error)
{
    /* Without globals, a result would be taken for a truncated or an empty file. */
    if (printer->n_printed == 0)
        cb_writer_add(printer->state, printer->globals);
    return cb_writer_finish(g_steal_pointer(&printer->state), error);
}

static void abandon(gpointer writer)
{
    cb_writer_finish(writer, NULL);
}

const CbPrinterKind cb_cali_printer = {
    .name = "cali",
    .takes_globals = TRUE,
    .begin = begin,
    .row = put_row,
    .end = end,
    .free_state = abandon,
};
