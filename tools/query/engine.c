#include "tools/query/engine.h"

#include "tools/cali/reader.h"
#include "tools/cali/summary.h"
#include "tools/query/aggregate.h"
#include "tools/query/filter.h"
#include "tools/query/globals.h"
#include "tools/query/let.h"
#include "tools/query/open_visits.h"
#include "tools/query/order.h"

struct CbEngine {
    const CbQuery *query;
    CbStore *store;
    CbRecordFunc *sink;
    void *data;
    CbLets *lets;
    CbFilter *filter;
    CbAggregator *aggregator; /* NULL if the query has no aggregation */
    CbGlobals *globals;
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
        .aggregator = query->aggregations->len > 0 ? cb_aggregator_new(query, store) : NULL,
        .globals = cb_globals_new(store),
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
    cb_globals_free(engine->globals);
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
    return !engine->aggregator && query->order->len == 0 && query->source == CB_SOURCE_SNAPSHOTS;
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
        if (engine->query->source == CB_SOURCE_SNAPSHOTS &&
            !(engine->in_interval && cb_open_visits_hold(engine->open_visits, record)))
            process(engine, record);
        return;
    }
    engine->in_interval = engine->aggregator && cb_open_visits_begin(engine->open_visits, record);
    cb_summary_take(engine->summary, engine->store, record);
    cb_globals_add(engine->globals, record);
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
    const CbRecord *globals = cb_globals_get(engine->globals);
    if (engine->query->source == CB_SOURCE_GLOBALS)
        add_row(&(CbRecord){.n_refs = globals->n_refs, .refs = globals->refs}, engine);
    else if (engine->query->source == CB_SOURCE_ATTRIBUTES)
        process_attributes(engine);
    cb_open_visits_finish(engine->open_visits);
    if (engine->aggregator)
        cb_aggregator_finish(engine->aggregator, add_row, engine);

    cb_order_rows(engine->query, engine->store, engine->unsorted);
    for (guint i = 0; i < engine->unsorted->len; i++)
        engine->sink(engine->unsorted->pdata[i], engine->data);
    for (guint i = 0; i < engine->late_globals->len; i++)
        engine->sink(engine->late_globals->pdata[i], engine->data);
    return globals;
}
