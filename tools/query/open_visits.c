#include "tools/query/open_visits.h"

#include "loader/base/memory.h"
#include "loader/model/intervals.h"
#include "tools/cali/schema.h"

#include <string.h>

typedef struct {
    uint64_t latest;
    GPtrArray *rows; /* CbRecord, of that interval */
} Series;

struct CbOpenVisits {
    CbStore *store;
    CbRecordFunc *sink;
    void *data;
    GHashTable *series_by_id;
    Series *current; /* NULL in an interval that is out of date */
};

static void free_series(gpointer data)
{
    g_ptr_array_unref(((Series *)data)->rows);
    g_free(data);
}

CbOpenVisits *cb_open_visits_new(CbStore *store, CbRecordFunc *sink, void *data)
{
    const CbOpenVisits visits = {
        store, sink, data, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_series),
        NULL};
    return cb_memdup(&visits, sizeof visits);
}

void cb_open_visits_free(CbOpenVisits *visits)
{
    g_hash_table_unref(visits->series_by_id);
    g_free(visits);
}

static CbEntry *find_open(const CbRecord *row)
{
    for (size_t i = 0; i < row->n_entries; i++)
        if (row->entries[i].attribute->type == CB_TYPE_UINT &&
            strcmp(row->entries[i].attribute->name, CB_ATTRIBUTE(OPEN)) == 0)
            return (CbEntry *)&row->entries[i];
    return NULL;
}

static void pass_on_closed(gpointer row, gpointer data)
{
    const CbOpenVisits *visits = data;
    find_open(row)->value.u = 0;
    visits->sink(row, visits->data);
}

gboolean cb_open_visits_begin(CbOpenVisits *visits, const CbRecord *globals)
{
    CbEntry id, number, last;
    if (!cb_record_find(globals, CB_GLOBAL_META_PREFIX CB_META_SERVE_ID, &id) ||
        !cb_record_find(globals, CB_GLOBAL_META_PREFIX CB_META_SERVE_INTERVAL, &number) ||
        id.attribute->type != CB_TYPE_STRING || cb_record_find(globals, CB_GLOBAL_COMPLETE, &last))
        return FALSE;
    Series *series = g_hash_table_lookup(visits->series_by_id, id.value.s);
    if (!series) {
        series = cb_memdup(&(Series){0, g_ptr_array_new_with_free_func(g_free)}, sizeof *series);
        g_hash_table_insert(visits->series_by_id, g_strdup(id.value.s), series);
    }
    const uint64_t interval = cb_value_to_uint(number.attribute->type, number.value);
    visits->current = interval > series->latest ? series : NULL;
    if (visits->current) {
        g_ptr_array_foreach(series->rows, pass_on_closed, visits);
        g_ptr_array_set_size(series->rows, 0);
        series->latest = interval;
    }
    return TRUE;
}

gboolean cb_open_visits_hold(CbOpenVisits *visits, const CbRecord *row)
{
    const CbEntry *open = find_open(row);
    if (!open || open->value.u == 0)
        return FALSE;
    g_autofree CbRecord *copy = cb_record_copy(row, visits->store);
    if (visits->current)
        g_ptr_array_add(visits->current->rows, g_steal_pointer(&copy));
    else
        pass_on_closed(copy, visits);
    return TRUE;
}

void cb_open_visits_finish(CbOpenVisits *visits)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, visits->series_by_id);
    for (Series *series; g_hash_table_iter_next(&each, NULL, (gpointer *)&series);)
        for (guint i = 0; i < series->rows->len; i++)
            visits->sink(series->rows->pdata[i], visits->data);
}
