/* Any text as a query. One that parses is run on a small trace, in some format. */
#include "tests/fuzz/query_run.h"
#include "tools/query/parser.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_autofree char *text = g_strndup(size > 0 ? (const char *)data : "", size);
    g_autoptr(GError) error = NULL;
    size_t offset = 0;
    g_autoptr(CbQuery) query = cb_query_parse(text, "query", &offset, &error);
    if (!query == !error || offset > strlen(text))
        g_error("a failure must have a message and a place, and a success neither");
    if (!query)
        return 0;
    if (!query->format)
        query->format = cb_printer_kind_at(size % 7);
    if (cb_printer_check(query, NULL))
        run_query(query, SEED_TRACE);
    return 0;
}
