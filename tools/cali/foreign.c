#include "tools/cali/foreign.h"

#include "tools/cali/context.h"
#include "tools/cali/pairing.h"

#include <string.h>

typedef struct ForeignRow {
    struct ForeignRow *parent; /* that of an outermost region is the row without a path */
    const CbPath *path;
    CbMetrics *metrics;
    /* By kind and name, the CbPairing of what was begun in it. They cannot go by path, since a
     * begin comes before the file says whether its attribute is nested. */
    GHashTable *begun[CB_N_KINDS];
    CbPairing *visits; /* its parent's */
    CbPairing iterations;
    uint64_t inclusive_ns;
    uint64_t below_ns;
    gboolean has_inclusive;
    uint64_t ends; /* by region.count */
    /* The other marked attributes that some of its records have, and that some lack. */
    uint64_t with_marks;
    uint64_t without_marks;
} ForeignRow;

typedef struct {
    gboolean has_rank;
    int64_t rank;
    uint64_t number;
    const CbNode *traced;
} ThreadKey;

typedef struct {
    ThreadKey key;
    const CbThread *thread;
    GHashTable *rows; /* by path */
    CbMoment now;
} ForeignThread;

struct CbForeign {
    CbProfile *profile;
    GHashTable *threads;
    GHashTable *processes;        /* by rank */
    GHashTable *traced_processes; /* by node */
    CbProcess *unranked;
    ForeignThread *current;
    GArray *metrics; /* CbForeignMetric, by attribute index */
    GArray *recognised;
    /* Files give the same time under several names, so one of each kind is kept to. */
    const CbAttribute *chosen[CB_N_FOREIGN_KINDS];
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
    return a->has_rank == b->has_rank && a->rank == b->rank && a->number == b->number &&
           a->traced == b->traced;
}

static void free_spans(gpointer data)
{
    cb_pairing_clear(data);
    g_free(data);
}

static void free_row(gpointer data)
{
    ForeignRow *row = data;
    for (int kind = 0; kind < CB_N_KINDS; kind++)
        if (row->begun[kind])
            g_hash_table_unref(row->begun[kind]);
    cb_pairing_clear(&row->iterations);
    g_free(row);
}

static void free_thread(gpointer data)
{
    ForeignThread *thread = data;
    g_hash_table_unref(thread->rows);
    g_free(thread);
}

CbForeign *cb_foreign_new(CbProfile *profile)
{
    CbForeign *foreign = g_new0(CbForeign, 1);
    foreign->profile = profile;
    foreign->threads = g_hash_table_new_full(hash_thread, equal_threads, NULL, free_thread);
    foreign->processes = g_hash_table_new(g_int64_hash, g_int64_equal);
    foreign->traced_processes = g_hash_table_new(NULL, NULL);
    foreign->metrics = g_array_new(FALSE, TRUE, sizeof(CbForeignMetric));
    foreign->recognised = g_array_new(FALSE, TRUE, sizeof(gboolean));
    return foreign;
}

void cb_foreign_free(CbForeign *foreign)
{
    g_hash_table_unref(foreign->threads);
    g_hash_table_unref(foreign->processes);
    g_hash_table_unref(foreign->traced_processes);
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

static const CbThread *add_thread(CbForeign *foreign, const ThreadKey *key)
{
    const CbNode *pid = cb_node_field(key->traced, CB_FIELD_PID);
    if (!pid)
        return cb_profile_add_thread(
            foreign->profile,
            &(CbThread){.process = find_process(foreign, key), .tid = (int64_t)key->number});

    const CbNode *program = cb_node_field(pid, CB_FIELD_PROGRAM);
    const CbNode *name = cb_node_field(key->traced, CB_FIELD_THREAD_NAME);
    CbProcess *process = g_hash_table_lookup(foreign->traced_processes, pid);
    if (!process) {
        const CbProcess described = {.pid = pid->value.i,
                                     .merged = 1,
                                     .program = program ? program->value.s : NULL,
                                     .has_rank = key->has_rank,
                                     .rank = key->rank};
        process = cb_profile_add_process(foreign->profile, &described);
        g_hash_table_insert(foreign->traced_processes, (gpointer)pid, process);
    }
    const CbThread described = {.process = process,
                                .tid = key->traced->value.i,
                                .merged = 1,
                                .name = name ? name->value.s : NULL};
    return cb_profile_add_thread(foreign->profile, &described);
}

static ForeignThread *find_thread(CbForeign *foreign, const CbContext *context)
{
    const CbEntry *number = &context->thread_number;
    ThreadKey key = {
        .has_rank = context->rank.attribute != NULL,
        .rank = context->rank.value.i,
        .number = number->attribute ? cb_value_to_uint(number->attribute->type, number->value) : 0,
        .traced = context->traced_thread,
    };
    if (foreign->current && equal_threads(&key, &foreign->current->key))
        return foreign->current;

    ForeignThread *thread = g_hash_table_lookup(foreign->threads, &key);
    if (!thread) {
        thread = g_new0(ForeignThread, 1);
        thread->key = key;
        thread->rows = g_hash_table_new_full(NULL, NULL, NULL, free_row);
        thread->thread = add_thread(foreign, &key);
        g_hash_table_insert(foreign->threads, &thread->key, thread);
    }
    foreign->current = thread;
    return thread;
}

static CbPairing *find_spans(ForeignRow *row, CbKind kind, const char *name)
{
    if (!row->begun[kind])
        row->begun[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_spans);
    CbPairing *spans = g_hash_table_lookup(row->begun[kind], name);
    if (!spans) {
        spans = g_new0(CbPairing, 1);
        g_hash_table_insert(row->begun[kind], g_strdup(name), spans);
    }
    return spans;
}

/* Makes the ancestors' rows too, so that they have the same unknowns. */
static ForeignRow *find_row(CbForeign *foreign, ForeignThread *thread, const CbPath *path)
{
    ForeignRow *row = g_hash_table_lookup(thread->rows, path);
    if (row)
        return row;
    g_autoptr(GPtrArray) levels = cb_path_levels(path);
    for (guint depth = 0; depth <= levels->len; depth++) {
        const CbPath *level = depth > 0 ? levels->pdata[depth - 1] : NULL;
        ForeignRow *parent = row;
        row = g_hash_table_lookup(thread->rows, level);
        if (row)
            continue;
        row = g_new0(ForeignRow, 1);
        row->parent = parent;
        row->path = level;
        row->iterations.keeps_series = TRUE;
        row->metrics = cb_profile_row(foreign->profile, thread->thread, level);
        g_hash_table_insert(thread->rows, (gpointer)level, row);
    }
    return row;
}

static const CbForeignMetric *find_metric(CbForeign *foreign, const CbAttribute *attribute)
{
    if (attribute->index >= foreign->metrics->len) {
        g_array_set_size(foreign->metrics, attribute->index + 1);
        g_array_set_size(foreign->recognised, attribute->index + 1);
    }
    CbForeignMetric *metric = &g_array_index(foreign->metrics, CbForeignMetric, attribute->index);
    if (!g_array_index(foreign->recognised, gboolean, attribute->index)) {
        g_array_index(foreign->recognised, gboolean, attribute->index) = TRUE;
        *metric = cb_foreign_metric_recognise(attribute);
        if (!foreign->chosen[metric->kind])
            foreign->chosen[metric->kind] = attribute;
    }
    return metric;
}

static CbPairing *find_visits(ForeignRow *row)
{
    /* An event does not say that its attribute is the program's own. */
    CbKind kind = row->path->attribute ? CB_KIND_REGION : row->path->kind;
    if (!row->visits)
        row->visits = find_spans(row->parent, kind, row->path->name);
    return row->visits;
}

/* An event's record has the context from before the event. A set is an end and a begin. */
static void add_event(const ForeignThread *thread, ForeignRow *row, const CbContext *context,
                      const CbRole *role, const uint64_t *inclusive_ns)
{
    const CbEntry *event = &context->event;
    if (row->path && role->event != CB_EVENT_BEGIN &&
        strcmp(role->subject, context->innermost->name) == 0) {
        row->metrics->count++;
        cb_pairing_end(find_visits(row), &thread->now, inclusive_ns, 0);
        row = row->parent;
    }
    if (cb_type_is_text(event->attribute->type)) {
        if (role->event != CB_EVENT_END)
            cb_pairing_begin(find_spans(row, role->kind, event->value.s), &thread->now);
    } else if (row->path && row->path->kind == CB_KIND_LOOP &&
               g_str_has_prefix(role->subject, "iteration#")) {
        if (role->event == CB_EVENT_BEGIN)
            cb_pairing_begin(&row->iterations, &thread->now);
        else if (role->event == CB_EVENT_END)
            cb_pairing_end(&row->iterations, &thread->now, inclusive_ns, event->value.i);
    }
}

static void finish_events(ForeignRow *row)
{
    CbMetrics *metrics = row->metrics;
    CbPairing *visits = find_visits(row);
    cb_pairing_finish(visits);
    cb_pairing_finish(&row->iterations);
    cb_stats_merge(&metrics->visits, &visits->stats);
    cb_stats_merge(&metrics->iterations, &row->iterations.stats);
    cb_series_merge(&metrics->series, &row->iterations.series);
    metrics->slowest_iteration = row->iterations.slowest;
    metrics->open = visits->begins - MIN(metrics->count, visits->begins);
    row->inclusive_ns = metrics->visits.sum_ns;
    row->has_inclusive =
        metrics->count > 0 && metrics->visits.count == metrics->count && !metrics->open;
}

void cb_foreign_add(CbForeign *foreign, const CbRecord *record, const CbContext *context,
                    const CbRole *roles)
{
    ForeignThread *thread = find_thread(foreign, context);
    ForeignRow *row = find_row(foreign, thread, context->path);
    uint64_t values[CB_N_FOREIGN_KINDS] = {0};
    unsigned found = 0;
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbForeignMetric *metric = find_metric(foreign, entry->attribute);
        if (metric->kind != CB_FOREIGN_NONE && foreign->chosen[metric->kind] == entry->attribute) {
            values[metric->kind] = cb_foreign_metric_ns(metric, entry);
            found |= 1U << metric->kind;
        }
    }
    gboolean has_inclusive = (found & 1U << CB_FOREIGN_INCLUSIVE_TIME) != 0;
    thread->now.known = (found & 1U << CB_FOREIGN_OFFSET) != 0;
    if (thread->now.known) {
        thread->now.chunk += values[CB_FOREIGN_OFFSET] < thread->now.ns;
        thread->now.ns = values[CB_FOREIGN_OFFSET];
    }
    row->metrics->self_ns += values[CB_FOREIGN_SELF_TIME];

    if (context->event.attribute) {
        foreign->has_events = TRUE;
        add_event(thread, row, context, &roles[context->event.attribute->index],
                  has_inclusive ? &values[CB_FOREIGN_INCLUSIVE_TIME] : NULL);
    } else if (found) {
        row->inclusive_ns += values[CB_FOREIGN_INCLUSIVE_TIME];
        row->has_inclusive |= has_inclusive;
        row->ends += values[CB_FOREIGN_ENDS];
        row->with_marks |= context->mark_bits;
        row->without_marks |= ~context->mark_bits;
    }
}

static void finish_counts(const CbForeign *foreign, ForeignRow *row)
{
    CbMetrics *metrics = row->metrics;
    metrics->unknown = CB_UNKNOWN_THREADS | CB_UNKNOWN_OVERHEAD;
    if (foreign->has_events) {
        if (row->path)
            finish_events(row);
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
    const CbPath *a = ((const ForeignRow *)left)->path;
    const CbPath *b = ((const ForeignRow *)right)->path;
    return (int)(b ? b->depth : 0) - (int)(a ? a->depth : 0);
}

static void finish_thread(const CbForeign *foreign, const ForeignThread *thread)
{
    g_autoptr(GList) rows =
        g_list_sort(g_hash_table_get_values(thread->rows), compare_children_first);
    for (const GList *item = rows; item; item = item->next) {
        ForeignRow *row = item->data;
        finish_counts(foreign, row);
        if (foreign->chosen[CB_FOREIGN_SELF_TIME])
            continue;
        if (row->has_inclusive && row->path)
            row->metrics->self_ns = row->inclusive_ns - MIN(row->below_ns, row->inclusive_ns);
        else
            row->metrics->unknown |= CB_UNKNOWN_TIME;
        if (row->parent)
            row->parent->below_ns += row->below_ns + row->metrics->self_ns;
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

    const CbAttribute *time = foreign->chosen[CB_FOREIGN_SELF_TIME];
    time = time ? time : foreign->chosen[CB_FOREIGN_INCLUSIVE_TIME];
    if (time && cb_foreign_metric_recognise(time).unit_assumed) {
        g_autofree char *note =
            g_strdup_printf("The file gives no unit for %s; it is taken as seconds.", time->name);
        cb_profile_add_note(foreign->profile, note);
    } else if (!time && threads) {
        cb_profile_add_note(foreign->profile, "The file holds no times that can be added up.");
    }
    if (foreign->chosen[CB_FOREIGN_ENDS] && !foreign->has_events)
        cb_profile_add_note(foreign->profile,
                            "Calls are Caliper's region.count, which also counts the ends of other "
                            "attributes; they are left out where the file shows that it did.");
}
