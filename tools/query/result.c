#include "tools/query/result.h"

#include "tools/query/check.h"
#include "tools/query/engine.h"
#include "tools/query/layout.h"

typedef struct {
    CbLayout *layout;
    GPtrArray *records;
} Collector;

/* Cells are read only at the end, as a star's columns are not all known before. */
static void collect(const CbRecord *record, void *data)
{
    Collector *collector = data;
    if (record->kind == CB_RECORD_SNAPSHOT && cb_layout_load(collector->layout, record))
        g_ptr_array_add(collector->records, cb_record_copy(record, collector->layout->store));
}

static CbDatum *read_cells(CbLayout *layout, const CbRecord *record)
{
    cb_layout_load(layout, record);
    CbDatum *cells = g_new(CbDatum, layout->columns->len);
    for (guint c = 0; c < layout->columns->len; c++) {
        cells[c] = cb_layout_datum(layout, layout->columns->pdata[c]);
        if (cells[c].present && cb_type_is_text(cells[c].type))
            cells[c].value.s = cb_store_intern(layout->store, cells[c].value.s);
    }
    return cells;
}

CbResult *cb_query_run(const CbQuery *query, const char *const *paths, GError **error)
{
    g_autoptr(CbResult) result = g_new0(CbResult, 1);
    result->titles = g_ptr_array_new_with_free_func(g_free);
    result->rows = g_ptr_array_new_with_free_func(g_free);
    result->store = cb_store_new();
    g_autoptr(CbLayout) layout = cb_layout_new(result->store, 0);
    g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);
    Collector collector = {layout, records};
    cb_layout_select(layout, query);

    g_autoptr(CbEngine) engine = cb_engine_new(query, result->store, collect, &collector);
    for (; *paths; paths++) {
        gboolean truncated = FALSE;
        if (!cb_engine_read(engine, *paths, NULL, &truncated, error))
            return NULL;
        result->truncated |= truncated;
    }
    cb_engine_finish(engine);

    for (guint c = 0; c < layout->columns->len; c++)
        g_ptr_array_add(result->titles,
                        g_strdup(((const CbQueryColumn *)layout->columns->pdata[c])->title));
    for (guint i = 0; i < records->len; i++)
        g_ptr_array_add(result->rows, read_cells(layout, records->pdata[i]));
    result->warnings = cb_query_check(query, result->store);
    return g_steal_pointer(&result);
}

void cb_result_free(CbResult *result)
{
    if (!result)
        return;
    g_ptr_array_unref(result->titles);
    g_ptr_array_unref(result->rows);
    g_strfreev(result->warnings);
    cb_store_free(result->store);
    g_free(result);
}

CbDatum cb_result_get(const CbResult *result, guint row, const char *title)
{
    guint column = 0;
    if (!g_ptr_array_find_with_equal_func(result->titles, title, g_str_equal, &column))
        return (CbDatum){0};
    return ((const CbDatum *)result->rows->pdata[row])[column];
}
