#include "tools/recipes/snapshots.h"

#include "tools/cali/schema.h"
#include "tools/recipes/counter_names.h"
#include "tools/recipes/snapshot_parts.h"

#define TIME "time.duration.ns"
#define NO_ORDER UINT64_MAX

typedef struct {
    const CbThread *thread;
    GPtrArray *rows, *samples;
} Thread;

/* What the threads of a process have told of the teams that were started in one context. */
typedef struct {
    int64_t unseen_wait_ns;
    uint64_t size;
} Team;

const CbNode *cb_service_node(const CbSnapshotter *maker, const CbNode *parent,
                              const char *attribute, CbType type, CbValue value)
{
    return cb_store_node(
        maker->store, parent,
        cb_store_attribute(maker->store, attribute, type, CB_PROPERTIES_QUIET, NULL), value);
}

static const CbNode *text_node(const CbSnapshotter *maker, const CbNode *parent,
                               const char *attribute, const char *text)
{
    return cb_service_node(maker, parent, attribute, CB_TYPE_STRING, (CbValue){.s = text});
}

/* ---- OpenMP ---- */

/* To Caliper, a wait for a lock is work. */
static const char *sync_kind(const CbRow *row)
{
    const CbPath *path = row->path ? row->path : row->origin;
    return !cb_path_is_openmp_wait(path)              ? NULL
           : g_str_has_suffix(path->name, "barrier")  ? "barrier"
           : g_str_has_suffix(path->name, "taskwait") ? "taskwait"
                                                      : NULL;
}

static Team *team_at(GHashTable *teams, const CbRegionContext *context)
{
    Team *team = g_hash_table_lookup(teams, context->node);
    if (!team)
        g_hash_table_insert(teams, (gpointer)context->node, team = g_new0(Team, 1));
    return team;
}

static uint64_t counter_of(const CbRow *row, const char *name)
{
    uint64_t value = 0;
    cb_counters_get(&row->metrics.counters, name, &value);
    return value;
}

static void note_teams(const CbSnapshotter *maker, const Thread *thread, GHashTable *teams)
{
    g_autoptr(CbRegionContexts) contexts = cb_region_contexts_new(
        maker->profile, thread->rows, maker->filter, TRUE, FALSE, maker->store);
    for (guint i = 0; i < thread->rows->len; i++) {
        const CbRow *row = thread->rows->pdata[i];
        const CbRowPlace *place = cb_region_contexts_place(contexts, row->origin, row->path);
        if (!place->team)
            continue;
        Team *team = team_at(teams, place->team);
        team->size = MAX(team->size, counter_of(row, CB_ATTRIBUTE(OMP_THREADS)));
        team->unseen_wait_ns += (int64_t)(counter_of(row, CB_ATTRIBUTE(OMP_BARRIER_NS)) +
                                          counter_of(row, CB_ATTRIBUTE(OMP_TASKWAIT_NS)) -
                                          (sync_kind(row) ? row->metrics.self_ns : 0));
    }
}

static const CbNode *team_node(const CbSnapshotter *maker, const CbNode *node, const Team *team,
                               gboolean is_worker, const char *sync)
{
    node = text_node(maker, node, "omp.thread.type", is_worker ? "worker" : "initial");
    if (team && team->size)
        node = cb_service_node(maker, node, "omp.num.threads", CB_TYPE_INT,
                               (CbValue){.u = team->size});
    return sync   ? text_node(maker, node, "omp.sync", sync)
           : team ? text_node(maker, node, "omp.work", "parallel")
                  : node;
}

/* No row has the workers' waits at the end of a region. They are the rest of the team's. */
static void add_last_barrier(const CbSnapshotter *maker, const CbRegionContext *context, Team *team)
{
    if (team->unseen_wait_ns <= 0 || team->size < 2 || !maker->has_timer)
        return;
    const CbNode *others = team_node(maker, NULL, team, TRUE, "barrier_implicit_parallel");
    cb_sum_add_number(cb_sums_at(maker->sums, context->node, others, context->closed), TIME,
                      (uint64_t)team->unseen_wait_ns, CB_PART_OF_SUM);
    team->unseen_wait_ns = 0;
}

/* ---- One thread ---- */

typedef struct {
    const CbSnapshotter *maker;
    CbRegionContexts *contexts;
    GHashTable *teams;
} Walk;

/* The row's context beside the path. */
static const CbNode *others_of(const Walk *walk, const CbRow *row, const CbRowPlace *place,
                               const char *without)
{
    const CbSnapshotter *maker = walk->maker;
    const CbNode *node =
        cb_group_node(maker->profile, maker->store, maker->thread_node, row->group, without);
    return maker->has_ompt
               ? team_node(maker, node, place->team ? team_at(walk->teams, place->team) : NULL,
                           row->origin != NULL, sync_kind(row))
               : node;
}

/* Of a begin or an end of the context's region. */
static const CbNode *event_node(const CbSnapshotter *maker, const CbRegionContext *context,
                                gboolean is_end)
{
    const CbNode *path = is_end ? context->node : context->parent->node;
    if (!maker->has_event_info)
        return path;
    const CbAttribute *of = context->node->attribute;
    g_autofree char *name = g_strconcat(is_end ? "event.end#" : "event.begin#", of->name, NULL);
    const CbEntry marker = {cb_store_attribute(maker->store,
                                               is_end ? "cali.event.end" : "cali.event.begin",
                                               CB_TYPE_UINT, CB_PROPERTIES_HIDDEN, NULL),
                            {.u = of->node->index}};
    const CbAttribute *attribute = cb_store_attribute(
        maker->store, name, of->type,
        (of->properties & ~(uint32_t)CB_PROPERTY_NESTED) | CB_PROPERTY_SKIP_EVENTS, &marker);
    return cb_store_node(maker->store, path, attribute, context->node->value);
}

static void add_ends(CbSum *sum, uint64_t count)
{
    sum->count += count;
    cb_sum_add(sum, &(CbQuantity){"region.count", CB_TYPE_UINT, count, count, 1, 1},
               CB_PARTS_OF_ALL);
}

static void add_visits(const Walk *walk, const CbRow *row, const CbRowPlace *place)
{
    const CbSnapshotter *maker = walk->maker;
    const CbMetrics *metrics = &row->metrics;
    CbRegionContext *context = place->context;
    const CbNode *others = others_of(walk, row, place, NULL);
    if (metrics->count > 0 || metrics->open > 0) {
        const CbNode *begin = event_node(maker, context, FALSE);
        cb_sums_at(maker->sums, begin, others, context->opened)->count +=
            metrics->count + metrics->open;
        if (!context->parent->timed)
            context->parent->timed = begin;
    }
    if (metrics->count > 0) {
        context->timed = event_node(maker, context, TRUE);
        add_ends(cb_sums_at(maker->sums, context->timed, others, context->closed), metrics->count);
    }
}

static gboolean has_iteration_events(const Walk *walk, const CbRow *row, const CbRowPlace *place)
{
    return row->path && row->metrics.iterations.count > 0 &&
           cb_region_contexts_iterations_trigger(walk->contexts, place->context, row->path);
}

static void add_iterations(const Walk *walk, const CbRow *row, const CbRowPlace *place)
{
    CbSums *sums = walk->maker->sums;
    CbRegionContext *context = place->context;
    const uint64_t count = row->metrics.iterations.count;
    g_autofree char *own = g_strconcat("iteration#", row->path->name, NULL);
    cb_sums_at(sums, context->node, others_of(walk, row, place, own), context->opened + 1)->count +=
        count;
    add_ends(
        cb_sums_at(sums, context->node, others_of(walk, row, place, NULL), context->opened + 1),
        count);
    context->has_own_snapshots = TRUE;
}

static void add_events(const Walk *walk, const CbRow *row)
{
    const CbRowPlace *place = cb_region_contexts_place(walk->contexts, row->origin, row->path);
    CbRegionContext *context = place->context;
    context->repeats |=
        (place->is_region && row->metrics.count > 1) || row->metrics.iterations.count > 1;
    if (place->is_region && context->triggers)
        add_visits(walk, row, place);
    if (has_iteration_events(walk, row, place))
        add_iterations(walk, row, place);
    context->has_own_snapshots |=
        cb_figures_add_events(walk->maker, row, context, others_of(walk, row, place, NULL)) ||
        place->team == context;
    if (place->team)
        add_last_barrier(walk->maker, place->team, team_at(walk->teams, place->team));
}

/* Then each visit is the time between two snapshots. */
static gboolean is_leaf(const CbMetrics *metrics)
{
    return metrics->count > 0 && metrics->visits.count == metrics->count && !metrics->open &&
           !metrics->iterations.count && metrics->visits.sum_ns == metrics->self_ns;
}

/* With groups, a path has a row without values only for its series or its open visits. */
static gboolean has_figures(const CbMetrics *metrics)
{
    return metrics->self_ns || metrics->count || metrics->iterations.count ||
           metrics->n_quantities || metrics->counters.n;
}

/* Caliper has no time from before the program's first call of it, or after its last snapshot, so
 * that must not go to a region. To a query of one attribute's events, such as mpi-report's, it is
 * simply more time outside them. */
static gboolean keeps_time_outside(const CbSnapshotter *maker)
{
    return maker->is_whole_program && !cb_spec_text(maker->spec, "CALI_EVENT_TRIGGER", NULL);
}

static void add_times(const Walk *walk, const CbRow *row)
{
    const CbSnapshotter *maker = walk->maker;
    const CbMetrics *metrics = &row->metrics;
    const CbRowPlace *place = cb_region_contexts_place(walk->contexts, row->origin, row->path);
    const CbRegionContext *context = place->context, *heir = context->heir;
    if (!heir && !row->path && metrics->n_quantities > 0)
        heir = context;
    if (!heir || (cb_row_is_only_for_nesting(row) && !maker->has_ompt) ||
        (row->path && !has_figures(metrics)) ||
        (!row->path && !row->origin && heir != context && keeps_time_outside(maker)))
        return;
    const CbNode *others = others_of(walk, row, place, NULL);
    const gboolean has_ends = place->is_region && context->triggers && metrics->count > 0;
    CbSum *sum =
        cb_sums_at(maker->sums, heir->timed ? heir->timed : heir->node, others, heir->closed);
    const uint64_t elsewhere_ns = cb_figures_time_of_events(maker, metrics);
    if (maker->has_timer && has_ends && is_leaf(metrics) && !elsewhere_ns)
        cb_sum_add_durations(sum, TIME, &metrics->visits);
    else if (maker->has_timer && cb_metrics_has(metrics, CB_METRIC_SELF_NS))
        cb_sum_add_number(sum, TIME, metrics->self_ns - elsewhere_ns,
                          CB_PART_OF_SUM | CB_PART_OF_AVG);
    if (maker->has_inclusive_times && has_ends)
        cb_sum_add_durations(sum, "time.inclusive.duration.ns", &metrics->visits);
    if (maker->has_inclusive_times && has_iteration_events(walk, row, place))
        cb_sum_add_durations(cb_sums_at(maker->sums, context->node, others, NO_ORDER),
                             "time.inclusive.duration.ns", &metrics->iterations);
    cb_figures_add_readings(maker, row, sum);
}

static gboolean is_main(const CbThread *thread)
{
    return thread->tid == thread->process->pid;
}

/* Most recordings have no row for it. But the main thread of their only process lasted throughout.
 */
static void add_time_outside(const Walk *walk, const Thread *thread)
{
    const CbProfile *profile = walk->maker->profile;
    uint64_t inside_ns = 0;
    for (guint i = 0; i < thread->rows->len; i++) {
        const CbRow *row = thread->rows->pdata[i];
        if (!row->path || !cb_metrics_has(&row->metrics, CB_METRIC_SELF_NS))
            return;
        inside_ns += row->metrics.self_ns + row->metrics.overhead_ns;
    }
    const uint64_t all_ns = cb_profile_number(profile, "duration_ns");
    if (all_ns && is_main(thread->thread) && cb_profile_contents(profile)->processes->len == 1)
        add_times(walk, &(CbRow){.metrics.self_ns = all_ns - MIN(inside_ns, all_ns)});
}

/* Caliper starts at the program's first call of it, and so has no row for an MPI_Init outside all
 * regions. In a short run, that row would take most of the time. */
static gboolean precedes_caliper(const CbSnapshotter *maker, const CbRow *row)
{
    return cb_path_is_mpi(row->path) && !row->path->parent &&
           (g_str_equal(row->path->name, "MPI_Init") ||
            g_str_equal(row->path->name, "MPI_Init_thread")) &&
           maker->is_whole_program;
}

/* Caliper's branches are the process's, so one takes in the threads that work for it. */
static gboolean works_for_branch(const CbSnapshotter *maker, const CbRow *row)
{
    if (!cb_region_filter_has_branches(maker->filter) || (maker->has_ompt && row->origin))
        return FALSE;
    for (const CbPath *at = row->origin ? row->origin : row->thread->origin; at; at = at->parent)
        if (cb_region_filter_opens_branch(maker->filter, at->name) &&
            cb_region_passes(maker->profile, maker->filter, at))
            return TRUE;
    return FALSE;
}

static void add_rows(const CbSnapshotter *maker, const Thread *thread, GHashTable *teams,
                     gboolean in_branch)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (guint i = 0; i < thread->rows->len; i++) {
        CbRow *row = thread->rows->pdata[i];
        if (!precedes_caliper(maker, row) && works_for_branch(maker, row) == in_branch)
            g_ptr_array_add(rows, row);
    }
    g_autoptr(CbRegionContexts) contexts = cb_region_contexts_new(
        maker->profile, rows, maker->filter, maker->has_ompt, in_branch, maker->store);
    const Walk walk = {maker, contexts, teams};
    for (guint i = 0; i < rows->len; i++)
        add_events(&walk, rows->pdata[i]);
    cb_region_contexts_pass_on_times(contexts);
    for (guint i = 0; i < rows->len; i++)
        add_times(&walk, rows->pdata[i]);
    if (!in_branch)
        add_time_outside(&walk, thread);
}

static void flush_events(const CbSnapshotter *maker, const Thread *thread, GHashTable *teams)
{
    add_rows(maker, thread, teams, FALSE);
    if (cb_region_filter_has_branches(maker->filter))
        add_rows(maker, thread, teams, TRUE);
    cb_sums_flush(maker->sums, maker->rank, maker->take, maker->data);
}

/* ---- Processes ---- */

static const CbNode *thread_node(const CbSnapshotter *maker, const CbThread *thread)
{
    if (!cb_spec_has_service(maker->spec, "pthread"))
        return NULL;
    const CbNode *node = cb_service_node(maker, NULL, "pthread.is_master", CB_TYPE_BOOL,
                                         (CbValue){.u = is_main(thread)});
    return cb_service_node(maker, node, "pthread.id", CB_TYPE_UINT, (CbValue){.i = thread->tid});
}

static gboolean wants_rank(const CbChannelSpec *spec)
{
    g_auto(GStrv) key = cb_spec_list(spec, "CALI_AGGREGATE_KEY");
    return g_strv_contains((const char *const *)key, "mpi.rank") ||
           cb_spec_has_service(spec, "mpi") || cb_spec_has_service(spec, "mpireport") ||
           cb_spec_has_service(spec, "recipe_report");
}

/* Caliper flushes the newest thread first. */
static void flush_process(CbSnapshotter *maker, const GPtrArray *threads)
{
    const CbProcess *process = ((const Thread *)threads->pdata[0])->thread->process;
    const CbEntry rank = {cb_store_attribute(maker->store, "mpi.rank", CB_TYPE_INT,
                                             CB_PROPERTY_PROCESS_SCOPE | CB_PROPERTY_SKIP_EVENTS |
                                                 CB_PROPERTY_AS_VALUE,
                                             NULL),
                          {.i = process->rank}};
    maker->rank = process->has_rank && wants_rank(maker->spec) ? &rank : NULL;
    const gboolean has_sampler = cb_spec_has_service(maker->spec, "sampler");
    g_autoptr(GHashTable) teams = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; maker->has_ompt && i < threads->len; i++)
        note_teams(maker, threads->pdata[i], teams);
    for (guint i = threads->len; i-- > 0;) {
        const Thread *thread = threads->pdata[i];
        maker->thread_node = thread_node(maker, thread->thread);
        if (!has_sampler || cb_spec_has_service(maker->spec, "event"))
            flush_events(maker, thread, teams);
        if (has_sampler)
            cb_samples_flush(maker, thread->rows, thread->samples);
    }
    maker->rank = NULL;
}

static void free_thread(gpointer data)
{
    Thread *thread = data;
    g_ptr_array_unref(thread->rows);
    g_ptr_array_unref(thread->samples);
    g_free(thread);
}

/* From each process that is wanted to its Threads, the main one first. */
static GHashTable *list_threads(const CbContents *contents, const CbProcess *only)
{
    GHashTable *lists = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->threads->len; i++) {
        const CbThread *known = contents->threads->pdata[i];
        if (only && known->process != only)
            continue;
        GPtrArray *list = g_hash_table_lookup(lists, known->process);
        if (!list)
            g_hash_table_insert(lists, (gpointer)known->process,
                                list = g_ptr_array_new_with_free_func(free_thread));
        Thread *thread = g_new(Thread, 1);
        *thread = (Thread){known, g_ptr_array_new(), g_ptr_array_new()};
        g_ptr_array_insert(list, is_main(known) ? 0 : -1, thread);
        g_hash_table_insert(threads, (gpointer)known, thread);
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        CbRow *row = contents->rows->pdata[i];
        const Thread *thread = g_hash_table_lookup(threads, row->thread);
        if (thread)
            g_ptr_array_add(thread->rows, row);
    }
    for (guint i = 0; i < contents->samples->len; i++) {
        CbSample *sample = contents->samples->pdata[i];
        const Thread *thread = g_hash_table_lookup(threads, sample->thread);
        if (thread)
            g_ptr_array_add(thread->samples, sample);
    }
    return lists;
}

/* As CALI_CONFIG and `run` do, where a ConfigManager has only a part. */
static gboolean records_whole_program(const CbProfile *profile, const CbChannelSpec *spec)
{
    const char *mode = cb_profile_text(profile, "mode");
    return cb_spec_flag(spec, CB_STARTS_ITSELF, FALSE) || (mode && !g_str_equal(mode, "self"));
}

gboolean cb_spec_has_trigger(const CbChannelSpec *spec)
{
    static const char *const services[] = {"event",          "sampler",     "loop_monitor",
                                           "region_monitor", "async_event", "alloc"};
    for (size_t i = 0; i < G_N_ELEMENTS(services); i++)
        if (cb_spec_has_service(spec, services[i]))
            return TRUE;
    return FALSE;
}

void cb_snapshots_aggregate(const CbProfile *profile, const CbProcess *process,
                            const CbChannelSpec *spec, CbStore *store, CbRecordFunc *take,
                            void *data)
{
    g_autoptr(CbRegionFilter) filter = cb_region_filter_new(spec, NULL);
    g_return_if_fail(filter);
    g_autoptr(CbSums) sums = cb_sums_new(store);
    g_autoptr(GPtrArray) counters = cb_counter_names(spec);
    CbSnapshotter maker = {
        profile,
        spec,
        store,
        take,
        data,
        filter,
        sums,
        counters,
        .has_timer = cb_spec_has_service(spec, "timer") || cb_spec_has_service(spec, "timestamp"),
        .has_event_info = cb_spec_flag(spec, "CALI_EVENT_ENABLE_SNAPSHOT_INFO", TRUE),
        .has_async_events = cb_spec_has_service(spec, "async_event"),
        .has_loop_statistics = cb_spec_has_service(spec, "loop_statistics"),
        .has_ompt = cb_spec_has_service(spec, "ompt"),
        .has_io = cb_spec_has_service(spec, "io"),
        .has_memstat = cb_spec_has_service(spec, "memstat"),
        .has_cpu_times = cb_spec_has_service(spec, "cpu_times"),
        .has_only_pushes = cb_spec_has_service(spec, "aggregate") && !cb_spec_has_trigger(spec),
        .is_whole_program = records_whole_program(profile, spec),
    };
    if (maker.has_only_pushes)
        cb_region_filter_refuse_all(filter);
    maker.has_inclusive_times = maker.has_timer && maker.has_event_info &&
                                cb_spec_flag(spec, "CALI_TIMER_INCLUSIVE_DURATION", FALSE);
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GHashTable) lists = list_threads(contents, process);
    for (guint i = 0; i < contents->processes->len; i++) {
        const GPtrArray *threads = g_hash_table_lookup(lists, contents->processes->pdata[i]);
        if (threads)
            flush_process(&maker, threads);
    }
}
