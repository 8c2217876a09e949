#include "tools/cali/foreign.h"

#include "tools/cali/foreign_loops.h"
#include "tools/cali/foreign_ranks.h"
#include "tools/cali/foreign_rows.h"
#include "tools/cali/foreign_samples.h"

#include <string.h>

struct CbForeign {
    CbProfile *profile, *paths;
    CbForeignRows *rows;
    CbForeignColumns *columns;
    CbForeignRanks *ranks;
    CbForeignSamples *samples;
    GArray *blocks;                  /* CbForeignBlock */
    gboolean has_events, has_begins; /* one by one */
    gboolean has_summed_events;
    unsigned summed_kinds; /* as 1 << CbKind: those whose ends were aggregated with a count */
    gboolean has_reduced_blocks, has_unused_stacks, has_names_only;
};

CbForeign *cb_foreign_new(CbProfile *profile, CbProfile *paths, CbStore *store)
{
    CbForeign *foreign = g_new0(CbForeign, 1);
    foreign->profile = profile;
    foreign->paths = paths;
    foreign->rows = cb_foreign_rows_new(profile);
    foreign->columns = cb_foreign_columns_new();
    foreign->ranks = cb_foreign_ranks_new();
    foreign->samples = cb_foreign_samples_new(store, foreign->columns);
    foreign->blocks = g_array_new(FALSE, FALSE, sizeof(CbForeignBlock));
    return foreign;
}

void cb_foreign_free(CbForeign *foreign)
{
    cb_foreign_rows_free(foreign->rows);
    g_array_unref(foreign->blocks);
    cb_foreign_samples_free(foreign->samples);
    g_array_unref(foreign->ranks);
    cb_foreign_columns_free(foreign->columns);
    g_free(foreign);
}

/* ---- Events ---- */

static CbPairing *find_visits(CbForeignRow *row)
{
    /* An event does not say that its attribute is the program's own. */
    CbKind kind = row->path->attribute ? CB_KIND_REGION : row->path->kind;
    CbForeignEvents *events = cb_foreign_events(row);
    if (!events->visits)
        events->visits = cb_foreign_spans(row->parent, kind, row->path->name);
    return events->visits;
}

/* An event's record has the context from before the event. A set is an end and a begin. */
static inline gboolean ends_row(CbForeignRow *row, const CbContext *context, const CbRole *role)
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
    cb_foreign_events(row)->visits = cb_foreign_spans(row->parent, role->kind, row->path->name);
    return TRUE;
}

static gboolean is_iteration(const CbForeignRow *row, const CbRole *role)
{
    return row->path && g_str_has_prefix(role->subject, "iteration#") &&
           (row->path->kind == CB_KIND_LOOP ||
            strcmp(role->subject + strlen("iteration#"), row->path->name) == 0);
}

static void add_event(CbForeign *foreign, const CbForeignThread *thread, CbForeignRow *row,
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
            cb_pairing_begin(cb_foreign_spans(row, role->kind, event->value.s), &thread->now);
    } else if (is_iteration(row, role)) {
        if (role->event == CB_EVENT_BEGIN)
            cb_pairing_begin(&cb_foreign_events(row)->iterations, &thread->now);
        else if (role->event == CB_EVENT_END)
            cb_pairing_end(&cb_foreign_events(row)->iterations, &thread->now, inclusive_ns,
                           event->value.i);
    }
}

static inline void add_total(CbForeignRow *row, const CbForeignValues *values, CbForeignKind kind)
{
    if (cb_foreign_has(values, kind, CB_OVER_SUM)) {
        row->totals.of[kind] += values->of[kind][CB_OVER_SUM].number;
        row->totals.from[kind] = values->of[kind][CB_OVER_SUM].column;
    }
}

/* A record that stands for any number of like events. */
static void add_summed_events(CbForeign *foreign, CbForeignRow *row, const CbContext *context,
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
            cb_foreign_spans(row, role->kind, context->event.value.s)->begins += count;
    } else if (role->event == CB_EVENT_END && is_iteration(row, role)) {
        const CbForeignKind time = CB_FOREIGN_INCLUSIVE_TIME;
        const CbStats iterations = {
            count, cb_foreign_round(cb_foreign_get(values, time, CB_OVER_SUM)),
            .untimed = !cb_foreign_has(values, time, CB_OVER_SUM), .only_sum = TRUE};
        cb_stats_merge(&row->metrics->iterations, &iterations);
    }
}

/* ---- Time series ---- */

static void add_block(CbForeign *foreign, const CbForeignThread *thread, const CbPath *path,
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
static gboolean take_series(CbForeign *foreign, const CbForeignThread *thread, const CbPath *path,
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
static void follow_monitor(CbForeign *foreign, CbForeignThread *thread, const CbPath *path,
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
static void add_others(CbForeign *foreign, CbForeignThread *thread, CbForeignRow *row,
                       const CbRecord *record, const CbForeignValues *values)
{
    const CbNode *activity = values->activity;
    if (activity) {
        row =
            cb_foreign_row(foreign->rows, thread,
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
    CbForeignThread *thread = cb_foreign_thread(foreign->rows, context);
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
    CbForeignRow *row =
        cb_foreign_row(foreign->rows, thread,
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
        row->lacks_some_self |=
            values.found[CB_FOREIGN_INCLUSIVE_TIME] && !values.found[CB_FOREIGN_SELF_TIME];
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

static void finish_events(const CbForeign *foreign, CbForeignRow *row)
{
    CbMetrics *metrics = row->metrics;
    CbPairing *visits = find_visits(row);
    CbPairing *iterations = &row->events->iterations;
    cb_pairing_finish(visits);
    cb_pairing_finish(iterations);
    cb_stats_merge(&metrics->visits, &visits->stats);
    cb_stats_merge(&metrics->iterations, &iterations->stats);
    cb_series_merge(&metrics->series, &iterations->series);
    metrics->slowest_iteration = iterations->slowest;
    metrics->open = visits->begins - MIN(metrics->count, visits->begins);
    row->totals.of[CB_FOREIGN_INCLUSIVE_TIME] = (double)metrics->visits.sum_ns;
    /* A filter may have taken its events away. */
    if (!metrics->count && !visits->begins && (!row->has_records || !foreign->has_begins))
        metrics->unknown |= CB_UNKNOWN_COUNT | CB_UNKNOWN_OPEN;
    if (!foreign->has_begins)
        metrics->unknown |= CB_UNKNOWN_OPEN;
}

/* Gives whether the row's total of inclusive time is whole. */
static gboolean finish_counts(const CbForeign *foreign, CbForeignRow *row, Finish *finish)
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

static gboolean exceeds(uint64_t time_ns, uint64_t other_ns)
{
    return (double)time_ns > 1.01 * (double)other_ns + 1e6; /* by more than rounding explains */
}

static void finish_row(const CbForeign *foreign, CbForeignRow *row, Finish *finish)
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
        /* Runs of Caliper's versions with and without self times may have been joined. */
        if (row->lacks_some_self && row->path &&
            exceeds(inclusive_ns, row->below_ns + metrics->self_ns))
            metrics->self_ns = inclusive_ns - row->below_ns;
    } else if (has_inclusive && row->path) {
        metrics->self_ns = inclusive_ns - MIN(row->below_ns, inclusive_ns);
        finish->has_overfull |= exceeds(row->below_ns, inclusive_ns);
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

static const CbForeignColumn *time_column(const Finish *finish)
{
    return finish->from[finish->has_self ? CB_FOREIGN_SELF_TIME : CB_FOREIGN_INCLUSIVE_TIME];
}

static Finish choose_times(const CbForeign *foreign, const GPtrArray *rows)
{
    Finish finish = {.scale = 1};
    for (guint i = 0; i < rows->len; i++) {
        const CbForeignRow *row = rows->pdata[i];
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
    if (foreign->has_reduced_blocks && foreign->rows->unranked && foreign->rows->unranked->n_ranks)
        cb_profile_add_note(profile, "A loop's iterations are those of one rank: each block has "
                                     "the time of the rank that took longest.");
    if (foreign->has_unused_stacks)
        cb_foreign_columns_name_stacks(foreign->columns);
    cb_foreign_columns_add_note(foreign->columns, profile);
}

void cb_foreign_finish(CbForeign *foreign)
{
    CbProfile *profile = foreign->profile;
    CbProcess *unranked = foreign->rows->unranked;
    const gboolean is_one_sum = g_hash_table_size(foreign->rows->threads) == 1;
    cb_foreign_ranks_finish(foreign->ranks, foreign->columns, is_one_sum ? unranked : NULL,
                            profile);
    const GPtrArray *rows = foreign->rows->all;
    Finish finish = choose_times(foreign, rows);
    finish.has_self |=
        cb_foreign_samples_finish(foreign->samples, finish.scale, !time_column(&finish), profile);
    for (guint i = rows->len; i-- > 0;)
        finish_row(foreign, rows->pdata[i], &finish);
    cb_foreign_loops_finish(foreign->blocks, profile);

    const CbMeta *rank = cb_profile_meta(profile, cb_fields[CB_FIELD_RANK].name);
    if (unranked && !unranked->n_ranks && rank && !rank->text) {
        unranked->has_rank = TRUE;
        unranked->rank = (int64_t)rank->number;
    }
    /* A recording of ours that a query has reshaped has lost its samples, if it had any. */
    if (rows->len > 0 && !foreign->has_events && cb_profile_contents(profile)->samples->len == 0)
        cb_profile_unset_meta(profile, "sample_event");
    add_notes(foreign, &finish, rows->len > 0);
}
