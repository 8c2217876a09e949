#include "tools/profile/foreign.h"

#include "tools/profile/metric.h"

#include <string.h>

/* A visit or an iteration whose begin has been seen. */
typedef struct {
    gboolean running;
    uint64_t since_ns;
} Span;

typedef struct {
    const CbPath *path;
    CbMetrics *metrics;
    Span visit;
    Span iteration;
    uint64_t inclusive_ns;
    uint64_t below_ns;
    gboolean has_inclusive;
    uint64_t ends; /* by region.count */
    /* The other marked attributes that some of its records have, and that some lack. */
    uint64_t with_marks;
    uint64_t without_marks;
} Row;

typedef struct {
    gboolean has_rank;
    int64_t rank;
    uint64_t number;
} ThreadKey;

typedef struct {
    ThreadKey key;
    const CbThread *thread;
    GHashTable *rows;     /* by path */
    uint64_t clock_ns;    /* the sum of its records' durations */
    const char *starting; /* the attribute that its last record began or set */
} Thread;

struct CbForeign {
    CbProfile *profile;
    GHashTable *threads;
    GHashTable *processes; /* by rank */
    CbProcess *unranked;
    Thread *current;
    GArray *metrics; /* CbMetric, by attribute index */
    GArray *recognised;
    /* Files give the same time under several names, so one of each kind is kept to. */
    const CbAttribute *chosen[CB_METRIC_ENDS + 1];
    gboolean has_events;
};

static guint hash_thread(gconstpointer data)
{
    const ThreadKey *key = data;
    return (guint)((key->number + (uint64_t)key->rank * 4099) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_threads(gconstpointer left, gconstpointer right)
{
    const ThreadKey *a = left;
    const ThreadKey *b = right;
    return a->has_rank == b->has_rank && a->rank == b->rank && a->number == b->number;
}

static void free_thread(gpointer data)
{
    Thread *thread = data;
    g_hash_table_unref(thread->rows);
    g_free(thread);
}

CbForeign *cb_foreign_new(CbProfile *profile)
{
    CbForeign *foreign = g_new0(CbForeign, 1);
    foreign->profile = profile;
    foreign->threads = g_hash_table_new_full(hash_thread, equal_threads, NULL, free_thread);
    foreign->processes = g_hash_table_new(g_int64_hash, g_int64_equal);
    foreign->metrics = g_array_new(FALSE, TRUE, sizeof(CbMetric));
    foreign->recognised = g_array_new(FALSE, TRUE, sizeof(gboolean));
    return foreign;
}

void cb_foreign_free(CbForeign *foreign)
{
    g_hash_table_unref(foreign->threads);
    g_hash_table_unref(foreign->processes);
    g_array_unref(foreign->metrics);
    g_array_unref(foreign->recognised);
    g_free(foreign);
}

static const CbProcess *find_process(CbForeign *foreign, const ThreadKey *key)
{
    CbProcess *process =
        key->has_rank ? g_hash_table_lookup(foreign->processes, &key->rank) : foreign->unranked;
    if (process)
        return process;
    process = cb_profile_add_process(foreign->profile,
                                     &(CbProcess){.has_rank = key->has_rank, .rank = key->rank});
    if (key->has_rank)
        g_hash_table_insert(foreign->processes, &process->rank, process);
    else
        foreign->unranked = process;
    return process;
}

static Thread *find_thread(CbForeign *foreign, const CbContext *context)
{
    const CbEntry *number = &context->thread_number;
    ThreadKey key = {
        .has_rank = context->rank.attribute != NULL,
        .rank = context->rank.value.i,
        .number = number->attribute ? cb_value_to_uint(number->attribute->type, number->value) : 0,
    };
    if (foreign->current && equal_threads(&key, &foreign->current->key))
        return foreign->current;

    Thread *thread = g_hash_table_lookup(foreign->threads, &key);
    if (!thread) {
        thread = g_new0(Thread, 1);
        thread->key = key;
        thread->rows = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        thread->thread = cb_profile_add_thread(
            foreign->profile,
            &(CbThread){.process = find_process(foreign, &key), .tid = (int64_t)key.number});
        g_hash_table_insert(foreign->threads, &thread->key, thread);
    }
    foreign->current = thread;
    return thread;
}

/* Makes the ancestors' rows too, so that they have the same unknowns. */
static Row *find_row(CbForeign *foreign, Thread *thread, const CbPath *path)
{
    Row *found = g_hash_table_lookup(thread->rows, path);
    while (!found || (path && !g_hash_table_contains(thread->rows, path))) {
        Row *row = g_new0(Row, 1);
        row->path = path;
        row->metrics = cb_profile_row(foreign->profile, thread->thread, path);
        g_hash_table_insert(thread->rows, (gpointer)path, row);
        found = found ? found : row;
        path = path ? path->parent : NULL;
    }
    return found;
}

static const CbMetric *find_metric(CbForeign *foreign, const CbAttribute *attribute)
{
    if (attribute->index >= foreign->metrics->len) {
        g_array_set_size(foreign->metrics, attribute->index + 1);
        g_array_set_size(foreign->recognised, attribute->index + 1);
    }
    CbMetric *metric = &g_array_index(foreign->metrics, CbMetric, attribute->index);
    if (!g_array_index(foreign->recognised, gboolean, attribute->index)) {
        g_array_index(foreign->recognised, gboolean, attribute->index) = TRUE;
        *metric = cb_metric_recognise(attribute);
        if (!foreign->chosen[metric->kind])
            foreign->chosen[metric->kind] = attribute;
    }
    return metric;
}

/* `stated_ns` is the record's own inclusive time, if it has one. Returns whether it was timed. */
static gboolean end_span(const CbForeign *foreign, const Thread *thread, Span *span,
                         const uint64_t *stated_ns, CbStats *stats)
{
    gboolean timed = stated_ns || (span->running && foreign->chosen[CB_METRIC_SELF_TIME]);
    if (timed)
        cb_stats_add(stats, stated_ns ? *stated_ns : thread->clock_ns - span->since_ns);
    span->running = FALSE;
    return timed;
}

static void add_iteration_event(CbForeign *foreign, Thread *thread, Row *row, CbEvent event,
                                const CbEntry *entry, const uint64_t *inclusive_ns)
{
    CbStats *stats = &row->metrics->iterations;
    uint64_t slowest_ns = stats->max_ns;
    if (event == CB_EVENT_BEGIN)
        row->iteration = (Span){TRUE, thread->clock_ns};
    else if (event == CB_EVENT_END &&
             end_span(foreign, thread, &row->iteration, inclusive_ns, stats) &&
             (stats->count == 1 || stats->max_ns > slowest_ns))
        row->metrics->slowest_iteration = entry->value.i;
}

/* An event's record has the context from before the event. */
static void add_event(CbForeign *foreign, Thread *thread, Row *row, const CbContext *context,
                      const CbRole *role, const uint64_t *inclusive_ns)
{
    foreign->has_events = TRUE;
    if (role->event != CB_EVENT_END)
        thread->starting = role->subject;
    if (!row->path)
        return;
    if (role->event != CB_EVENT_BEGIN && strcmp(role->subject, context->innermost->name) == 0) {
        row->metrics->count++;
        end_span(foreign, thread, &row->visit, inclusive_ns, &row->metrics->visits);
    } else if (row->path->kind == CB_KIND_LOOP && context->event.attribute->type == CB_TYPE_INT &&
               g_str_has_prefix(role->subject, "iteration#")) {
        add_iteration_event(foreign, thread, row, role->event, &context->event, inclusive_ns);
    }
}

void cb_foreign_add(CbForeign *foreign, const CbRecord *record, const CbContext *context,
                    const CbRole *roles)
{
    Thread *thread = find_thread(foreign, context);
    Row *row = find_row(foreign, thread, context->path);
    /* A begin's attribute may not have been declared by then, so it is judged a record later. */
    if (thread->starting && row->path && strcmp(thread->starting, context->innermost->name) == 0)
        row->visit = (Span){TRUE, thread->clock_ns};
    thread->starting = NULL;

    uint64_t values[CB_METRIC_ENDS + 1] = {0};
    unsigned found = 0;
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbMetric *metric = find_metric(foreign, entry->attribute);
        if (metric->kind != CB_METRIC_NONE && foreign->chosen[metric->kind] == entry->attribute) {
            values[metric->kind] = cb_metric_ns(metric, entry);
            found |= 1U << metric->kind;
        }
    }
    gboolean has_inclusive = (found & 1U << CB_METRIC_INCLUSIVE_TIME) != 0;
    thread->clock_ns += values[CB_METRIC_SELF_TIME];
    row->metrics->self_ns += values[CB_METRIC_SELF_TIME];

    if (context->event.attribute) {
        add_event(foreign, thread, row, context, &roles[context->event.attribute->index],
                  has_inclusive ? &values[CB_METRIC_INCLUSIVE_TIME] : NULL);
    } else if (found) {
        row->inclusive_ns += values[CB_METRIC_INCLUSIVE_TIME];
        row->has_inclusive |= has_inclusive;
        row->ends += values[CB_METRIC_ENDS];
        row->with_marks |= context->mark_bits;
        row->without_marks |= ~context->mark_bits;
    }
}

static void finish_counts(const CbForeign *foreign, Row *row)
{
    CbMetrics *metrics = row->metrics;
    metrics->unknown = CB_UNKNOWN_THREADS | CB_UNKNOWN_OVERHEAD;
    if (foreign->has_events) {
        metrics->open = row->visit.running;
        row->inclusive_ns = metrics->visits.sum_ns;
        row->has_inclusive =
            metrics->count > 0 && metrics->visits.count == metrics->count && !metrics->open;
        return;
    }
    /* region.count also counts the ends of iterations, and of other attributes set in a region. */
    metrics->unknown |= CB_UNKNOWN_OPEN;
    if (row->ends > 0 && row->path && row->path->kind != CB_KIND_LOOP &&
        !(row->with_marks & row->without_marks))
        metrics->count = row->ends;
    else
        metrics->unknown |= CB_UNKNOWN_COUNT;
}

static int compare_children_first(gconstpointer left, gconstpointer right)
{
    const CbPath *a = ((const Row *)left)->path;
    const CbPath *b = ((const Row *)right)->path;
    return (int)(b ? b->depth : 0) - (int)(a ? a->depth : 0);
}

static void finish_thread(const CbForeign *foreign, const Thread *thread)
{
    g_autoptr(GList) rows =
        g_list_sort(g_hash_table_get_values(thread->rows), compare_children_first);
    for (const GList *item = rows; item; item = item->next) {
        Row *row = item->data;
        finish_counts(foreign, row);
        if (foreign->chosen[CB_METRIC_SELF_TIME])
            continue;
        if (row->has_inclusive && row->path)
            row->metrics->self_ns = row->inclusive_ns - MIN(row->below_ns, row->inclusive_ns);
        else
            row->metrics->unknown |= CB_UNKNOWN_TIME;
        Row *parent = row->path && row->path->parent
                          ? g_hash_table_lookup(thread->rows, row->path->parent)
                          : NULL;
        if (parent)
            parent->below_ns += row->below_ns + row->metrics->self_ns;
    }
}

void cb_foreign_finish(CbForeign *foreign)
{
    g_autoptr(GList) threads = g_hash_table_get_values(foreign->threads);
    for (const GList *item = threads; item; item = item->next)
        finish_thread(foreign, item->data);

    const CbMeta *rank = cb_profile_meta(foreign->profile, cb_fields[CB_FIELD_RANK].name);
    if (foreign->unranked && rank && !rank->text) {
        foreign->unranked->has_rank = TRUE;
        foreign->unranked->rank = (int64_t)rank->number;
    }

    const CbAttribute *time = foreign->chosen[CB_METRIC_SELF_TIME];
    time = time ? time : foreign->chosen[CB_METRIC_INCLUSIVE_TIME];
    if (time && cb_metric_recognise(time).unit_assumed) {
        g_autofree char *note =
            g_strdup_printf("The file gives no unit for %s; it is taken as seconds.", time->name);
        cb_profile_add_note(foreign->profile, note);
    } else if (!time && threads) {
        cb_profile_add_note(foreign->profile, "The file holds no times that can be added up.");
    }
    if (foreign->chosen[CB_METRIC_ENDS] && !foreign->has_events)
        cb_profile_add_note(foreign->profile,
                            "Calls are Caliper's region.count, which also counts the ends of other "
                            "attributes; they are left out where the file shows that it did.");
}
