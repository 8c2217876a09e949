#include "tools/profile/encode.h"

#include "tools/profile/schema.h"

typedef struct {
    const CbContents *contents;
    CbWriter *writer;
    CbStore *store;
    const CbAttribute *fields[CB_N_FIELDS];
    const CbAttribute *kinds[CB_N_KINDS];
    const CbAttribute *origin_kinds[CB_N_KINDS];
    /* By path index. */
    const CbNode **path_nodes;
    uint64_t *inclusive_ns; /* of the thread being written; 0 between threads */
    gboolean *listed;
    /* The record being made. */
    CbEntry entries[CB_N_FIELDS];
    size_t n_entries;
    GString *histograms[2];
} Encoder;

static void declare_attributes(Encoder *encoder)
{
    CbEntry nanoseconds = {
        cb_store_attribute(encoder->store, "time.unit", CB_TYPE_STRING,
                           CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS, NULL),
        {.s = "nsec"},
    };
    for (int f = 0; f < CB_N_FIELDS; f++) {
        const CbFieldInfo *field = &cb_fields[f];
        encoder->fields[f] =
            cb_store_attribute(encoder->store, field->name, field->type, field->properties,
                               g_str_has_suffix(field->name, ".ns") ? &nanoseconds : NULL);
    }
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++) {
        g_autofree char *origin = g_strconcat(CB_ORIGIN_PREFIX, cb_kind_name(kind), NULL);
        encoder->kinds[kind] =
            cb_store_attribute(encoder->store, cb_kind_name(kind), CB_TYPE_STRING,
                               CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_NESTED, NULL);
        encoder->origin_kinds[kind] =
            cb_store_attribute(encoder->store, origin, CB_TYPE_STRING,
                               CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_SKIP_EVENTS, NULL);
    }
}

static void add_global(Encoder *encoder, const CbNode **chain, const char *name, CbType type,
                       CbValue value)
{
    const CbAttribute *attribute = cb_store_attribute(
        encoder->store, name, type,
        CB_PROPERTY_GLOBAL | CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS, NULL);
    *chain = cb_store_node(encoder->store, *chain, attribute, value);
}

static void add_global_number(Encoder *encoder, const CbNode **chain, const char *name,
                              uint64_t number)
{
    add_global(encoder, chain, name, CB_TYPE_UINT, (CbValue){.u = number});
}

static void add_global_text(Encoder *encoder, const CbNode **chain, const char *name,
                            const char *text)
{
    if (text)
        add_global(encoder, chain, name, CB_TYPE_STRING, (CbValue){.s = text});
}

static void add_health(Encoder *encoder, const CbNode **chain)
{
    const CbHealth *health = &encoder->contents->health;
    add_global_number(encoder, chain, CB_GLOBAL_MARKS, health->marks);
    add_global_number(encoder, chain, CB_GLOBAL_OVERHEAD, health->overhead_ns);
    for (CbLoss loss = 0; loss < CB_N_LOSSES; loss++) {
        g_autofree char *name = g_strconcat(CB_GLOBAL_LOSS_PREFIX, cb_loss_name(loss), NULL);
        if (health->losses[loss] > 0)
            add_global_number(encoder, chain, name, health->losses[loss]);
    }
    for (guint i = 0; i < encoder->contents->mismatches->len; i++) {
        const CbMismatch *mismatch = encoder->contents->mismatches->pdata[i];
        add_global_text(encoder, chain, CB_GLOBAL_MISMATCH_ENDED, mismatch->ended);
        add_global_text(encoder, chain, CB_GLOBAL_MISMATCH_OPEN, mismatch->open);
        add_global_number(encoder, chain, CB_GLOBAL_MISMATCH_COUNT, mismatch->count);
    }
    add_global_number(encoder, chain, CB_GLOBAL_MISMATCHED_ENDS, health->mismatched_ends);
}

/* The globals go into `refs` as a chain each for the run and for every note, of which there may
 * be more than a chain can hold. */
static void make_globals(Encoder *encoder, GPtrArray *refs)
{
    const CbContents *contents = encoder->contents;
    const CbNode *chain = NULL;
    add_global_number(encoder, &chain, CB_GLOBAL_FORMAT, CB_FORMAT_VERSION);
    for (guint i = 0; i < contents->meta->len; i++) {
        const CbMeta *meta = contents->meta->pdata[i];
        g_autofree char *name = g_strconcat(CB_GLOBAL_META_PREFIX, meta->key, NULL);
        if (meta->text)
            add_global_text(encoder, &chain, name, meta->text);
        else
            add_global_number(encoder, &chain, name, meta->number);
    }
    if (!contents->health.uncounted)
        add_health(encoder, &chain);
    g_ptr_array_add(refs, (gpointer)chain);
    for (guint i = 0; i < contents->notes->len; i++) {
        const CbNode *note = NULL;
        add_global_text(encoder, &note, CB_GLOBAL_NOTE, contents->notes->pdata[i]);
        g_ptr_array_add(refs, (gpointer)note);
    }
}

static void write_globals(Encoder *encoder, const GPtrArray *refs)
{
    cb_writer_add(encoder->writer, &(CbRecord){.kind = CB_RECORD_GLOBALS,
                                               .n_refs = refs->len,
                                               .refs = (const CbNode *const *)refs->pdata});
}

static void chain_number(Encoder *encoder, const CbNode **chain, CbField field, uint64_t number)
{
    *chain = cb_store_node(encoder->store, *chain, encoder->fields[field], (CbValue){.u = number});
}

static void chain_text(Encoder *encoder, const CbNode **chain, CbField field, const char *text)
{
    if (text)
        *chain =
            cb_store_node(encoder->store, *chain, encoder->fields[field], (CbValue){.s = text});
}

static const CbNode *make_process(Encoder *encoder, const CbProcess *process, guint index)
{
    const CbNode *chain = NULL;
    chain_text(encoder, &chain, CB_FIELD_PROGRAM, process->program);
    chain_text(encoder, &chain, CB_FIELD_COMMAND, process->command);
    chain_text(encoder, &chain, CB_FIELD_BUILD_ID, process->build_id);
    if (process->has_rank)
        chain_number(encoder, &chain, CB_FIELD_RANK, (uint64_t)process->rank);
    chain_number(encoder, &chain, CB_FIELD_PID, (uint64_t)process->pid);
    if (process->merged != 1)
        chain_number(encoder, &chain, CB_FIELD_PROCESSES_MERGED, process->merged);
    chain_number(encoder, &chain, CB_FIELD_PROCESS_INDEX, index);
    return chain;
}

static const CbNode *make_thread(Encoder *encoder, const CbNode *chain, const CbThread *thread,
                                 guint index)
{
    g_autoptr(GPtrArray) origin = cb_path_levels(thread->origin);
    for (guint i = 0; i < origin->len; i++) {
        const CbPath *path = origin->pdata[i];
        chain = cb_store_node(encoder->store, chain, encoder->origin_kinds[path->kind],
                              (CbValue){.s = path->name});
    }
    chain_text(encoder, &chain, CB_FIELD_THREAD_NAME, thread->name);
    chain_number(encoder, &chain, CB_FIELD_TID, (uint64_t)thread->tid);
    if (thread->merged != 1)
        chain_number(encoder, &chain, CB_FIELD_THREADS_MERGED, thread->merged);
    chain_number(encoder, &chain, CB_FIELD_THREAD_INDEX, index);
    return chain;
}

static void put(Encoder *encoder, int field, CbValue value)
{
    encoder->entries[encoder->n_entries++] = (CbEntry){encoder->fields[field], value};
}

static void put_number(Encoder *encoder, int field, uint64_t number)
{
    put(encoder, field, (CbValue){.u = number});
}

static void put_stats(Encoder *encoder, int first, const CbStats *stats, GString *histogram)
{
    if (stats->count == 0)
        return;
    put_number(encoder, first + CB_STATS_COUNT, stats->count);
    put_number(encoder, first + CB_STATS_SUM, stats->sum_ns);
    put_number(encoder, first + CB_STATS_MIN, stats->min_ns);
    put_number(encoder, first + CB_STATS_MAX, stats->max_ns);
    if (stats->squared_deviations != 0)
        put(encoder, first + CB_STATS_SQUARED_DEVIATIONS,
            (CbValue){.d = stats->squared_deviations});
    g_string_truncate(histogram, 0);
    for (uint32_t i = 0; i < stats->n_buckets; i++) {
        if (i > 0)
            g_string_append_c(histogram, ' ');
        cb_value_append(histogram, CB_TYPE_UINT, (CbValue){.u = stats->buckets[i].bucket});
        g_string_append_c(histogram, ':');
        cb_value_append(histogram, CB_TYPE_UINT, (CbValue){.u = stats->buckets[i].count});
    }
    if (stats->n_buckets > 0)
        put(encoder, first + CB_STATS_HISTOGRAM, (CbValue){.s = histogram->str});
}

static void put_metrics(Encoder *encoder, const CbMetrics *metrics)
{
    if (!(metrics->unknown & CB_UNKNOWN_TIME))
        put_number(encoder, CB_FIELD_SELF, metrics->self_ns);
    if (!(metrics->unknown & CB_UNKNOWN_COUNT))
        put_number(encoder, CB_FIELD_COUNT, metrics->count);
    if (!(metrics->unknown & CB_UNKNOWN_OPEN))
        put_number(encoder, CB_FIELD_OPEN, metrics->open);
    if (!(metrics->unknown & CB_UNKNOWN_THREADS))
        put_number(encoder, CB_FIELD_THREADS, metrics->threads);
    if (!(metrics->unknown & CB_UNKNOWN_OVERHEAD))
        put_number(encoder, CB_FIELD_OVERHEAD, metrics->overhead_ns);
    for (int c = 0; c < CB_N_COUNTERS; c++)
        if (metrics->measured & 1U << c)
            put_number(encoder, CB_FIELD_COUNTERS + c, metrics->counters[c]);
    uint64_t user_ns = 0;
    if (cb_metrics_user_ns(metrics, &user_ns)) {
        put_number(encoder, CB_FIELD_USER, user_ns);
        put_number(encoder, CB_FIELD_SYSTEM, metrics->counters[CB_COUNTER_CPU_NS] - user_ns);
    }
    put_stats(encoder, CB_FIELD_VISITS, &metrics->visits, encoder->histograms[0]);
    put_stats(encoder, CB_FIELD_ITERATIONS, &metrics->iterations, encoder->histograms[1]);
    if (metrics->iterations.count > 0)
        put(encoder, CB_FIELD_SLOWEST_ITERATION, (CbValue){.i = metrics->slowest_iteration});
}

/* Without metrics, the record is no row: it only says that `owner` or `path` was there. */
static void write_record(Encoder *encoder, const CbNode *owner, const CbPath *path,
                         const CbMetrics *metrics)
{
    const CbNode *refs[] = {path ? encoder->path_nodes[path->index] : NULL, owner};
    encoder->n_entries = 0;
    /* Caliper's count() adds up this attribute, and counts 1 for a record without it. */
    put_number(encoder, CB_FIELD_RECORDS, metrics ? metrics->count : 0);
    if (path && !(metrics && metrics->unknown & CB_UNKNOWN_TIME))
        put_number(encoder, CB_FIELD_INCLUSIVE, encoder->inclusive_ns[path->index]);
    if (metrics)
        put_metrics(encoder, metrics);
    cb_writer_add(encoder->writer, &(CbRecord){.kind = CB_RECORD_SNAPSHOT,
                                               .n_refs = path ? 2 : 1,
                                               .refs = path ? refs : refs + 1,
                                               .n_entries = encoder->n_entries,
                                               .entries = encoder->entries});
}

static int compare_children_first(gconstpointer left, gconstpointer right)
{
    uint32_t a = (*(const CbPath *const *)left)->index;
    uint32_t b = (*(const CbPath *const *)right)->index;
    return (a < b) - (a > b);
}

static void write_thread(Encoder *encoder, const CbNode *owner, const GPtrArray *rows)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        if (row->path) {
            encoder->inclusive_ns[row->path->index] = row->metrics.self_ns;
            encoder->listed[row->path->index] = TRUE;
            g_ptr_array_add(paths, (gpointer)row->path);
        }
    }
    /* An ancestor that has no row still has inclusive time. */
    g_autoptr(GPtrArray) rowless = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *parent = ((const CbPath *)paths->pdata[i])->parent;
        if (parent && !encoder->listed[parent->index]) {
            encoder->listed[parent->index] = TRUE;
            g_ptr_array_add(paths, (gpointer)parent);
            g_ptr_array_add(rowless, (gpointer)parent);
        }
    }
    g_ptr_array_sort(paths, compare_children_first);
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        if (path->parent)
            encoder->inclusive_ns[path->parent->index] += encoder->inclusive_ns[path->index];
    }

    for (guint i = 0; i < rows->len; i++) {
        const CbRow *row = rows->pdata[i];
        write_record(encoder, owner, row->path, &row->metrics);
    }
    for (guint i = 0; i < rowless->len; i++)
        write_record(encoder, owner, rowless->pdata[i], NULL);
    if (rows->len == 0)
        write_record(encoder, owner, NULL, NULL);

    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        encoder->inclusive_ns[path->index] = 0;
        encoder->listed[path->index] = FALSE;
    }
}

static void write_rows(Encoder *encoder)
{
    const CbContents *contents = encoder->contents;
    g_autoptr(GHashTable) process_nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) with_threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) rows_of =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    for (guint i = 0; i < contents->threads->len; i++) {
        CbThread *thread = contents->threads->pdata[i];
        g_hash_table_insert(rows_of, thread, g_ptr_array_new());
        g_hash_table_add(with_threads, (gpointer)thread->process);
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        CbRow *row = contents->rows->pdata[i];
        g_ptr_array_add(g_hash_table_lookup(rows_of, row->thread), row);
    }
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        const CbNode *node = make_process(encoder, process, i);
        g_hash_table_insert(process_nodes, process, (gpointer)node);
        if (!g_hash_table_contains(with_threads, process))
            write_record(encoder, node, NULL, NULL);
    }
    for (guint i = 0; i < contents->threads->len; i++) {
        const CbThread *thread = contents->threads->pdata[i];
        const CbNode *process = g_hash_table_lookup(process_nodes, thread->process);
        write_thread(encoder, make_thread(encoder, process, thread, i),
                     g_hash_table_lookup(rows_of, thread));
    }
}

void cb_profile_encode(const CbProfile *profile, CbWriter *writer)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(CbStore) store = cb_store_new();
    g_autofree const CbNode **path_nodes = g_new(const CbNode *, contents->paths->len);
    g_autofree uint64_t *inclusive_ns = g_new0(uint64_t, contents->paths->len);
    g_autofree gboolean *listed = g_new0(gboolean, contents->paths->len);
    g_autoptr(GString) visits = g_string_new(NULL);
    g_autoptr(GString) iterations = g_string_new(NULL);
    Encoder encoder = {
        .contents = contents,
        .writer = writer,
        .store = store,
        .path_nodes = path_nodes,
        .inclusive_ns = inclusive_ns,
        .listed = listed,
        .histograms = {visits, iterations},
    };

    declare_attributes(&encoder);
    g_autoptr(GPtrArray) globals = g_ptr_array_new();
    make_globals(&encoder, globals);
    write_globals(&encoder, globals);

    for (guint i = 0; i < contents->paths->len; i++) {
        const CbPath *path = contents->paths->pdata[i];
        path_nodes[i] = cb_store_node(store, path->parent ? path_nodes[path->parent->index] : NULL,
                                      encoder.kinds[path->kind], (CbValue){.s = path->name});
    }
    write_rows(&encoder);

    /* All of them again, since Caliper's Python reader keeps only the last globals record. */
    const CbNode *complete = NULL;
    add_global(&encoder, &complete, CB_GLOBAL_COMPLETE, CB_TYPE_BOOL,
               (CbValue){.u = contents->health.complete != FALSE});
    g_ptr_array_add(globals, (gpointer)complete);
    write_globals(&encoder, globals);
}
