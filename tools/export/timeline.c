#include "tools/export/timeline.h"

#include "loader/base/error.h"
#include "loader/base/memory.h"
#include "tools/cali/context.h"
#include "tools/cali/foreign_names.h"
#include "tools/cali/reader.h"
#include "tools/cali/summary.h"

#include <inttypes.h>
#include <string.h>

#define FIRST_MADE_UP_ID (1 << 22) /* Linux gives out none from here on */

struct CbTimeline {
    CbTimelineSink sink;
    GHashTable *pids, *tids; /* those in use */
    int64_t next_id;
    uint64_t n_gaps;
    CbProfile *summary;
};

/* An open slice: a region, or an iteration within `path`. */
typedef struct {
    const CbPath *path;
    const char *iteration;
} Open;

typedef struct {
    const CbNode *traced;
    int64_t rank;
    uint64_t number;
} TraceThreadKey;

typedef struct {
    TraceThreadKey key;
    int64_t pid, tid;
    GArray *open;
    uint64_t last_ns;
    gboolean has_records, has_durations;
    /* The last record's begin or set, which waits for the next. `subject` is NULL if none does. */
    const char *subject;
    CbEntry value;
    GArray *entries;
    GStringChunk *texts;
} TraceThread;

/* What an attribute is to a timeline. */
typedef struct {
    CbForeignMetric metric;
    gboolean is_shown;
} Use;

typedef struct {
    CbTimeline *timeline;
    CbStore *store;
    CbContexts *contexts;
    GArray *uses;       /* by attribute index */
    GHashTable *nested; /* the names of the attributes of paths */
    GHashTable *threads, *processes;
    GPtrArray *in_order;
    GString *scratch;
    gboolean is_trace;
} TraceInput;

CbTimeline *cb_timeline_new(const CbTimelineSink *sink)
{
    const CbTimeline timeline = {*sink,
                                 g_hash_table_new(NULL, NULL),
                                 g_hash_table_new(NULL, NULL),
                                 FIRST_MADE_UP_ID,
                                 0,
                                 cb_summary_new()};
    return cb_memdup(&timeline, sizeof timeline);
}

void cb_timeline_free(CbTimeline *timeline)
{
    g_hash_table_unref(timeline->pids);
    g_hash_table_unref(timeline->tids);
    cb_profile_free(timeline->summary);
    g_free(timeline);
}

const CbProfile *cb_timeline_summary(const CbTimeline *timeline)
{
    return timeline->summary;
}

uint64_t cb_timeline_n_gaps(const CbTimeline *timeline)
{
    return timeline->n_gaps;
}

/* ---- Threads ---- */

static guint hash_thread(gconstpointer data)
{
    const TraceThreadKey *key = data;
    return g_direct_hash(key->traced) + (guint)key->rank * 4099 + (guint)key->number;
}

static gboolean equal_threads(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(TraceThreadKey)) == 0;
}

static void free_thread(gpointer data)
{
    TraceThread *thread = data;
    g_array_unref(thread->open);
    g_array_unref(thread->entries);
    g_string_chunk_free(thread->texts);
    g_free(thread);
}

static int64_t claim_id(CbTimeline *timeline, GHashTable *used, const CbNode *real)
{
    const int64_t id = real ? real->value.i : 0;
    return id > 0 && id < FIRST_MADE_UP_ID && g_hash_table_add(used, GINT_TO_POINTER(id))
               ? id
               : timeline->next_id++;
}

/* With the real number, where the track has another. */
static char *make_name(const CbNode *name, const char *unnamed, const CbNode *real, int64_t id)
{
    const char *text = name ? name->value.s : unnamed;
    return real && real->value.i != id ? g_strdup_printf("%s (%" PRId64 ")", text, real->value.i)
                                       : g_strdup(text);
}

static void add_track(TraceInput *reading, TraceThread *thread, gboolean has_rank)
{
    CbTimeline *timeline = reading->timeline;
    const CbNode *traced = thread->key.traced;
    const CbNode *pid = cb_node_field(traced, CB_FIELD_PID);
    const TraceThreadKey process = {pid, thread->key.rank, 0};
    const TraceThread *sibling = g_hash_table_lookup(reading->processes, &process);
    if (!sibling)
        g_hash_table_insert(reading->processes, cb_memdup(&process, sizeof process), thread);
    thread->pid = sibling ? sibling->pid : claim_id(timeline, timeline->pids, pid);
    thread->tid = claim_id(timeline, timeline->tids, traced);

    g_autofree char *numbered = g_strdup_printf("thread %" PRIu64, thread->key.number);
    g_autofree char *process_name =
        make_name(cb_node_field(traced, CB_FIELD_PROGRAM), "process", pid, thread->pid);
    g_autofree char *thread_name =
        make_name(cb_node_field(traced, CB_FIELD_THREAD_NAME), numbered, traced, thread->tid);
    timeline->sink.add_track(&(CbTrack){thread->pid, thread->tid, process_name, thread_name,
                                        has_rank, thread->key.rank, !sibling},
                             timeline->sink.data);
}

static TraceThread *find_thread(TraceInput *reading, const CbContext *context)
{
    const CbEntry *number = &context->thread_number;
    const TraceThreadKey key = {
        context->traced_thread, context->rank.attribute ? context->rank.value.i : -1,
        number->attribute ? cb_value_to_uint(number->attribute->type, number->value) : 0};
    TraceThread *thread = g_hash_table_lookup(reading->threads, &key);
    if (!thread) {
        thread = g_new0(TraceThread, 1);
        thread->key = key;
        thread->open = g_array_new(FALSE, FALSE, sizeof(Open));
        thread->entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
        thread->texts = g_string_chunk_new(64);
        g_hash_table_insert(reading->threads, &thread->key, thread);
        g_ptr_array_add(reading->in_order, thread);
        add_track(reading, thread, context->rank.attribute != NULL);
    }
    return thread;
}

/* ---- Attributes ---- */

static void learn_attributes(TraceInput *reading)
{
    for (guint i = reading->uses->len; i < cb_store_n_attributes(reading->store); i++) {
        const CbAttribute *attribute = cb_store_get_attribute(reading->store, i);
        const CbRole *role = &cb_contexts_roles(reading->contexts)[i];
        Use use = {.metric = cb_foreign_metric_recognise(attribute)};
        use.is_shown =
            !role->in_path && !role->event && !role->is_thread && role->field == CB_NO_FIELD &&
            (use.metric.kind == CB_FOREIGN_NONE || use.metric.kind > CB_FOREIGN_OFFSET) &&
            !(attribute->properties & (CB_PROPERTY_HIDDEN | CB_PROPERTY_GLOBAL));
        g_array_append_val(reading->uses, use);
        if (role->in_path)
            g_hash_table_add(reading->nested, (gpointer)attribute->name);
    }
}

static CbEntry copy_entry(TraceThread *thread, CbEntry entry)
{
    if (cb_type_is_text(entry.attribute->type))
        entry.value.s = g_string_chunk_insert(thread->texts, entry.value.s);
    return entry;
}

static void keep_entry(const TraceInput *reading, TraceThread *thread, CbEntry entry)
{
    if (!g_array_index(reading->uses, Use, entry.attribute->index).is_shown)
        return;
    for (guint i = 0; i < thread->entries->len; i++)
        if (g_array_index(thread->entries, CbEntry, i).attribute->name == entry.attribute->name)
            return;
    entry = copy_entry(thread, entry);
    g_array_append_val(thread->entries, entry);
}

/* Of each attribute, the innermost value. An event's own value goes before its context's. */
static void keep_entries(const TraceInput *reading, TraceThread *thread, const CbRecord *record)
{
    g_array_set_size(thread->entries, 0);
    g_string_chunk_clear(thread->texts);
    for (size_t i = 0; i < record->n_entries; i++)
        keep_entry(reading, thread, record->entries[i]);
    for (size_t i = 0; i < record->n_refs; i++)
        for (const CbNode *node = record->refs[i]; node; node = node->parent)
            keep_entry(reading, thread, (CbEntry){node->attribute, node->value});
}

/* ---- Slices ---- */

static void emit(const TraceInput *reading, const TraceThread *thread, CbSlice slice)
{
    slice.pid = thread->pid;
    slice.tid = thread->tid;
    slice.time_ns = thread->last_ns;
    reading->timeline->sink.add_slice(&slice, reading->timeline->sink.data);
}

static const Open *top_of(const TraceThread *thread)
{
    static const Open nothing;
    return thread->open->len > 0 ? &g_array_index(thread->open, Open, thread->open->len - 1)
                                 : &nothing;
}

static void pop(const TraceInput *reading, TraceThread *thread, gboolean is_unseen)
{
    emit(reading, thread, (CbSlice){.step = CB_SLICE_END, .is_unseen = is_unseen});
    g_array_set_size(thread->open, thread->open->len - 1);
}

static void push_region(const TraceInput *reading, TraceThread *thread, const CbPath *path,
                        const GArray *entries)
{
    emit(reading, thread,
         (CbSlice){.step = CB_SLICE_BEGIN,
                   .name = path->name,
                   .category = cb_path_attribute(path),
                   .is_unseen = !entries,
                   .entries = entries});
    g_array_append_val(thread->open, ((Open){path, NULL}));
}

static uint32_t depth_of(const CbPath *path)
{
    return path ? path->depth : 0;
}

static void close_below(const TraceInput *reading, TraceThread *thread, const CbPath *path)
{
    while (depth_of(top_of(thread)->path) > depth_of(path))
        pop(reading, thread, TRUE);
}

static void open_down_to(const TraceInput *reading, TraceThread *thread, const CbPath *path)
{
    if (top_of(thread)->path == path)
        return;
    const CbPath *common = top_of(thread)->path;
    for (const CbPath *other = path; common != other;) {
        if (depth_of(common) >= depth_of(other))
            common = common->parent;
        else
            other = other->parent;
    }
    close_below(reading, thread, common);
    g_autoptr(GPtrArray) levels = cb_path_levels(path);
    for (guint i = depth_of(common); i < levels->len; i++)
        push_region(reading, thread, levels->pdata[i], NULL);
}

static const char *value_text(const TraceInput *reading, const CbEntry *entry)
{
    if (cb_type_is_text(entry->attribute->type))
        return entry->value.s;
    cb_value_append(g_string_truncate(reading->scratch, 0), entry->attribute->type, entry->value);
    return reading->scratch->str;
}

/* `next` is the context that followed the waiting event, or NULL if none did. */
static void finish_event(const TraceInput *reading, TraceThread *thread, const CbContext *next)
{
    const char *subject = g_steal_pointer(&thread->subject);
    if (!subject)
        return;
    const CbPath *path = next ? next->path : NULL;
    if (path && path->parent == top_of(thread)->path &&
        g_str_equal(next->innermost->name, subject)) {
        push_region(reading, thread, path, thread->entries);
        return;
    }
    CbSlice slice = {.step = CB_SLICE_INSTANT, .category = subject, .entries = thread->entries};
    slice.name = value_text(reading, &thread->value);
    if (!next && g_hash_table_contains(reading->nested, subject)) {
        slice.step = CB_SLICE_BEGIN;
        g_array_append_val(thread->open, ((Open){top_of(thread)->path, NULL}));
    } else if (!cb_type_is_text(thread->value.attribute->type)) {
        g_array_append_val(g_array_set_size(thread->entries, 0), thread->value);
        slice.step = CB_SLICE_VALUE;
        slice.name = subject;
    }
    emit(reading, thread, slice);
}

static void add_iteration(const TraceInput *reading, TraceThread *thread, const CbRecord *record,
                          const CbEntry *number, const CbRole *role)
{
    if (g_strcmp0(top_of(thread)->iteration, role->subject) == 0)
        pop(reading, thread, role->event == CB_EVENT_BEGIN);
    if (role->event == CB_EVENT_END)
        return;
    keep_entries(reading, thread, record);
    /* The context has the number of the iteration before, if any; the new one takes its place. */
    const CbAttribute named = {.name = role->subject, .type = number->attribute->type};
    for (guint i = thread->entries->len; i-- > 0;)
        if (g_str_equal(g_array_index(thread->entries, CbEntry, i).attribute->name, named.name))
            g_array_remove_index(thread->entries, i);
    g_array_append_val(thread->entries, ((CbEntry){&named, number->value}));
    emit(reading, thread,
         (CbSlice){.step = CB_SLICE_BEGIN,
                   .name = role->subject,
                   .category = "iteration",
                   .entries = thread->entries});
    g_array_set_size(thread->entries, 0);
    g_array_append_val(thread->open, ((Open){top_of(thread)->path, role->subject}));
}

static void add_event(const TraceInput *reading, TraceThread *thread, const CbRecord *record,
                      const CbContext *context)
{
    const CbRole *role = &cb_contexts_roles(reading->contexts)[context->event.attribute->index];
    if (g_str_has_prefix(role->subject, "iteration#")) {
        add_iteration(reading, thread, record, &context->event, role);
        return;
    }
    if (role->event != CB_EVENT_BEGIN && context->path &&
        g_str_equal(role->subject, context->innermost->name)) {
        while (top_of(thread)->iteration)
            pop(reading, thread, TRUE);
        pop(reading, thread, FALSE);
    }
    if (role->event != CB_EVENT_END) {
        keep_entries(reading, thread, record);
        thread->subject = role->subject;
        thread->value = copy_entry(thread, context->event);
    }
}

static void add_record(TraceInput *reading, const CbRecord *record)
{
    CbContext context;
    cb_contexts_get(reading->contexts, record, &context);
    learn_attributes(reading);
    uint64_t now_ns = 0;
    gboolean has_time = FALSE, has_duration = FALSE;
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbForeignMetric *metric =
            &g_array_index(reading->uses, Use, entry->attribute->index).metric;
        has_duration |= metric->kind == CB_FOREIGN_SELF_TIME;
        has_time |= metric->kind == CB_FOREIGN_OFFSET;
        now_ns = metric->kind == CB_FOREIGN_OFFSET ? cb_foreign_metric_ns(metric, entry) : now_ns;
    }
    if (!has_time)
        return;
    reading->is_trace = TRUE;

    TraceThread *thread = find_thread(reading, &context);
    /* After dropped events, even an equal path may be another visit. */
    const gboolean after_gap = thread->has_durations && !has_duration;
    finish_event(reading, thread, after_gap ? NULL : &context);
    while (after_gap && thread->open->len > 0)
        pop(reading, thread, TRUE);
    reading->timeline->n_gaps += after_gap;
    /* Otherwise the context has held since the thread's last record. */
    if (after_gap || !thread->has_records)
        thread->last_ns = MAX(now_ns, thread->last_ns);
    open_down_to(reading, thread, context.path);
    thread->last_ns = MAX(now_ns, thread->last_ns);
    thread->has_records = TRUE;
    thread->has_durations |= has_duration;

    if (context.event.attribute) {
        add_event(reading, thread, record, &context);
    } else {
        keep_entries(reading, thread, record);
        emit(reading, thread,
             (CbSlice){.step = CB_SLICE_INSTANT,
                       .name = "snapshot",
                       .category = "snapshot",
                       .entries = thread->entries});
    }
}

gboolean cb_timeline_read(const char *path, const CbProgress *progress, gboolean *truncated,
                          void *timeline, GError **error)
{
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) reader = cb_reader_open(path, store, error);
    if (!reader)
        return FALSE;
    cb_reader_watch(reader, progress);
    cb_reader_add_owners(reader);
    g_autoptr(CbProfile) paths = cb_profile_new();
    g_autoptr(CbContexts) contexts = cb_contexts_new(store, paths);
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(Use));
    g_autoptr(GHashTable) nested = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) threads = g_hash_table_new(hash_thread, equal_threads);
    g_autoptr(GHashTable) processes =
        g_hash_table_new_full(hash_thread, equal_threads, g_free, NULL);
    g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(free_thread);
    g_autoptr(GString) scratch = g_string_new(NULL);
    TraceInput reading = {timeline, store,     contexts, uses,    nested,
                          threads,  processes, in_order, scratch, FALSE};

    GError *failure = NULL;
    CbEntry entry;
    for (const CbRecord *record; (record = cb_reader_next(reader, &failure));) {
        if (record->kind == CB_RECORD_SNAPSHOT) {
            add_record(&reading, record);
        } else {
            reading.is_trace |= cb_record_find(record, CB_GLOBAL_TRACE, &entry);
            cb_summary_take(reading.timeline->summary, store, record);
        }
    }
    if (failure) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    for (guint i = 0; i < in_order->len; i++)
        finish_event(&reading, in_order->pdata[i], NULL);
    *truncated = cb_reader_truncated(reader);
    return reading.is_trace ||
           cb_fail(error,
                   "%s is not a trace, so it does not say when anything happened; record with "
                   "--trace, or export another format",
                   g_str_equal(path, "-") ? "standard input" : path);
}
