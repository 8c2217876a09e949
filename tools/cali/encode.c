#include "tools/cali/encode.h"

#include "loader/base/keys.h"
#include "tools/cali/monitor_records.h"
#include "tools/cali/schema.h"
#include "tools/cali/spreads.h"
#include "tools/cali/summary.h"

#include <math.h>
#include <string.h>

typedef struct {
    const CbProfile *profile;
    const CbContents *contents;
    CbRecordFunc *take;
    void *data;
    CbStore *store;
    CbNames *names;
    GHashTable *group_nodes;
    GHashTable *thread_nodes;
    GHashTable *counters; /* from a name to its attribute */
    GHashTable *
        quantities; /* from a CbQuantity, by name and type, to its CB_N_QUANTITY_PARTS attributes */
    const CbAttribute *fields[CB_N_FIELDS];
    const CbAttribute *kinds[CB_N_KINDS];
    /* By path index. */
    const CbNode **path_nodes;
    uint64_t *inclusive_ns; /* of the thread being written; 0 between threads */
    gboolean *listed;
    /* The record being made. */
    const CbNode *origin;
    GArray *entries; /* CbEntry */
    GString *series, *mpi_times;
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
    for (CbKind kind = 0; kind < CB_N_KINDS; kind++)
        encoder->kinds[kind] =
            cb_store_attribute(encoder->store, cb_kind_name(kind), CB_TYPE_STRING,
                               CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_NESTED, NULL);
}

/* With a prefix, it is that of an origin. */
static const CbAttribute *path_attribute(Encoder *encoder, const CbPath *path, const char *prefix)
{
    if (!path->attribute && !*prefix)
        return encoder->kinds[path->kind];
    const char *own = path->attribute ? cb_names_claim(encoder->names, path->attribute, CB_USE_PATH,
                                                       CB_TYPE_STRING)
                                      : cb_kind_name(path->kind);
    g_autofree char *name = g_strconcat(prefix, own, NULL);
    uint32_t properties =
        *prefix ? CB_PROPERTIES_QUIET : CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_NESTED;
    if (!path->attribute)
        return cb_store_attribute(encoder->store, name, CB_TYPE_STRING, properties, NULL);
    return cb_store_marked_attribute(encoder->store, name, CB_TYPE_STRING, properties, CB_USE_PATH,
                                     path->attribute, encoder->profile);
}

static const CbNode *group_node(Encoder *encoder, const CbGroup *group)
{
    const CbNode *node = g_hash_table_lookup(encoder->group_nodes, group);
    if (node || !group)
        return node;
    const CbNode *parent = group_node(encoder, group->parent);
    const char *name = cb_names_claim(encoder->names, group->attribute, CB_USE_GROUP, group->type);
    const CbAttribute *attribute =
        cb_store_marked_attribute(encoder->store, name, group->type, CB_PROPERTY_THREAD_SCOPE,
                                  CB_USE_GROUP, group->attribute, encoder->profile);
    node = cb_store_node(encoder->store, parent, attribute, group->value);
    g_hash_table_insert(encoder->group_nodes, (gpointer)group, (gpointer)node);
    return node;
}

static guint hash_quantity(gconstpointer key)
{
    return g_str_hash(((const CbQuantity *)key)->attribute);
}

static gboolean equal_quantities(gconstpointer left, gconstpointer right)
{
    const CbQuantity *a = left;
    const CbQuantity *b = right;
    return a->type == b->type && strcmp(a->attribute, b->attribute) == 0;
}

static const CbAttribute *declare_part(Encoder *encoder, const CbQuantity *quantity,
                                       CbQuantityPart part, CbType type)
{
    const char *own =
        cb_names_claim(encoder->names, quantity->attribute, CB_USE_QUANTITY, quantity->type);
    g_autofree char *name = g_strconcat(cb_quantity_prefixes[part], own, NULL);
    uint32_t properties = CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE |
                          (part == CB_QUANTITY_REST ? CB_PROPERTY_HIDDEN : 0);
    return cb_store_marked_attribute(encoder->store, name, type, properties, CB_USE_QUANTITY,
                                     quantity->attribute, encoder->profile);
}

/* An attribute has one type in a file, so one sum that is too large makes doubles of them all. */
static void declare_quantity(Encoder *encoder, const CbQuantity *quantity)
{
    const CbAttribute **parts = g_hash_table_lookup(encoder->quantities, quantity);
    if (!parts) {
        parts = g_new(const CbAttribute *, CB_N_QUANTITY_PARTS);
        for (CbQuantityPart part = 0; part < CB_N_QUANTITY_PARTS; part++)
            parts[part] = declare_part(encoder, quantity, part,
                                       part == CB_QUANTITY_COUNT  ? CB_TYPE_UINT
                                       : part == CB_QUANTITY_REST ? CB_TYPE_DOUBLE
                                                                  : quantity->type);
        g_hash_table_insert(encoder->quantities, (gpointer)quantity, parts);
    }
    CbType type = parts[CB_QUANTITY_SUM]->type;
    if (type != CB_TYPE_DOUBLE &&
        cb_number_of(type, cb_number_value(type, quantity->sum)) != quantity->sum)
        parts[CB_QUANTITY_SUM] = declare_part(encoder, quantity, CB_QUANTITY_SUM, CB_TYPE_DOUBLE);
}

static void write_globals(Encoder *encoder, const GPtrArray *refs)
{
    encoder->take(&(CbRecord){.kind = CB_RECORD_GLOBALS,
                              .n_refs = refs->len,
                              .refs = (const CbNode *const *)refs->pdata},
                  encoder->data);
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
    if (process->run)
        chain_number(encoder, &chain, CB_FIELD_RUN, process->run);
    chain_text(encoder, &chain, CB_FIELD_PROGRAM, process->program);
    chain_text(encoder, &chain, CB_FIELD_COMMAND, process->command);
    chain_text(encoder, &chain, CB_FIELD_BUILD_ID, process->build_id);
    if (process->has_rank)
        chain_number(encoder, &chain, CB_FIELD_RANK, (uint64_t)process->rank);
    if (process->n_ranks)
        chain_number(encoder, &chain, CB_FIELD_RANKS, process->n_ranks);
    chain_number(encoder, &chain, CB_FIELD_PID, (uint64_t)process->pid);
    if (process->merged != 1)
        chain_number(encoder, &chain, CB_FIELD_PROCESSES_MERGED, process->merged);
    if (process->has_continued)
        chain_number(encoder, &chain, CB_FIELD_PROCESSES_CONTINUED, process->continued);
    chain_number(encoder, &chain, CB_FIELD_PROCESS_INDEX, index);
    return chain;
}

static const CbNode *make_origin(Encoder *encoder, const CbNode *chain, const CbPath *origin,
                                 const char *prefix)
{
    g_autoptr(GPtrArray) levels = cb_path_levels(origin);
    for (guint i = 0; i < levels->len; i++) {
        const CbPath *path = levels->pdata[i];
        chain = cb_store_node(encoder->store, chain, path_attribute(encoder, path, prefix),
                              (CbValue){.s = path->name});
    }
    return chain;
}

static const CbNode *make_thread(Encoder *encoder, const CbNode *chain, const CbThread *thread,
                                 guint index)
{
    chain = make_origin(encoder, chain, thread->origin, CB_ORIGIN_PREFIX);
    chain_text(encoder, &chain, CB_FIELD_THREAD_NAME, thread->name);
    chain_number(encoder, &chain, CB_FIELD_TID, (uint64_t)thread->tid);
    if (thread->merged != 1)
        chain_number(encoder, &chain, CB_FIELD_THREADS_MERGED, thread->merged);
    if (thread->continued)
        chain_number(encoder, &chain, CB_FIELD_THREADS_CONTINUED, thread->continued);
    chain_number(encoder, &chain, CB_FIELD_THREAD_INDEX, index);
    return chain;
}

static void put(Encoder *encoder, int field, CbValue value)
{
    g_array_append_vals(encoder->entries, &(CbEntry){encoder->fields[field], value}, 1);
}

static void put_quantity(Encoder *encoder, const CbQuantity *quantity)
{
    const CbAttribute **parts = g_hash_table_lookup(encoder->quantities, quantity);
    CbType sum_type = parts[CB_QUANTITY_SUM]->type;
    CbValue sum = cb_number_value(sum_type, quantity->sum);
    double rest = (double)(quantity->sum - cb_number_of(sum_type, sum));
    const CbEntry entries[] = {
        {parts[CB_QUANTITY_COUNT], {.u = quantity->count}},
        {parts[CB_QUANTITY_SUM], sum},
        {parts[CB_QUANTITY_MIN], cb_number_value(quantity->type, quantity->min)},
        {parts[CB_QUANTITY_MAX], cb_number_value(quantity->type, quantity->max)},
        {parts[CB_QUANTITY_REST], {.d = rest}},
    };
    g_array_append_vals(encoder->entries, entries,
                        G_N_ELEMENTS(entries) - (rest == 0 || !isfinite(rest)));
}

static void put_counter(Encoder *encoder, const CbCounter *counter)
{
    const CbAttribute *attribute = g_hash_table_lookup(encoder->counters, counter->name);
    if (!attribute) {
        attribute = cb_counter_declare(encoder->store, counter->name, counter->metric);
        g_hash_table_insert(encoder->counters, (gpointer)counter->name, (gpointer)attribute);
    }
    g_array_append_vals(encoder->entries, (&(CbEntry){attribute, {.u = counter->value}}), 1);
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
    if (stats->untimed)
        return;
    put_number(encoder, first + CB_STATS_SUM, stats->sum_ns);
    if (stats->only_sum)
        return;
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
    /* The self time leads, for those who read a record by eye. */
    if (cb_metrics_has(metrics, CB_METRIC_SELF_NS))
        put_number(encoder, CB_FIELD_OF(CB_METRIC_SELF_NS), metrics->self_ns);
    for (int id = 0; id < CB_N_FIXED_METRICS; id++)
        if (id != CB_METRIC_SELF_NS && cb_metrics_has(metrics, id))
            put_number(encoder, CB_FIELD_OF(id), metrics->fixed[id]);
    uint64_t user_ns = 0;
    if (cb_metrics_user_ns(metrics, &user_ns)) {
        put_number(encoder, CB_FIELD_USER, user_ns);
        put_number(encoder, CB_FIELD_SYSTEM, metrics->cpu_ns - user_ns);
    }
    put_stats(encoder, CB_FIELD_VISITS, &metrics->visits, encoder->histograms[0]);
    put_stats(encoder, CB_FIELD_ITERATIONS, &metrics->iterations, encoder->histograms[1]);
    if (metrics->iterations.count > 0 && !metrics->iterations.untimed &&
        !metrics->iterations.only_sum)
        put(encoder, CB_FIELD_SLOWEST_ITERATION, (CbValue){.i = metrics->slowest_iteration});
    if (metrics->series.n_spans > 0) {
        cb_series_append(g_string_truncate(encoder->series, 0), &metrics->series);
        put(encoder, CB_FIELD_SERIES, (CbValue){.s = encoder->series->str});
    }
    if (metrics->mpi.n > 0) {
        cb_mpi_times_append(g_string_truncate(encoder->mpi_times, 0), &metrics->mpi);
        put(encoder, CB_FIELD_MPI_TIMES, (CbValue){.s = encoder->mpi_times->str});
    }
    for (uint32_t i = 0; i < metrics->n_quantities; i++)
        put_quantity(encoder, &metrics->quantities[i]);
    for (uint32_t i = 0; i < metrics->counters.n; i++)
        put_counter(encoder, &metrics->counters.items[i]);
}

static void finish_record(Encoder *encoder, const CbNode *owner, const CbPath *path,
                          const CbGroup *group)
{
    const CbNode *refs[] = {path ? encoder->path_nodes[path->index] : NULL, owner,
                            group ? group_node(encoder, group) : encoder->origin, encoder->origin};
    encoder->take(
        &(CbRecord){.kind = CB_RECORD_SNAPSHOT,
                    .n_refs = 1 + (path != NULL) + (group != NULL) + (encoder->origin != NULL),
                    .refs = path ? refs : refs + 1,
                    .n_entries = encoder->entries->len,
                    .entries = (CbEntry *)encoder->entries->data},
        encoder->data);
}

/* Without metrics, the record is no row: it only says that `owner` or `path` was there. */
static void write_record(Encoder *encoder, const CbNode *owner, const CbPath *path,
                         const CbGroup *group, const CbMetrics *metrics)
{
    g_array_set_size(encoder->entries, 0);
    /* Caliper's count() adds up this attribute, and counts 1 for a record without it. */
    put_number(encoder, CB_FIELD_RECORDS, metrics ? metrics->count : 0);
    if (path && !(metrics && metrics->unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)))
        put_number(encoder, CB_FIELD_INCLUSIVE, encoder->inclusive_ns[path->index]);
    if (metrics)
        put_metrics(encoder, metrics);
    finish_record(encoder, owner, path, group);
}

static int compare_children_first(gconstpointer left, gconstpointer right)
{
    uint32_t a = (*(const CbPath *const *)left)->index;
    uint32_t b = (*(const CbPath *const *)right)->index;
    return (a < b) - (a > b);
}

/* Inclusive times are of one group and origin, so that they add up both by path and by group. */
static void write_group(Encoder *encoder, const CbNode *owner, const GPtrArray *rows)
{
    const CbRow *first = rows->pdata[0];
    const CbGroup *group = first->group;
    encoder->origin = make_origin(encoder, NULL, first->origin, CB_ROW_ORIGIN_PREFIX);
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
        write_record(encoder, owner, row->path, group, &row->metrics);
    }
    for (guint i = 0; i < rowless->len; i++)
        write_record(encoder, owner, rowless->pdata[i], group, NULL);

    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        encoder->inclusive_ns[path->index] = 0;
        encoder->listed[path->index] = FALSE;
    }
    encoder->origin = NULL;
}

static guint hash_group_and_origin(gconstpointer key)
{
    const CbRow *row = key;
    return CB_HASH((uintptr_t)row->group, (uintptr_t)row->origin);
}

static gboolean equal_groups_and_origins(gconstpointer left, gconstpointer right)
{
    const CbRow *a = left, *b = right;
    return a->group == b->group && a->origin == b->origin;
}

static void write_thread(Encoder *encoder, const CbNode *owner, const GPtrArray *rows)
{
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) rows_of =
        g_hash_table_new(hash_group_and_origin, equal_groups_and_origins);
    for (guint i = 0; i < rows->len; i++) {
        CbRow *row = rows->pdata[i];
        GPtrArray *members = g_hash_table_lookup(rows_of, row);
        if (!members) {
            members = g_ptr_array_new();
            g_ptr_array_add(groups, members);
            g_hash_table_insert(rows_of, row, members);
        }
        g_ptr_array_add(members, row);
    }
    for (guint i = 0; i < groups->len; i++)
        write_group(encoder, owner, groups->pdata[i]);
    if (rows->len == 0)
        write_record(encoder, owner, NULL, NULL, NULL);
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
        for (uint32_t q = 0; q < row->metrics.n_quantities; q++)
            declare_quantity(encoder, &row->metrics.quantities[q]);
    }
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        const CbNode *node = make_process(encoder, process, i);
        g_hash_table_insert(process_nodes, process, (gpointer)node);
        if (!g_hash_table_contains(with_threads, process))
            write_record(encoder, node, NULL, NULL, NULL);
    }
    for (guint i = 0; i < contents->threads->len; i++) {
        const CbThread *thread = contents->threads->pdata[i];
        const CbNode *process = g_hash_table_lookup(process_nodes, thread->process);
        const CbNode *owner = make_thread(encoder, process, thread, i);
        g_hash_table_insert(encoder->thread_nodes, (gpointer)thread, (gpointer)owner);
        write_thread(encoder, owner, g_hash_table_lookup(rows_of, thread));
    }
    for (guint i = 0; i < contents->spreads->len; i++) {
        const CbSpread *spread = contents->spreads->pdata[i];
        g_array_set_size(encoder->entries, 0);
        put_number(encoder, CB_FIELD_RECORDS, 0);
        cb_spread_encode(spread, encoder->store, encoder->entries);
        finish_record(encoder, g_hash_table_lookup(process_nodes, spread->process), spread->path,
                      spread->group);
    }
}

/* A stack is a chain of nodes, outermost frame first. A frame is its module and file, where they
 * differ from its caller's, its line and whether it was inlined, and last its function. */
static const CbNode *make_frame(Encoder *encoder, const CbNode *chain, const CbFrame *frame)
{
    if (!frame->caller || frame->module != frame->caller->module)
        chain_text(encoder, &chain, CB_FIELD_STACK_MODULE, frame->module);
    if (frame->file != (frame->caller ? frame->caller->file : NULL))
        chain_text(encoder, &chain, CB_FIELD_STACK_FILE, frame->file ? frame->file : "");
    if (frame->line)
        chain_number(encoder, &chain, CB_FIELD_STACK_LINE, frame->line);
    if (frame->inlined)
        chain_number(encoder, &chain, CB_FIELD_STACK_INLINED, 1);
    chain_text(encoder, &chain, CB_FIELD_STACK_FUNCTION, frame->function);
    return chain;
}

/* The sampled frame once more, with the event, under names that have one value in a record. */
static const CbNode *make_sample(Encoder *encoder, const CbSample *sample)
{
    const CbNode *chain = NULL;
    chain_text(encoder, &chain, CB_FIELD_SAMPLE_EVENT, sample->event);
    chain_text(encoder, &chain, CB_FIELD_SAMPLE_MODULE, sample->stack->module);
    chain_text(encoder, &chain, CB_FIELD_SAMPLE_FUNCTION, sample->stack->function);
    chain_text(encoder, &chain, CB_FIELD_SAMPLE_FILE, sample->stack->file);
    if (sample->stack->line)
        chain_number(encoder, &chain, CB_FIELD_SAMPLE_LINE, sample->stack->line);
    return chain;
}

static void write_samples(Encoder *encoder)
{
    const CbContents *contents = encoder->contents;
    g_autofree const CbNode **stacks = g_new(const CbNode *, contents->frames->len);
    for (guint i = 0; i < contents->frames->len; i++) {
        const CbFrame *frame = contents->frames->pdata[i];
        stacks[i] = make_frame(encoder, frame->caller ? stacks[frame->caller->index] : NULL, frame);
    }
    for (guint i = 0; i < contents->samples->len; i++) {
        const CbSample *sample = contents->samples->pdata[i];
        const CbPath *path = sample->path;
        const CbNode *refs[] = {path ? encoder->path_nodes[path->index] : NULL,
                                g_hash_table_lookup(encoder->thread_nodes, sample->thread),
                                stacks[sample->stack->index], make_sample(encoder, sample),
                                group_node(encoder, sample->group)};
        g_array_set_size(encoder->entries, 0);
        put_number(encoder, CB_FIELD_RECORDS, 0);
        put_number(encoder, CB_FIELD_SAMPLE_COUNT, sample->count);
        put_number(encoder, CB_FIELD_SAMPLE_WEIGHT, sample->weight);
        encoder->take(&(CbRecord){.kind = CB_RECORD_SNAPSHOT,
                                  .n_refs = 3 + (path != NULL) + (sample->group != NULL),
                                  .refs = path ? refs : refs + 1,
                                  .n_entries = encoder->entries->len,
                                  .entries = (CbEntry *)encoder->entries->data},
                      encoder->data);
    }
}

static void write_snapshots(Encoder *encoder)
{
    g_autoptr(GHashTable) declared = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < encoder->contents->snapshots->len; i++) {
        const CbSnapshot *snapshot = encoder->contents->snapshots->pdata[i];
        g_array_set_size(encoder->entries, 0);
        put_number(encoder, CB_FIELD_RECORDS, 0);
        cb_snapshot_encode(snapshot, encoder->store, declared, encoder->entries);
        finish_record(encoder, g_hash_table_lookup(encoder->thread_nodes, snapshot->thread),
                      snapshot->path, snapshot->values);
    }
}

void cb_profile_encode(const CbProfile *profile, CbStore *store, CbRecordFunc *take, void *data)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autofree const CbNode **path_nodes = g_new(const CbNode *, contents->paths->len);
    g_autofree uint64_t *inclusive_ns = g_new0(uint64_t, contents->paths->len);
    g_autofree gboolean *listed = g_new0(gboolean, contents->paths->len);
    g_autoptr(GString) visits = g_string_new(NULL);
    g_autoptr(GString) iterations = g_string_new(NULL);
    g_autoptr(GString) series = g_string_new(NULL);
    g_autoptr(GString) mpi_times = g_string_new(NULL);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    g_autoptr(CbNames) names = cb_names_new();
    g_autoptr(GHashTable) group_nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) thread_nodes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counters = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) quantities =
        g_hash_table_new_full(hash_quantity, equal_quantities, NULL, g_free);
    Encoder encoder = {
        .names = names,
        .group_nodes = group_nodes,
        .thread_nodes = thread_nodes,
        .counters = counters,
        .quantities = quantities,
        .entries = entries,
        .series = series,
        .mpi_times = mpi_times,
        .contents = contents,
        .profile = profile,
        .take = take,
        .data = data,
        .store = store,
        .path_nodes = path_nodes,
        .inclusive_ns = inclusive_ns,
        .listed = listed,
        .histograms = {visits, iterations},
    };

    declare_attributes(&encoder);
    g_autoptr(GPtrArray) globals = cb_summary_make(store, names, profile);
    write_globals(&encoder, globals);

    for (guint i = 0; i < contents->paths->len; i++) {
        const CbPath *path = contents->paths->pdata[i];
        path_nodes[i] =
            cb_store_node(store, path->parent ? path_nodes[path->parent->index] : NULL,
                          path_attribute(&encoder, path, ""), (CbValue){.s = path->name});
    }
    write_rows(&encoder);
    write_samples(&encoder);
    write_snapshots(&encoder);

    /* All of them again, since Caliper's Python reader keeps only the last globals record. */
    const CbNode *complete = NULL;
    cb_summary_add(store, &complete, CB_GLOBAL_COMPLETE, CB_TYPE_BOOL,
                   (CbValue){.u = contents->health.complete != FALSE});
    g_ptr_array_add(globals, (gpointer)complete);
    write_globals(&encoder, globals);
}

static void add_to_writer(const CbRecord *record, void *writer)
{
    cb_writer_add(writer, record);
}

void cb_profile_write(const CbProfile *profile, CbWriter *writer)
{
    g_autoptr(CbStore) store = cb_store_new();
    cb_profile_encode(profile, store, add_to_writer, writer);
}
