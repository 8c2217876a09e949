/* What the two query fuzzers share: a query run on a file, and printed to nowhere. */
#pragma once

#include "tools/query/check.h"
#include "tools/query/engine.h"
#include "tools/query/printer.h"

static inline void run_query(const CbQuery *query, const char *path)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbPrinter) printer = cb_printer_new(query, store, nowhere, "nowhere");
    g_autoptr(CbEngine) engine = cb_engine_new(query, store, cb_printer_add, printer);
    gboolean truncated = FALSE;
    if (cb_engine_read(engine, path, NULL, &truncated, NULL))
        cb_printer_finish(printer, cb_engine_finish(engine), NULL);
    g_strfreev(cb_query_check(query, store));
}
