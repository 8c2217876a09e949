#include "tools/query/engine.h"

#include "tools/cali/reader.h"
#include "tools/cali/record.h"
#include "tools/cali/schema.h"
#include "tools/cali/summary.h"
#include "tools/query/aggregate.h"
#include "tools/query/filter.h"
#include "tools/query/layout.h"
#include "tools/query/let.h"
#include "tools/query/open_visits.h"
#include "tools/query/query.h"

/* ---- The globals of all the files, as one record ---- */

typedef struct Globals Globals;

struct Globals {
    CbStore *store;
    CbRecord *header; /* a recording's first globals, which its last ones replace */
    GPtrArray *nodes; /* a root for each value */
    GHashTable *seen;
    CbRecord record;
};

static Globals *new_globals(CbStore *store)
{
    Globals *globals = g_new0(Globals, 1);
    globals->store = store;
    globals->nodes = g_ptr_array_new();
    globals->seen = g_hash_table_new(NULL, NULL);
    return globals;
}

static void free_globals(Globals *globals)
{
    g_free(globals->header);
    g_ptr_array_unref(globals->nodes);
    g_hash_table_unref(globals->seen);
    g_free(globals);
}

/* A value may be repeated within one record, and then stays so. */
static void merge_globals(Globals *globals, const CbRecord *record)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(record, entries);
    guint first = globals->nodes->len;
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        const CbNode *node = cb_store_node(globals->store, NULL, entry->attribute, entry->value);
        if (node && !g_hash_table_contains(globals->seen, node))
            g_ptr_array_add(globals->nodes, (gpointer)node);
    }
    for (guint i = first; i < globals->nodes->len; i++)
        g_hash_table_add(globals->seen, globals->nodes->pdata[i]);
}

static void merge_header(Globals *globals)
{
    if (globals->header)
        merge_globals(globals, globals->header);
    g_clear_pointer(&globals->header, g_free);
}

static void add_globals(Globals *globals, const CbRecord *record)
{
    CbEntry entry;
    gboolean is_last = cb_record_find(record, CB_GLOBAL_COMPLETE, &entry);
    if (is_last)
        g_clear_pointer(&globals->header, g_free);
    merge_header(globals);
    if (!is_last && cb_record_find(record, CB_GLOBAL_FORMAT, &entry))
        globals->header = cb_record_copy(record, globals->store);
    else
        merge_globals(globals, record);
}

/* A value that several files share is in it once. It lasts until the next call on `globals`. */
static const CbRecord *get_globals(Globals *globals)
{
    merge_header(globals);
    globals->record = (CbRecord){CB_RECORD_GLOBALS, globals->nodes->len,
                                 (const CbNode **)globals->nodes->pdata, 0, NULL};
    return &globals->record;
}

/* ---- ORDER BY ---- */

typedef struct {
    CbDatum key;
    gpointer row;
} Keyed;

static int compare(gconstpointer left, gconstpointer right, gpointer key)
{
    int order = cb_datum_compare(((const Keyed *)left)->key, ((const Keyed *)right)->key);
    return ((const CbSortKey *)key)->descending ? -order : order;
}

static void sort_by(const CbQuery *query, CbStore *store, CbSortKey *key, GPtrArray *rows)
{
    g_autoptr(CbLayout) layout = cb_layout_new(store, 0);
    const CbQueryColumn *column = cb_layout_add(layout, cb_order_attribute(query, key), NULL);
    g_autoptr(GArray) keyed = g_array_sized_new(FALSE, FALSE, sizeof(Keyed), rows->len);
    for (guint i = 0; i < rows->len; i++) {
        cb_layout_load(layout, rows->pdata[i]);
        Keyed item = {cb_layout_datum(layout, column), rows->pdata[i]};
        if (item.key.present && cb_type_is_text(item.key.type))
            item.key.value.s = cb_store_intern(store, item.key.value.s);
        g_array_append_val(keyed, item);
    }
    g_array_sort_with_data(keyed, compare, key);
    for (guint i = 0; i < rows->len; i++)
        rows->pdata[i] = g_array_index(keyed, Keyed, i).row;
}

/* One stable sort after another, so that the last key decides first, as in Caliper. */
/* Sorts rows (CbRecord) in place. Those that tie keep their order. */
static void order_rows(const CbQuery *query, CbStore *store, GPtrArray *rows)
{
    for (guint i = 0; query->reverses_ties && i < rows->len / 2; i++) {
        gpointer first = rows->pdata[i];
        rows->pdata[i] = rows->pdata[rows->len - 1 - i];
        rows->pdata[rows->len - 1 - i] = first;
    }
    for (guint k = 0; k < query->order->len; k++)
        sort_by(query, store, &g_array_index(query->order, CbSortKey, k), rows);
}

/* ---- The engine ---- */

struct CbEngine {
    const CbQuery *query;
    CbStore *store;
    CbRecordFunc *sink;
    void *data;
    CbLets *lets;
    CbFilter *filter;
    CbAggregator *aggregator; /* NULL if the query has no aggregation */
    Globals *globals;
    GPtrArray *unsorted;
    GPtrArray *late_globals; /* wait for the rows, since a whole file ends with globals */
    CbProfile *summary;
    CbOpenVisits *open_visits;
    gboolean in_interval;
};

static void process_later(const CbRecord *record, void *engine);

CbEngine *cb_engine_new(const CbQuery *query, CbStore *store, CbRecordFunc *sink, void *data)
{
    CbEngine *engine = g_new(CbEngine, 1);
    *engine = (CbEngine){
        .query = query,
        .store = store,
        .sink = sink,
        .data = data,
        .lets = cb_lets_new(query, store),
        .filter = cb_filter_new((const CbCondition *)query->conditions->data,
                                query->conditions->len, store),
        .aggregator = query->aggregations->len > 0 || (query->always_groups && query->group_by)
                          ? cb_aggregator_new(query, store)
                          : NULL,
        .globals = new_globals(store),
        .unsorted = g_ptr_array_new_with_free_func(g_free),
        .late_globals = g_ptr_array_new_with_free_func(g_free),
        .summary = cb_summary_new(),
        .open_visits = cb_open_visits_new(store, process_later, engine),
    };
    return engine;
}

void cb_engine_free(CbEngine *engine)
{
    if (!engine)
        return;
    cb_lets_free(engine->lets);
    cb_filter_free(engine->filter);
    g_clear_pointer(&engine->aggregator, cb_aggregator_free);
    free_globals(engine->globals);
    g_ptr_array_unref(engine->unsorted);
    g_ptr_array_unref(engine->late_globals);
    cb_profile_free(engine->summary);
    cb_open_visits_free(engine->open_visits);
    g_free(engine);
}

const CbProfile *cb_engine_summary(const CbEngine *engine)
{
    return engine->summary;
}

gboolean cb_engine_streams(const CbEngine *engine)
{
    const CbQuery *query = engine->query;
    return !engine->aggregator && query->order->len == 0 && query->source == CB_QUERY_OF_SNAPSHOTS;
}

static void add_row(const CbRecord *row, void *data)
{
    CbEngine *engine = data;
    if (engine->query->order->len > 0)
        g_ptr_array_add(engine->unsorted, cb_record_copy(row, engine->store));
    else
        engine->sink(row, engine->data);
}

static inline void process(CbEngine *engine, const CbRecord *record)
{
    if (engine->query->lets->len > 0)
        record = cb_lets_apply(engine->lets, record);
    if (engine->query->conditions->len > 0 && !cb_filter_passes(engine->filter, record))
        return;
    if (engine->aggregator)
        cb_aggregator_add(engine->aggregator, record);
    else
        add_row(record, engine);
}

static void process_later(const CbRecord *record, void *engine)
{
    process(engine, record);
}

void cb_engine_add(CbEngine *engine, const CbRecord *record)
{
    if (record->kind == CB_RECORD_SNAPSHOT) {
        if (engine->query->source == CB_QUERY_OF_SNAPSHOTS &&
            !(engine->in_interval && cb_open_visits_hold(engine->open_visits, record)))
            process(engine, record);
        return;
    }
    engine->in_interval = engine->aggregator && cb_open_visits_begin(engine->open_visits, record);
    cb_summary_take(engine->summary, engine->store, record);
    add_globals(engine->globals, record);
    if (cb_engine_streams(engine))
        engine->sink(record, engine->data);
    else
        g_ptr_array_add(engine->late_globals, cb_record_copy(record, engine->store));
}

gboolean cb_engine_read(CbEngine *engine, const char *path, const CbProgress *progress,
                        gboolean *truncated, GError **error)
{
    g_autoptr(CbReader) reader = cb_reader_open(path, engine->store, error);
    if (!reader)
        return FALSE;
    cb_reader_watch(reader, progress);
    GError *failure = NULL;
    for (const CbRecord *record; (record = cb_reader_next(reader, &failure));)
        cb_engine_add(engine, record);
    *truncated = cb_reader_truncated(reader);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

/* An attribute's own chain of nodes is its description. */
static void process_attributes(CbEngine *engine)
{
    uint32_t n_declared = cb_store_n_attributes(engine->store);
    const CbAttribute *id =
        cb_query_declare(engine->query, engine->store, "attribute.id", CB_TYPE_UINT, 0);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    for (uint32_t i = 0; i < n_declared; i++) {
        const CbNode *node = cb_store_get_attribute(engine->store, i)->node;
        if (node->index < CB_N_BUILTIN_NODES)
            continue;
        g_array_set_size(entries, 0);
        g_array_append_vals(entries, &(CbEntry){id, {.u = node->index}}, 1);
        cb_record_unfold(&(CbRecord){.n_refs = 1, .refs = &node}, entries);
        process(engine,
                &(CbRecord){.n_entries = entries->len, .entries = (const CbEntry *)entries->data});
    }
}

const CbRecord *cb_engine_finish(CbEngine *engine)
{
    const CbRecord *globals = get_globals(engine->globals);
    if (engine->query->source == CB_QUERY_OF_GLOBALS)
        add_row(&(CbRecord){.n_refs = globals->n_refs, .refs = globals->refs}, engine);
    else if (engine->query->source == CB_QUERY_OF_ATTRIBUTES)
        process_attributes(engine);
    cb_open_visits_finish(engine->open_visits);
    if (engine->aggregator)
        cb_aggregator_finish(engine->aggregator, add_row, engine);

    order_rows(engine->query, engine->store, engine->unsorted);
    for (guint i = 0; i < engine->unsorted->len; i++)
        engine->sink(engine->unsorted->pdata[i], engine->data);
    for (guint i = 0; i < engine->late_globals->len; i++)
        engine->sink(engine->late_globals->pdata[i], engine->data);
    return globals;
}

void cb_engine_dump(CbEngine *engine)
{
    if (engine->aggregator)
        cb_aggregator_dump(engine->aggregator, engine->sink, engine->data);
    for (guint i = 0; i < engine->unsorted->len; i++)
        engine->sink(engine->unsorted->pdata[i], engine->data);
}

void cb_engine_merge(CbEngine *engine, const CbRecord *dumped)
{
    if (engine->aggregator)
        cb_aggregator_merge(engine->aggregator, dumped);
    else
        add_row(dumped, engine);
}
