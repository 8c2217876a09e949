#include "tools/cali/decode.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "loader/model/benchmark.h"
#include "loader/model/intervals.h"
#include "tools/cali/embedded.h"
#include "tools/cali/foreign.h"
#include "tools/cali/monitor_records.h"
#include "tools/cali/reader.h"
#include "tools/cali/spreads.h"
#include "tools/cali/summary.h"

#include <string.h>

#define MAX_GROUP_DEPTH 64
#define N_BUCKETS (UINT64_C(64) * CB_STEPS_PER_POWER_OF_2)

struct CbDecoder {
    CbProfile *profile;
    CbStore *store;
    GError *failure; /* of the first record that made no sense */
    CbForeign *foreign;
    CbContexts *contexts;
    GHashTable *owners; /* from the last node of a process or thread to that process or thread */
    GHashTable *frames; /* and from that of a frame to that frame */
    GHashTable *threads_by_path; /* one of those whose records have it */
    GPtrArray *header; /* the globals of a first record, to use if the last one is missing */
    /* Within a trace of ours: what its events add up to, in case its exact profile never comes. */
    CbProfile *events;
    CbForeign *event_rows;
    const CbNode *exact; /* its last one so far (embedded.h); the events are those since */
    gboolean has_later_events;
    CbIntervals *intervals; /* of the recordings that were joined with cat */
    uint32_t n_searched;    /* nodes of the store, for an embedded profile */
    GPtrArray *exact_rows;  /* the profiles of recipes' files; the last of each recording */
    GHashTable *recordings; /* their indices, from 1 */
    gboolean is_embedded, has_exact_rows;
};

typedef struct {
    uint64_t present; /* a bit for each field */
    CbValue values[CB_N_FIELDS];
} Fields;
G_STATIC_ASSERT(CB_N_FIELDS <= 64);

static gboolean has(const Fields *fields, int field)
{
    return (fields->present >> field & 1) != 0;
}

static void set_field(Fields *fields, const CbRole *roles, const CbEntry *entry)
{
    int field = roles[entry->attribute->index].field;
    if (field != CB_NO_FIELD) {
        fields->present |= UINT64_C(1) << field;
        fields->values[field] = entry->value;
    }
}

static Fields chain_fields(const CbDecoder *decoder, const CbNode *node)
{
    Fields fields = {0};
    fields.values[CB_FIELD_PROCESSES_MERGED].u = 1;
    fields.values[CB_FIELD_THREADS_MERGED].u = 1;
    for (; node; node = node->parent)
        set_field(&fields, cb_contexts_roles(decoder->contexts),
                  &(CbEntry){node->attribute, node->value});
    return fields;
}

static const CbProcess *find_process(CbDecoder *decoder, const CbNode *node)
{
    CbProcess *process = g_hash_table_lookup(decoder->owners, node);
    if (process)
        return process;
    Fields fields = chain_fields(decoder, node);
    CbProcess described = {
        .pid = fields.values[CB_FIELD_PID].i,
        .merged = fields.values[CB_FIELD_PROCESSES_MERGED].u,
        .program = fields.values[CB_FIELD_PROGRAM].s,
        .command = fields.values[CB_FIELD_COMMAND].s,
        .build_id = fields.values[CB_FIELD_BUILD_ID].s,
        .has_rank = has(&fields, CB_FIELD_RANK),
        .rank = fields.values[CB_FIELD_RANK].i,
        .n_ranks = fields.values[CB_FIELD_RANKS].u,
        .run = fields.values[CB_FIELD_RUN].u,
        .has_continued = has(&fields, CB_FIELD_PROCESSES_CONTINUED),
        .continued = fields.values[CB_FIELD_PROCESSES_CONTINUED].u,
    };
    process = cb_profile_add_process(decoder->profile, &described);
    g_hash_table_insert(decoder->owners, (gpointer)node, process);
    return process;
}

static const CbThread *find_thread(CbDecoder *decoder, const CbContext *context)
{
    CbThread *thread = g_hash_table_lookup(decoder->owners, context->thread);
    if (thread)
        return thread;
    Fields fields = chain_fields(decoder, context->thread);
    CbThread described = {
        .process = find_process(decoder, context->process),
        .tid = fields.values[CB_FIELD_TID].i,
        .merged = fields.values[CB_FIELD_THREADS_MERGED].u,
        .name = fields.values[CB_FIELD_THREAD_NAME].s,
        .origin = context->origin,
        .continued = fields.values[CB_FIELD_THREADS_CONTINUED].u,
    };
    thread = cb_profile_add_thread(decoder->profile, &described);
    g_hash_table_insert(decoder->owners, (gpointer)context->thread, thread);
    return thread;
}

/* The histogram goes into `buckets`, which has room for N_BUCKETS. */
static gboolean read_stats(const CbValue *values, CbStats *stats, CbBucket *buckets)
{
    *stats = (CbStats){
        .count = values[CB_STATS_COUNT].u,
        .sum_ns = values[CB_STATS_SUM].u,
        .min_ns = values[CB_STATS_MIN].u,
        .max_ns = values[CB_STATS_MAX].u,
        .squared_deviations = values[CB_STATS_SQUARED_DEVIATIONS].d,
        .buckets = buckets,
    };
    for (const char *at = values[CB_STATS_HISTOGRAM].s; at && *at; at += *at == ' ') {
        uint64_t bucket = 0;
        uint64_t count = 0;
        at = cb_scan_uint(at, &bucket);
        at = at && *at == ':' ? cb_scan_uint(at + 1, &count) : NULL;
        if (!at || bucket >= N_BUCKETS || stats->n_buckets == N_BUCKETS)
            return FALSE;
        buckets[stats->n_buckets++] = (CbBucket){(uint32_t)bucket, count};
    }
    return TRUE;
}

static gboolean has_only_sum(const Fields *fields, int first)
{
    return has(fields, first + CB_STATS_SUM) && !has(fields, first + CB_STATS_MAX);
}

/* A row is nearly always new, and then takes its histogram in one piece, not a bucket at a time. */
static void hand_over_buckets(CbStats *into, CbStats *from)
{
    for (uint32_t i = 0; i < from->n_buckets; i++)
        if (from->buckets[i].count == 0 ||
            (i > 0 && from->buckets[i].bucket <= from->buckets[i - 1].bucket))
            return;
    if (into->buckets)
        return;
    into->buckets = cb_memdup(from->buckets, from->n_buckets * sizeof(CbBucket));
    into->n_buckets = from->n_buckets;
    from->n_buckets = 0;
}

static const CbGroup *find_group(const CbDecoder *decoder, const CbNode *node)
{
    const CbRole *role = &cb_contexts_roles(decoder->contexts)[node->attribute->index];
    const CbGroup *parent = node->parent ? find_group(decoder, node->parent) : NULL;
    if (role->use != CB_USE_GROUP)
        return parent;
    return cb_profile_group(decoder->profile, parent, role->own_name, node->attribute->type,
                            node->value);
}

/* A quantity's parts follow each other, its count first. */
static void add_quantities(const CbDecoder *decoder, const CbRecord *record, CbMetrics *metrics)
{
    CbQuantity quantity = {0};
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbRole *role = &cb_contexts_roles(decoder->contexts)[entry->attribute->index];
        if (role->part == CB_NO_FIELD)
            continue;
        const CbType type = entry->attribute->type;
        const long double number = cb_number_of(type, entry->value);
        if (role->part == CB_QUANTITY_COUNT) {
            cb_metrics_add_quantity(metrics, &quantity);
            quantity = (CbQuantity){role->own_name, CB_TYPE_DOUBLE,
                                    .count = cb_value_to_uint(type, entry->value)};
        } else if (role->part == CB_QUANTITY_MIN) {
            quantity.min = number;
            quantity.type = type == CB_TYPE_INT || type == CB_TYPE_UINT ? type : CB_TYPE_DOUBLE;
        } else if (role->part == CB_QUANTITY_MAX) {
            quantity.max = number;
        } else {
            quantity.sum += number;
        }
    }
    cb_metrics_add_quantity(metrics, &quantity);
}

static gboolean read_group(const CbDecoder *decoder, const CbRecord *record, const CbGroup **group,
                           GError **error)
{
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbNode *node = record->refs[i];
        if (cb_contexts_roles(decoder->contexts)[node->attribute->index].use != CB_USE_GROUP)
            continue;
        if (node->depth > MAX_GROUP_DEPTH)
            return cb_fail(error, "the row is grouped by over %d values", MAX_GROUP_DEPTH);
        *group = find_group(decoder, node);
    }
    return TRUE;
}

/* The frame that ends in `node`, a node of CB_FIELD_STACK_FUNCTION. `known` remembers them. */
static const CbFrame *find_frame(CbProfile *profile, const CbRole *roles, GHashTable *known,
                                 const CbNode *node)
{
    g_autoptr(GPtrArray) unread = g_ptr_array_new();
    const CbFrame *frame = NULL;
    for (; node && !(frame = g_hash_table_lookup(known, node)); node = node->parent)
        g_ptr_array_add(unread, (gpointer)node);

    CbFrame next = {.module = frame ? frame->module : NULL, .file = frame ? frame->file : NULL};
    for (guint i = unread->len; i-- > 0;) {
        node = unread->pdata[i];
        switch (roles[node->attribute->index].field) {
        case CB_FIELD_STACK_MODULE:
            next.module = node->value.s;
            break;
        case CB_FIELD_STACK_FILE:
            next.file = node->value.s;
            break;
        case CB_FIELD_STACK_LINE:
            next.line = (uint32_t)MIN(node->value.u, UINT32_MAX);
            break;
        case CB_FIELD_STACK_INLINED:
            next.inlined = node->value.u != 0;
            break;
        case CB_FIELD_STACK_FUNCTION:
            next.function = node->value.s;
            frame = cb_profile_frame(profile, frame, &next);
            g_hash_table_insert(known, (gpointer)node, (gpointer)frame);
            next = (CbFrame){.module = frame->module, .file = frame->file};
            break;
        default:
            break;
        }
    }
    return frame;
}

/* cali-query blanks a stack's modules, files and lines. The sampled frame has them once more. */
static const CbFrame *restore_leaf(const CbDecoder *decoder, const CbRecord *record,
                                   const CbFrame *stack)
{
    CbFrame leaf = *stack;
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbNode *node = record->refs[i];
        if (cb_contexts_roles(decoder->contexts)[node->attribute->index].field <
            CB_FIELD_SAMPLE_EVENT)
            continue;
        const Fields fields = chain_fields(decoder, node);
        if (has(&fields, CB_FIELD_SAMPLE_MODULE))
            leaf.module = fields.values[CB_FIELD_SAMPLE_MODULE].s;
        leaf.file = fields.values[CB_FIELD_SAMPLE_FILE].s;
        leaf.line = (uint32_t)MIN(fields.values[CB_FIELD_SAMPLE_LINE].u, UINT32_MAX);
    }
    return cb_profile_frame(decoder->profile, stack->caller, &leaf);
}

static gboolean add_sample(CbDecoder *decoder, const CbRecord *record, CbSample *sample,
                           GError **error)
{
    const CbRole *roles = cb_contexts_roles(decoder->contexts);
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbNode *node = record->refs[i];
        const int field = roles[node->attribute->index].field;
        if (field == CB_FIELD_STACK_FUNCTION)
            sample->stack = find_frame(decoder->profile, roles, decoder->frames, node);
        else if (field >= CB_FIELD_SAMPLE_EVENT)
            sample->event = chain_fields(decoder, node).values[CB_FIELD_SAMPLE_EVENT].s;
    }
    if (!sample->stack || !sample->event)
        return cb_fail(error, "the sample has no stack or no event");
    if (!*sample->stack->module)
        sample->stack = restore_leaf(decoder, record, sample->stack);
    if (!read_group(decoder, record, &sample->group, error))
        return FALSE;
    cb_profile_add_sample(decoder->profile, sample);
    return TRUE;
}

static gboolean add_if_snapshot(CbDecoder *decoder, const CbRecord *record, CbSnapshot *snapshot,
                                GError **error)
{
    if (!cb_snapshot_decode(record, snapshot))
        return TRUE;
    const gboolean is_sound = read_group(decoder, record, &snapshot->values, error);
    if (is_sound)
        cb_profile_add_snapshot(decoder->profile, snapshot);
    cb_snapshot_clear(snapshot);
    return is_sound;
}

static gboolean add_row(CbDecoder *decoder, const CbRecord *record, const CbContext *context,
                        GError **error)
{
    if (!context->thread) {
        CbSpread spread = {.process = find_process(decoder, context->process),
                           .path = context->path};
        if (!read_group(decoder, record, &spread.group, error))
            return FALSE;
        if (spread.process->n_ranks && cb_spread_decode(record, &spread))
            cb_profile_add_spread(decoder->profile, &spread);
        return TRUE;
    }
    const CbThread *thread = find_thread(decoder, context);
    const CbRole *roles = cb_contexts_roles(decoder->contexts);
    if (!decoder->header)
        g_hash_table_insert(decoder->threads_by_path, (gpointer)context->path, (gpointer)thread);
    Fields fields = {0};
    for (size_t i = 0; i < record->n_entries; i++)
        set_field(&fields, roles, &record->entries[i]);
    const CbValue *values = fields.values;
    if (has(&fields, CB_FIELD_SAMPLE_COUNT)) {
        CbSample sample = {thread, context->path, .count = values[CB_FIELD_SAMPLE_COUNT].u,
                           .weight = values[CB_FIELD_SAMPLE_WEIGHT].u};
        return add_sample(decoder, record, &sample, error);
    }
    if (!(fields.present & ((UINT64_C(1) << CB_FIELD_RECORDS) - 1)))
        return add_if_snapshot(decoder, record,
                               &(CbSnapshot){.thread = thread, .path = context->path}, error);
    CbMetrics metrics = {.slowest_iteration = values[CB_FIELD_SLOWEST_ITERATION].i};
    uint32_t present = 0;
    for (int id = 0; id < CB_N_FIXED_METRICS; id++) {
        present |= (uint32_t)has(&fields, CB_FIELD_OF(id)) << id;
        metrics.fixed[id] = values[CB_FIELD_OF(id)].u;
    }
    metrics.measured = present & CB_OS_METRICS;
    metrics.unknown = ~present & ((1U << CB_FIRST_OS_METRIC) - 1);
    /* Only a recorder knows the overhead. */
    if (context->path && !(metrics.unknown & CB_UNKNOWN_OVERHEAD) &&
        !has(&fields, CB_FIELD_INCLUSIVE))
        metrics.unknown |= CB_UNKNOWN_INCLUSIVE;
    CbBucket buckets[2][N_BUCKETS];
    if (!read_stats(&values[CB_FIELD_VISITS], &metrics.visits, buckets[0]) ||
        !read_stats(&values[CB_FIELD_ITERATIONS], &metrics.iterations, buckets[1]))
        return cb_fail(error, "the histogram makes no sense");
    metrics.visits.only_sum = has_only_sum(&fields, CB_FIELD_VISITS);
    metrics.iterations.only_sum = has_only_sum(&fields, CB_FIELD_ITERATIONS);

    const CbGroup *group = NULL;
    if (!read_group(decoder, record, &group, error))
        return FALSE;
    const CbRow key = {thread, context->path, .group = group, .origin = context->row_origin};
    CbMetrics *row = cb_profile_row_like(decoder->profile, &key);
    hand_over_buckets(&row->visits, &metrics.visits);
    metrics.iterations.untimed = metrics.unknown & CB_UNKNOWN_INCLUSIVE && metrics.iterations.count;
    hand_over_buckets(&row->iterations, &metrics.iterations);
    cb_metrics_merge(row, &metrics);
    cb_intervals_note_open(decoder->intervals, row, metrics.open);
    add_quantities(decoder, record, row);
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbCounter *counter = &roles[record->entries[i].attribute->index].counter;
        if (counter->metric)
            cb_counters_put(&row->counters, &(CbCounter){counter->name, counter->metric,
                                                         record->entries[i].value.u});
    }
    if (has(&fields, CB_FIELD_SERIES) && !cb_series_parse(values[CB_FIELD_SERIES].s, &row->series))
        return cb_fail(error, "the time series makes no sense");
    if (has(&fields, CB_FIELD_MPI_TIMES) &&
        !cb_mpi_times_parse(values[CB_FIELD_MPI_TIMES].s, &row->mpi))
        return cb_fail(error, "the classes of MPI calls make no sense");
    return TRUE;
}

/* ---- Traces: the exact profile at the end of one, or else the sum of its events ---- */

/* The paths of `events` are already those of `profile`. */
static void adopt_events(CbProfile *profile, const CbProfile *events)
{
    const CbContents *from = cb_profile_contents(events);
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    cb_profile_append_summary(profile, events);
    for (guint i = 0; i < from->processes->len; i++) {
        CbProcess *process = from->processes->pdata[i];
        g_hash_table_insert(copies, process, cb_profile_add_process(profile, process));
    }
    for (guint i = 0; i < from->threads->len; i++) {
        CbThread *thread = from->threads->pdata[i];
        CbThread *copy = cb_profile_add_thread(profile, thread);
        copy->process = g_hash_table_lookup(copies, thread->process);
        g_hash_table_insert(copies, thread, copy);
    }
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        cb_metrics_merge(
            cb_profile_row(profile, g_hash_table_lookup(copies, row->thread), row->path),
            &row->metrics);
    }
    cb_profile_add_note(profile, "The trace does not end with its exact profile, so these figures "
                                 "are from its events, and lack any that were dropped.");
}

static void begin_events(CbDecoder *decoder)
{
    decoder->events = cb_profile_new();
    decoder->event_rows = cb_foreign_new(decoder->events, decoder->profile, decoder->store);
    CbHealth *health = cb_profile_health(decoder->events);
    health->complete = health->uncounted = TRUE;
}

static void end_events(CbDecoder *decoder, gboolean keep)
{
    if (!decoder->events)
        return;
    if (keep) {
        cb_foreign_finish(decoder->event_rows);
        adopt_events(decoder->profile, decoder->events);
    }
    cb_foreign_free(g_steal_pointer(&decoder->event_rows));
    cb_profile_free(g_steal_pointer(&decoder->events));
}

static CbProfile *read_lines(CbLines *lines, gboolean is_embedded, GError **error);

/* NULL if there is none. One within another could inflate without bound. */
static CbProfile *read_embedded(CbDecoder *decoder, const CbNode *last)
{
    if (!last || decoder->is_embedded || decoder->failure)
        return NULL;
    g_autoptr(GString) text = cb_embedded_text(last);
    g_autoptr(GError) failure = NULL;
    CbProfile *exact =
        text ? read_lines(cb_lines_of_text("the text", text->str, text->len), TRUE, &failure)
             : NULL;
    if (!exact)
        cb_fail(&decoder->failure, "the file's exact profile cannot be read (%s)",
                failure ? failure->message : "it is damaged");
    return exact;
}

/* A trace goes on after a flush, and each exact profile takes the place of all before it. FALSE if
 * these globals come without one. */
static gboolean note_exact_profile(CbDecoder *decoder, const CbEntry *number)
{
    const CbNode *last =
        cb_embedded_find(decoder->store, 0, CB_EMBEDDED_IN_TRACE, &number->value.u);
    if (!last)
        return FALSE;
    decoder->exact = last;
    decoder->has_later_events = FALSE;
    end_events(decoder, FALSE);
    begin_events(decoder);
    return TRUE;
}

static void end_trace(CbDecoder *decoder)
{
    if (!decoder->exact)
        return;
    g_autoptr(CbProfile) exact = read_embedded(decoder, g_steal_pointer(&decoder->exact));
    if (exact)
        cb_profile_append(decoder->profile, exact);
    end_events(decoder, decoder->has_later_events);
}

/* Takes it. One stream may have several flushes or recipes of a recording, each with all so far. */
static void keep_exact_rows(CbDecoder *decoder, CbProfile *exact)
{
    const GPtrArray *processes = cb_profile_contents(exact)->processes;
    const uint64_t start_us = cb_profile_number(exact, "start_us");
    char *key = g_strdup_printf(
        "%" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %d",
        start_us, (gint64)cb_profile_time_s(exact, "start"), cb_profile_number(exact, "run"),
        cb_profile_number(exact, CB_META_REDUCED),
        processes->len ? (int)((CbProcess *)processes->pdata[0])->pid : 0);
    GPtrArray *all = decoder->exact_rows;
    guint number = start_us ? GPOINTER_TO_UINT(g_hash_table_lookup(decoder->recordings, key)) : 0;
    if (!number)
        g_ptr_array_set_size(all, (gint)(number = all->len + 1));
    cb_profile_free(all->pdata[number - 1]);
    all->pdata[number - 1] = exact;
    g_hash_table_insert(decoder->recordings, key, GUINT_TO_POINTER(number));
}

/* Whether the record is one of a recipe's file, whose exact profile has come before it. The file
 * before that one may have been cut short. */
static gboolean is_stood_for(CbDecoder *decoder, const CbRecord *record)
{
    CbProfile *exact = NULL;
    if (decoder->n_searched != cb_store_n_nodes(decoder->store)) {
        exact = read_embedded(decoder, cb_embedded_find(decoder->store, decoder->n_searched,
                                                        CB_EMBEDDED_FOR_ROWS, NULL));
        decoder->n_searched = cb_store_n_nodes(decoder->store);
    }
    if (exact)
        keep_exact_rows(decoder, exact);
    const gboolean is_row = decoder->has_exact_rows || exact || decoder->failure;
    decoder->has_exact_rows = is_row && record->kind != CB_RECORD_GLOBALS;
    return is_row;
}

/* ---- Recordings ---- */

/* A header that is still held belongs to a recording whose end never came. */
static void apply_header(CbDecoder *decoder)
{
    end_trace(decoder);
    if (!decoder->header)
        return;
    end_events(decoder, TRUE);
    cb_summary_read(decoder->profile, decoder->header);
    cb_profile_health(decoder->profile)->truncated = TRUE;
    g_clear_pointer(&decoder->header, g_ptr_array_unref);
}

static void begin_recording(CbDecoder *decoder)
{
    g_autoptr(CbProfile) summary = cb_profile_new();
    cb_summary_read(summary, decoder->header);
    cb_intervals_begin_file(decoder->intervals, summary);
}

static void add_globals(CbDecoder *decoder, const CbRecord *record)
{
    g_autoptr(GPtrArray) globals = cb_summary_nodes(decoder->store, record);
    CbEntry entry;
    if (cb_record_find(record, CB_GLOBAL_COMPLETE, &entry)) {
        g_clear_pointer(&decoder->header, g_ptr_array_unref);
        if (decoder->events && cb_record_find(record, CB_GLOBAL_TRACE, &entry) &&
            note_exact_profile(decoder, &entry))
            return;
        end_trace(decoder);
        end_events(decoder, TRUE);
    } else if (cb_record_find(record, CB_GLOBAL_FORMAT, &entry)) {
        apply_header(decoder);
        /* Files may be joined with cat, and those of one run have equal nodes. */
        g_hash_table_remove_all(decoder->owners);
        decoder->header = g_steal_pointer(&globals);
        begin_recording(decoder);
        if (cb_record_find(record, CB_GLOBAL_TRACE, &entry))
            begin_events(decoder);
        return;
    }
    cb_summary_read(decoder->events ? decoder->events : decoder->profile, globals);
}

CbDecoder *cb_decoder_new(CbStore *store)
{
    CbProfile *profile = cb_profile_new();
    cb_profile_health(profile)->complete = cb_profile_health(profile)->uncounted = TRUE;
    const CbDecoder decoder = {
        profile,
        store,
        .foreign = cb_foreign_new(profile, profile, store),
        .contexts = cb_contexts_new(store, profile),
        .owners = g_hash_table_new(NULL, NULL),
        .frames = g_hash_table_new(NULL, NULL),
        .threads_by_path = g_hash_table_new(NULL, NULL),
        .intervals = cb_intervals_new(),
        .exact_rows = g_ptr_array_new_with_free_func((GDestroyNotify)cb_profile_free),
        .recordings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .n_searched = cb_store_n_nodes(store)};
    return cb_memdup(&decoder, sizeof decoder);
}

static inline void add_record(CbDecoder *decoder, const CbRecord *record)
{
    if (is_stood_for(decoder, record)) {
        CbEntry version; /* `diff` goes by it */
        if (record->kind == CB_RECORD_GLOBALS && cb_record_find(record, CB_SPOT_VERSION, &version))
            cb_profile_set_number(decoder->profile, CB_SPOT_VERSION,
                                  cb_value_to_uint(version.attribute->type, version.value));
        return;
    }
    if (record->kind == CB_RECORD_GLOBALS) {
        add_globals(decoder, record);
        return;
    }
    decoder->has_later_events = TRUE;
    CbContext context;
    cb_contexts_get(decoder->contexts, record, &context);
    /* What a query has aggregated is no row of ours, though it may still name its process. */
    if (context.process && !context.has_results)
        add_row(decoder, record, &context, &decoder->failure);
    else
        cb_foreign_add(decoder->events ? decoder->event_rows : decoder->foreign, record, &context,
                       cb_contexts_roles(decoder->contexts));
}

void cb_decoder_add(const CbRecord *record, void *decoder)
{
    if (!((CbDecoder *)decoder)->failure)
        add_record(decoder, record);
}

/* A recording has a record for each path above one that it has, unless a query has left it out.
 * Such a region must not pass for one with no calls. */
static void add_filtered_paths(CbDecoder *decoder)
{
    const GPtrArray *paths = cb_profile_contents(decoder->profile)->paths;
    GHashTable *threads = decoder->threads_by_path;
    for (guint i = paths->len; g_hash_table_size(threads) > 0 && i-- > 0;) {
        const CbPath *path = paths->pdata[i];
        const CbThread *thread = g_hash_table_lookup(threads, path);
        if (!thread || !path->parent || g_hash_table_contains(threads, path->parent))
            continue;
        g_hash_table_insert(threads, (gpointer)path->parent, (gpointer)thread);
        cb_profile_row(decoder->profile, thread, path->parent)->unknown =
            CB_UNKNOWN_COUNT | CB_UNKNOWN_OPEN | CB_UNKNOWN_THREADS | CB_UNKNOWN_OVERHEAD;
        cb_profile_add_note(decoder->profile, "A query has left records out of this recording, so "
                                              "times are only those of the records that remain.");
        cb_profile_unset_meta(decoder->profile, "sample_event");
    }
}

CbProfile *cb_decoder_finish(CbDecoder *decoder, GError **error)
{
    apply_header(decoder);
    CbProfile *profile = decoder->profile;
    for (guint i = 0; i < decoder->exact_rows->len; i++)
        cb_profile_append(profile, decoder->exact_rows->pdata[i]);
    g_ptr_array_unref(decoder->exact_rows);
    g_hash_table_unref(decoder->recordings);
    if (!decoder->failure) {
        cb_store_declare_marked(decoder->store, profile);
        add_filtered_paths(decoder);
        cb_foreign_finish(decoder->foreign);
        cb_intervals_describe(decoder->intervals, profile);
        cb_profile_health(profile)->complete &= !cb_profile_health(profile)->truncated;
    }
    cb_intervals_free(decoder->intervals);
    g_hash_table_unref(decoder->frames);
    g_hash_table_unref(decoder->threads_by_path);
    g_hash_table_unref(decoder->owners);
    cb_foreign_free(decoder->foreign);
    cb_contexts_free(decoder->contexts);
    if (decoder->failure) {
        g_propagate_error(error, decoder->failure);
        g_clear_pointer(&profile, cb_profile_free);
    }
    g_free(decoder);
    return profile;
}

/* ---- Files and buffers ---- */

static CbProfile *read_lines(CbLines *lines, gboolean is_embedded, GError **error)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) reader = cb_reader_new(lines, store);
    cb_reader_add_owners(reader);
    CbDecoder *decoder = cb_decoder_new(store);
    decoder->is_embedded = is_embedded;
    for (const CbRecord *record;
         !decoder->failure && (record = cb_reader_next(reader, &decoder->failure));) {
        if (cb_reader_began_anew(reader)) /* even if the last file was cut before its globals */
            decoder->has_exact_rows = FALSE;
        add_record(decoder, record);
        if (decoder->failure) {
            g_autoptr(GError) bare = g_steal_pointer(&decoder->failure);
            cb_reader_fail(reader, &decoder->failure, "%s", bare->message);
        }
    }
    cb_profile_health(decoder->profile)->truncated |= cb_reader_truncated(reader);
    return cb_decoder_finish(decoder, error);
}

CbProfile *cb_profile_read_runs(const char *path, const CbProgress *progress, GError **error)
{
    CbLines *lines = cb_lines_open(path, error);
    if (!lines)
        return NULL;
    cb_lines_watch(lines, progress);
    return read_lines(lines, FALSE, error);
}

CbProfile *cb_profile_read_watched(const char *path, const CbProgress *progress, GError **error)
{
    CbProfile *profile = cb_profile_read_runs(path, progress, error);
    return profile ? cb_runs_choose(profile, path, error) : NULL;
}

CbProfile *cb_profile_read(const char *path, GError **error)
{
    return cb_profile_read_watched(path, NULL, error);
}

CbProfile *cb_profile_parse(const char *name, const char *text, size_t length, GError **error)
{
    CbProfile *profile = read_lines(cb_lines_of_text(name, text, length), FALSE, error);
    return profile ? cb_runs_choose(profile, name, error) : NULL;
}
