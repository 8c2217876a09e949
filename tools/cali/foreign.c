#include "tools/cali/foreign.h"

#include "tools/cali/foreign_loops.h"
#include "tools/cali/foreign_ranks.h"
#include "tools/cali/foreign_samples.h"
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
    CbForeignTotals totals;
    uint64_t below_ns;
    gboolean has_records;
    gboolean is_activity; /* of a GPU */
    /* Of aggregated events: whether some are its own ends, and some of those have no count. */
    gboolean has_summed_ends, has_uncounted_ends;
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
    double block_ns; /* since loop_monitor's last record */
} ForeignThread;

struct CbForeign {
    CbProfile *profile, *paths;
    GHashTable *threads;
    GHashTable *processes;        /* by rank */
    GHashTable *traced_processes; /* by node */
    CbProcess *unranked;
    ForeignThread *current;
    CbForeignColumns *columns;
    CbForeignRanks *ranks;
    CbForeignSamples *samples;
    GArray *blocks;                  /* CbForeignBlock */
    gboolean has_events, has_begins; /* one by one */
    gboolean has_summed_events;
    unsigned summed_kinds; /* as 1 << CbKind: those whose ends were aggregated with a count */
    gboolean has_reduced_blocks, has_unused_stacks, has_names_only;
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

CbForeign *cb_foreign_new(CbProfile *profile, CbProfile *paths, CbStore *store)
{
    CbForeign *foreign = g_new0(CbForeign, 1);
    foreign->profile = profile;
    foreign->paths = paths;
    foreign->threads = g_hash_table_new_full(hash_thread, equal_threads, NULL, free_thread);
    foreign->processes = g_hash_table_new(g_int64_hash, g_int64_equal);
    foreign->traced_processes = g_hash_table_new(NULL, NULL);
    foreign->columns = cb_foreign_columns_new();
    foreign->ranks = cb_foreign_ranks_new();
    foreign->samples = cb_foreign_samples_new(store, foreign->columns);
    foreign->blocks = g_array_new(FALSE, FALSE, sizeof(CbForeignBlock));
    return foreign;
}

void cb_foreign_free(CbForeign *foreign)
{
    g_hash_table_unref(foreign->threads);
    g_hash_table_unref(foreign->processes);
    g_hash_table_unref(foreign->traced_processes);
    g_array_unref(foreign->blocks);
    cb_foreign_samples_free(foreign->samples);
    g_array_unref(foreign->ranks);
    cb_foreign_columns_free(foreign->columns);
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

/* ---- Events ---- */

static CbPairing *find_visits(ForeignRow *row)
{
    /* An event does not say that its attribute is the program's own. */
    CbKind kind = row->path->attribute ? CB_KIND_REGION : row->path->kind;
    if (!row->visits)
        row->visits = find_spans(row->parent, kind, row->path->name);
    return row->visits;
}

/* An event's record has the context from before the event. A set is an end and a begin. */
static inline gboolean ends_row(ForeignRow *row, const CbContext *context, const CbRole *role)
{
    if (!row->path || role->event == CB_EVENT_BEGIN)
        return FALSE;
    if (context->innermost && strcmp(role->subject, context->innermost->name) == 0)
        return TRUE;
    /* JSON's paths do not say which attribute each name is of. */
    if ((context->innermost && strcmp(context->innermost->name, "path") != 0) ||
        role->event != CB_EVENT_END || !cb_type_is_text(context->event.attribute->type) ||
        strcmp(context->event.value.s, row->path->name) != 0)
        return FALSE;
    row->visits = find_spans(row->parent, role->kind, row->path->name);
    return TRUE;
}

static gboolean is_iteration(const ForeignRow *row, const CbRole *role)
{
    return row->path && g_str_has_prefix(role->subject, "iteration#") &&
           (row->path->kind == CB_KIND_LOOP ||
            strcmp(role->subject + strlen("iteration#"), row->path->name) == 0);
}

static void add_event(CbForeign *foreign, const ForeignThread *thread, ForeignRow *row,
                      const CbContext *context, const CbRole *role, const CbForeignValues *values)
{
    const CbEntry *event = &context->event;
    uint64_t stated_ns = 0;
    const uint64_t *inclusive_ns = NULL;
    if (cb_foreign_has(values, CB_FOREIGN_INCLUSIVE_TIME, CB_OVER_SUM)) {
        const CbForeignValue *stated = &values->of[CB_FOREIGN_INCLUSIVE_TIME][CB_OVER_SUM];
        row->totals.from[CB_FOREIGN_INCLUSIVE_TIME] = stated->column;
        stated_ns = cb_foreign_round(stated->number);
        inclusive_ns = &stated_ns;
    }
    foreign->has_events = TRUE;
    foreign->has_begins |= role->event != CB_EVENT_END;
    if (ends_row(row, context, role)) {
        row->metrics->count++;
        cb_pairing_end(find_visits(row), &thread->now, inclusive_ns, 0);
        row = row->parent;
    }
    if (cb_type_is_text(event->attribute->type)) {
        if (role->event != CB_EVENT_END)
            cb_pairing_begin(find_spans(row, role->kind, event->value.s), &thread->now);
    } else if (is_iteration(row, role)) {
        if (role->event == CB_EVENT_BEGIN)
            cb_pairing_begin(&row->iterations, &thread->now);
        else if (role->event == CB_EVENT_END)
            cb_pairing_end(&row->iterations, &thread->now, inclusive_ns, event->value.i);
    }
}

static inline void add_total(ForeignRow *row, const CbForeignValues *values, CbForeignKind kind)
{
    if (cb_foreign_has(values, kind, CB_OVER_SUM)) {
        row->totals.of[kind] += values->of[kind][CB_OVER_SUM].number;
        row->totals.from[kind] = values->of[kind][CB_OVER_SUM].column;
    }
}

/* A record that stands for any number of like events. */
static void add_summed_events(CbForeign *foreign, ForeignRow *row, const CbContext *context,
                              const CbRole *role, const CbForeignValues *values)
{
    const CbForeignKind counter = cb_foreign_has(values, CB_FOREIGN_RECORDS, CB_OVER_SUM)
                                      ? CB_FOREIGN_RECORDS
                                      : CB_FOREIGN_ENDS;
    const uint64_t count = cb_foreign_round(cb_foreign_get(values, counter, CB_OVER_SUM));
    foreign->has_summed_events = TRUE;
    if (ends_row(row, context, role)) {
        foreign->summed_kinds |= count > 0 ? 1U << role->kind : 0;
        row->metrics->count += count;
        row->has_summed_ends = TRUE;
        row->has_uncounted_ends |= count == 0;
        add_total(row, values, CB_FOREIGN_INCLUSIVE_TIME);
        row = row->parent;
    }
    if (cb_type_is_text(context->event.attribute->type)) {
        if (role->event != CB_EVENT_END)
            find_spans(row, role->kind, context->event.value.s)->begins += count;
    } else if (role->event == CB_EVENT_END && is_iteration(row, role)) {
        const CbForeignKind time = CB_FOREIGN_INCLUSIVE_TIME;
        const CbStats iterations = {
            count, cb_foreign_round(cb_foreign_get(values, time, CB_OVER_SUM)),
            .untimed = !cb_foreign_has(values, time, CB_OVER_SUM), .only_sum = TRUE};
        cb_stats_merge(&row->metrics->iterations, &iterations);
    }
}

/* ---- Time series ---- */

static void add_block(CbForeign *foreign, const ForeignThread *thread, const CbPath *path,
                      const CbForeignValues *values, CbForeignStat stat, double time_ns)
{
    const double first = cb_foreign_get(values, CB_FOREIGN_FIRST_ITERATION, CB_OVER_SUM);
    const double count = cb_foreign_get(values, CB_FOREIGN_ITERATIONS, stat);
    if (!path || count < 1 || count > 1e12)
        return;
    const gboolean is_summed = values->of[CB_FOREIGN_ITERATIONS][stat].column->metric.is_result;
    const CbForeignBlock block = {
        thread->thread,
        path,
        .is_by_name = is_summed && !path->parent,
        .order = is_summed           ? first
                 : thread->now.known ? (double)thread->now.ns
                                     : foreign->blocks->len,
        .span = {cb_number_value(CB_TYPE_INT, first).i, cb_foreign_round(count),
                 .sum_ns = cb_foreign_round(time_ns)},
    };
    g_array_append_val(foreign->blocks, block);
    foreign->has_reduced_blocks |= stat != CB_OVER_SUM;
}

/* Whether the record is of a series and nothing else. Its time is in other records too. */
static gboolean take_series(CbForeign *foreign, const ForeignThread *thread, const CbPath *path,
                            const CbForeignValues *values)
{
    static const CbForeignStat stats[] = {CB_OVER_SUM, CB_OVER_MAX, CB_OVER_MEAN};
    if (cb_foreign_has(values, CB_FOREIGN_BLOCK_TIME, CB_OVER_SUM) &&
        !values->found[CB_FOREIGN_SELF_TIME]) {
        add_block(foreign, thread, path, values, CB_OVER_SUM,
                  cb_foreign_get(values, CB_FOREIGN_BLOCK_TIME, CB_OVER_SUM));
        return TRUE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(stats) && values->found[CB_FOREIGN_FIRST_ITERATION]; i++) {
        const CbForeignStat stat = stats[i];
        if (path && cb_foreign_has(values, CB_FOREIGN_ITERATIONS, stat) &&
            values->of[CB_FOREIGN_ITERATIONS][stat].column->metric.is_result &&
            cb_foreign_has(values, CB_FOREIGN_SELF_TIME, stat)) {
            add_block(foreign, thread, path, values, stat,
                      cb_foreign_get(values, CB_FOREIGN_SELF_TIME, stat));
            return TRUE;
        }
    }
    return values->is_of_series;
}

/* loop_monitor's own records. The timeseries service copies their numbers into its rows. */
static void follow_monitor(CbForeign *foreign, ForeignThread *thread, const CbPath *path,
                           const CbForeignValues *values)
{
    thread->block_ns += cb_foreign_get(values, CB_FOREIGN_SELF_TIME, CB_OVER_SUM);
    if (!values->found[CB_FOREIGN_ITERATIONS] || values->found[CB_FOREIGN_BLOCK_NUMBER])
        return;
    if (!values->has_results && values->found[CB_FOREIGN_SELF_TIME])
        add_block(foreign, thread, path, values, CB_OVER_SUM, thread->block_ns);
    for (CbForeignStat stat = 0; stat <= CB_OVER_MAX; stat++)
        if (cb_foreign_has(values, CB_FOREIGN_ITERATIONS, stat) &&
            (values->has_results || !values->found[CB_FOREIGN_SELF_TIME]))
            values->of[CB_FOREIGN_ITERATIONS][stat].column->is_named = TRUE;
    thread->block_ns = 0;
}

/* ---- Records ---- */

static gboolean is_sample(const CbForeignValues *values, const CbContext *context)
{
    const uint32_t of_callers = ~0U << CB_PLACE_OF_CALLERS;
    if (context->event.attribute)
        return FALSE;
    if (cb_foreign_has(values, CB_FOREIGN_SELF_TIME, CB_OVER_SUM) &&
        values->of[CB_FOREIGN_SELF_TIME][CB_OVER_SUM].column->metric.is_sampled)
        return TRUE;
    /* The callpath service gives any snapshot its callers. */
    return values->places & ~of_callers & ~0U << CB_PLACE_ADDRESS ||
           (values->places & of_callers && !values->found[CB_FOREIGN_ENDS]);
}

/* A GPU's kernel is a row below the region that started it, with no time of the host's. */
static void add_others(CbForeign *foreign, ForeignThread *thread, ForeignRow *row,
                       const CbRecord *record, const CbForeignValues *values)
{
    const CbNode *activity = values->activity;
    if (activity) {
        row = find_row(foreign, thread,
                       cb_profile_attribute_path(foreign->paths, row->path,
                                                 activity->attribute->name, activity->value.s));
        row->is_activity = TRUE;
    }
    cb_foreign_columns_show_others(foreign->columns, record, row->metrics);
}

void cb_foreign_add(CbForeign *foreign, const CbRecord *record, const CbContext *context,
                    const CbRole *roles)
{
    CbForeignValues values;
    cb_foreign_columns_read(foreign->columns, record, roles, &values);
    ForeignThread *thread = find_thread(foreign, context);
    thread->now.known = cb_foreign_has(&values, CB_FOREIGN_OFFSET, CB_OVER_SUM);
    if (thread->now.known) {
        const uint64_t now_ns = cb_foreign_round(values.of[CB_FOREIGN_OFFSET][CB_OVER_SUM].number);
        thread->now.chunk += now_ns < thread->now.ns;
        thread->now.ns = now_ns;
    }
    if (take_series(foreign, thread, context->path, &values)) {
        cb_foreign_columns_show_others(foreign->columns, record, NULL);
        return;
    }
    follow_monitor(foreign, thread, context->path, &values);

    const CbEntry *event = &context->event;
    const CbRole *role = event->attribute ? &roles[event->attribute->index] : NULL;
    const gboolean is_summed =
        values.has_results || (values.found[CB_FOREIGN_RECORDS] && !values.has_raw_time);
    /* A query may have kept the name that ended, and no path. */
    const gboolean is_name = role && is_summed && !context->path && role->event == CB_EVENT_END &&
                             cb_type_is_text(event->attribute->type);
    ForeignRow *row =
        find_row(foreign, thread,
                 is_name ? cb_profile_path(foreign->paths, NULL, role->kind, event->value.s)
                         : context->path);
    row->has_records = TRUE;
    foreign->has_names_only |= is_name;
    if (!is_name)
        add_total(row, &values, CB_FOREIGN_SELF_TIME);
    if (values.has_others || values.activity)
        add_others(foreign, thread, row, record, &values);
    if (cb_foreign_is_reduced(&values))
        cb_foreign_ranks_add(foreign->ranks, &values, row->path, row->metrics, &row->totals);
    if (is_sample(&values, context))
        cb_foreign_samples_add(foreign->samples, record, &values, thread->thread, row->path,
                               &row->totals);
    else
        foreign->has_unused_stacks |= values.places >> CB_PLACE_ADDRESS != 0;

    if (role && is_summed) {
        add_summed_events(foreign, row, context, role, &values);
    } else if (role) {
        add_event(foreign, thread, row, context, role, &values);
    } else if (values.has_results || values.has_raw_time || values.found[CB_FOREIGN_ENDS]) {
        add_total(row, &values, CB_FOREIGN_INCLUSIVE_TIME);
        add_total(row, &values, CB_FOREIGN_ENDS);
        row->with_marks |= context->mark_bits;
        row->without_marks |= ~context->mark_bits;
    }
}

/* ---- Completing the rows ---- */

typedef struct {
    const CbForeignColumn *from[CB_FOREIGN_ENDS + 1]; /* some column of each, by CbForeignKind */
    double scale;                                     /* of times with no unit */
    gboolean has_self;
    gboolean counts_ends, has_overfull;
} Finish;

static void finish_events(const CbForeign *foreign, ForeignRow *row)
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
    row->totals.of[CB_FOREIGN_INCLUSIVE_TIME] = (double)metrics->visits.sum_ns;
    /* A filter may have taken its events away. */
    if (!metrics->count && !visits->begins && (!row->has_records || !foreign->has_begins))
        metrics->unknown |= CB_UNKNOWN_COUNT | CB_UNKNOWN_OPEN;
    if (!foreign->has_begins)
        metrics->unknown |= CB_UNKNOWN_OPEN;
}

/* Gives whether the row's total of inclusive time is whole. */
static gboolean finish_counts(const CbForeign *foreign, ForeignRow *row, Finish *finish)
{
    CbMetrics *metrics = row->metrics;
    const gboolean has_inclusive = row->totals.from[CB_FOREIGN_INCLUSIVE_TIME] != NULL;
    metrics->unknown = CB_UNKNOWN_THREADS | CB_UNKNOWN_OVERHEAD;
    if (foreign->has_events) {
        if (row->path)
            finish_events(foreign, row);
        return metrics->count > 0 && metrics->visits.count == metrics->count && !metrics->open;
    }
    const uint64_t begins = row->path && foreign->has_summed_events ? find_visits(row)->begins : 0;
    if (row->has_summed_ends ? !row->has_uncounted_ends
                             : begins > 0 && !row->path->attribute &&
                                   foreign->summed_kinds & 1U << row->path->kind &&
                                   row->totals.of[CB_FOREIGN_ENDS] == 0) {
        metrics->open = begins - MIN(metrics->count, begins);
        metrics->unknown |= begins ? 0 : CB_UNKNOWN_OPEN;
        return has_inclusive && !metrics->open;
    }
    /* region.count also counts the ends of iterations, and of other attributes set in a region. */
    metrics->unknown |= CB_UNKNOWN_OPEN;
    metrics->count = 0;
    if (row->path && row->path->kind != CB_KIND_LOOP && !(row->with_marks & row->without_marks))
        metrics->count = cb_foreign_round(row->totals.of[CB_FOREIGN_ENDS]);
    metrics->unknown |= metrics->count ? 0 : CB_UNKNOWN_COUNT;
    finish->counts_ends |= row->totals.from[CB_FOREIGN_ENDS] != NULL;
    return has_inclusive;
}

static void finish_row(const CbForeign *foreign, ForeignRow *row, Finish *finish)
{
    CbMetrics *metrics = row->metrics;
    if (row->is_activity && !row->has_records) {
        metrics->unknown = CB_UNKNOWN_ALL;
        return;
    }
    const gboolean has_inclusive = finish_counts(foreign, row, finish);
    const uint64_t inclusive_ns =
        cb_foreign_round(row->totals.of[CB_FOREIGN_INCLUSIVE_TIME] * finish->scale);
    if (finish->has_self) {
        metrics->self_ns = cb_foreign_round(row->totals.of[CB_FOREIGN_SELF_TIME] * finish->scale);
    } else if (has_inclusive && row->path) {
        metrics->self_ns = inclusive_ns - MIN(row->below_ns, inclusive_ns);
        /* Beyond what rounding explains. */
        finish->has_overfull |= (double)row->below_ns > 1.01 * (double)inclusive_ns + 1e6;
    } else {
        metrics->unknown |= CB_UNKNOWN_TIME;
    }
    if (row->parent)
        row->parent->below_ns += row->below_ns + metrics->self_ns;
    if (row->has_summed_ends && metrics->count && !metrics->open &&
        !(metrics->unknown & CB_UNKNOWN_TIME))
        metrics->visits =
            (CbStats){metrics->count, row->below_ns + metrics->self_ns, .only_sum = TRUE};
}

static int compare_children_first(gconstpointer left, gconstpointer right)
{
    const CbPath *a = (*(const ForeignRow *const *)left)->path;
    const CbPath *b = (*(const ForeignRow *const *)right)->path;
    return (int)(b ? b->depth : 0) - (int)(a ? a->depth : 0);
}

/* The caller frees the array. */
static GPtrArray *list_rows(const CbForeign *foreign)
{
    GPtrArray *rows = g_ptr_array_new();
    GHashTableIter threads, own;
    gpointer thread = NULL, row = NULL;
    for (g_hash_table_iter_init(&threads, foreign->threads);
         g_hash_table_iter_next(&threads, NULL, &thread);)
        for (g_hash_table_iter_init(&own, ((ForeignThread *)thread)->rows);
             g_hash_table_iter_next(&own, NULL, &row);)
            g_ptr_array_add(rows, row);
    g_ptr_array_sort(rows, compare_children_first);
    return rows;
}

static const CbForeignColumn *time_column(const Finish *finish)
{
    return finish->from[finish->has_self ? CB_FOREIGN_SELF_TIME : CB_FOREIGN_INCLUSIVE_TIME];
}

static Finish choose_times(const CbForeign *foreign, const GPtrArray *rows)
{
    Finish finish = {.scale = 1};
    for (guint i = 0; i < rows->len; i++) {
        const ForeignRow *row = rows->pdata[i];
        for (CbForeignKind kind = 0; kind <= CB_FOREIGN_ENDS; kind++)
            if (row->totals.from[kind] && (row->path || !foreign->has_names_only))
                finish.from[kind] = row->totals.from[kind];
    }
    /* With the ends alone, a region lacks its time before each region within it. */
    finish.has_self =
        finish.from[CB_FOREIGN_SELF_TIME] &&
        !(foreign->has_events && !foreign->has_begins && finish.from[CB_FOREIGN_INCLUSIVE_TIME]);
    const CbForeignColumn *time = time_column(&finish);
    if (time && time->metric.unit_assumed && !foreign->has_events && foreign->ranks->len == 0 &&
        strstr(time->attribute->name, "duration") &&
        cb_foreign_columns_seem_microseconds(foreign->columns))
        finish.scale = 1e-6;
    return finish;
}

static void add_notes(const CbForeign *foreign, const Finish *finish, gboolean has_rows)
{
    CbProfile *profile = foreign->profile;
    const CbForeignColumn *time = time_column(finish);
    /* spot's times have always been seconds. */
    if (time && time->metric.unit_assumed && !cb_profile_meta(profile, CB_SPOT_VERSION))
        cb_profile_add_notef(
            profile, "The file gives no unit for %s; it is taken as %s.", time->attribute->name,
            finish->scale == 1 ? "seconds" : "microseconds, since all its values are whole");
    else if (!time && !finish->has_self && has_rows)
        cb_profile_add_note(profile, "The file holds no times that can be added up.");
    if (finish->has_self && (!time || time->metric.is_sampled))
        cb_profile_add_note(profile, "The regions' times are estimates, from samples.");
    if (finish->has_self && foreign->has_events && !foreign->has_begins)
        cb_profile_add_note(profile, "The trace has only ends, so a region's self time lacks what "
                                     "it spent before each region within it.");
    if (finish->has_overfull)
        cb_profile_add_note(profile, "Some regions have less inclusive time in the file than those "
                                     "within them, and are shown with the sum of those.");
    if (foreign->has_names_only)
        cb_profile_add_note(profile, "The file has names but no paths, so regions that lay within "
                                     "each other stand side by side, and their times overlap.");
    if (finish->counts_ends)
        cb_profile_add_note(profile,
                            "Calls are Caliper's region.count, which also counts the ends of other "
                            "attributes; they are left out where the file shows that it did.");
    if (foreign->has_reduced_blocks && foreign->unranked && foreign->unranked->n_ranks)
        cb_profile_add_note(profile, "A loop's iterations are those of one rank: each block has "
                                     "the time of the rank that took longest.");
    if (foreign->has_unused_stacks)
        cb_foreign_columns_name_stacks(foreign->columns);
    cb_foreign_columns_add_note(foreign->columns, profile);
}

void cb_foreign_finish(CbForeign *foreign)
{
    CbProfile *profile = foreign->profile;
    const gboolean is_one_sum = g_hash_table_size(foreign->threads) == 1;
    cb_foreign_ranks_finish(foreign->ranks, foreign->columns, is_one_sum ? foreign->unranked : NULL,
                            profile);
    g_autoptr(GPtrArray) rows = list_rows(foreign);
    Finish finish = choose_times(foreign, rows);
    finish.has_self |=
        cb_foreign_samples_finish(foreign->samples, finish.scale, !time_column(&finish), profile);
    for (guint i = 0; i < rows->len; i++)
        finish_row(foreign, rows->pdata[i], &finish);
    cb_foreign_loops_finish(foreign->blocks, profile);

    const CbMeta *rank = cb_profile_meta(profile, cb_fields[CB_FIELD_RANK].name);
    if (foreign->unranked && !foreign->unranked->n_ranks && rank && !rank->text) {
        foreign->unranked->has_rank = TRUE;
        foreign->unranked->rank = (int64_t)rank->number;
    }
    /* A recording of ours that a query has reshaped has lost its samples, if it had any. */
    if (rows->len > 0 && !foreign->has_events && cb_profile_contents(profile)->samples->len == 0)
        cb_profile_unset_meta(profile, "sample_event");
    add_notes(foreign, &finish, rows->len > 0);
}
