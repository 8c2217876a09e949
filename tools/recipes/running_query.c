#include "tools/recipes/running_query.h"

#include "tools/cali/reader.h"
#include "tools/cali/writer.h"
#include "tools/query/engine.h"
#include "tools/recipes/sections.h"

struct CbRunningQuery {
    CbQuery *query;
    CbStore *store;
    CbLines *lines; /* the reader's */
    CbReader *reader;
    CbEngine *engine;
    CbWriter *writer; /* during a dump */
};

static const CbConfigOutput *only_reader(const CbConfig *config)
{
    const CbConfigOutput *found = NULL;
    for (guint i = 0; i < config->outputs->len; i++) {
        const CbConfigOutput *output = config->outputs->pdata[i];
        const gboolean reads = cb_config_output_reads_trace(output);
        if (output->kind == CB_OUTPUT_TRACE || (reads && (found || output->serial_sections)))
            return NULL;
        found = reads ? output : found;
    }
    return found;
}

static void write_group(const CbRecord *record, void *running)
{
    cb_writer_add(((CbRunningQuery *)running)->writer, record);
}

CbRunningQuery *cb_running_query_new(const CbConfig *config)
{
    const CbConfigOutput *output = only_reader(config);
    CbQuery *query = output ? cb_section_first_query(output->sections->pdata[0]) : NULL;
    if (!query || query->aggregations->len == 0 || query->source != CB_QUERY_OF_SNAPSHOTS) {
        cb_query_free(query);
        return NULL;
    }
    CbRunningQuery *running = g_new(CbRunningQuery, 1);
    *running =
        (CbRunningQuery){query, cb_store_new(), .lines = cb_lines_of_text("the trace", "", 0)};
    running->reader = cb_reader_new(running->lines, running->store);
    running->engine = cb_engine_new(query, running->store, write_group, running);
    return running;
}

void cb_running_query_free(CbRunningQuery *running)
{
    cb_engine_free(running->engine);
    cb_reader_free(running->reader);
    cb_store_free(running->store);
    cb_query_free(running->query);
    g_free(running);
}

void cb_running_query_add(const GString *lines, void *data)
{
    CbRunningQuery *running = data;
    cb_lines_continue(running->lines, lines->str, lines->len);
    for (const CbRecord *record; (record = cb_reader_next(running->reader, NULL));)
        if (record->kind == CB_RECORD_SNAPSHOT)
            cb_engine_add(running->engine, record);
}

GBytes *cb_running_query_dump(CbRunningQuery *running)
{
    GString *text = g_string_new(NULL);
    running->writer = cb_writer_new_text(text, 0);
    cb_engine_dump(running->engine);
    cb_writer_finish(g_steal_pointer(&running->writer), NULL);
    return g_string_free_to_bytes(text);
}
