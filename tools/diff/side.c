#include "tools/diff/side.h"

#include "loader/base/error.h"
#include "loader/model/benchmark.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/teams.h"
#include "tools/analysis/tree.h"
#include "tools/cali/foreign.h"

#include <inttypes.h>
#include <string.h>

#define SYSCALL_PREFIX "syscall."
/* Caliper's files have no date and may have coarse times, so fewer rows can agree by chance. */
#define LEAST_ROWS_OF_A_COPY 3

typedef struct {
    const char *name; /* interned */
    uint64_t n_rows;  /* those with time that had it */
    guint n_values;
    double *values;
} RunValues;

struct CbMeasured {
    uint64_t n_rows; /* those with time */
    guint n_series;
    RunValues *series;
    gboolean time_unknown, self_unknown, count_unknown;
    gboolean time_in_parent, is_timeless;
    gboolean is_mpi_setup; /* and neither in a region nor around one */
};

gboolean cb_measure_is_time(const char *measure)
{
    const CbMetric *metric = cb_metric_find(measure);
    return metric ? metric->unit == CB_UNIT_NS : g_str_has_suffix(measure, "_ns");
}

static void free_measured(gpointer data)
{
    CbMeasured *measured = data;
    for (guint i = 0; measured && i < measured->n_series; i++)
        g_free(measured->series[i].values);
    if (measured)
        g_free(measured->series);
    g_free(measured);
}

static GHashTable *new_text_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

CbSide *cb_side_new(void)
{
    CbSide *side = g_new(CbSide, 1);
    *side = (CbSide){
        .files = g_ptr_array_new_with_free_func(g_free),
        .from_bench = TRUE,
        .summary = cb_profile_new(),
        .meta = new_text_table((GDestroyNotify)g_ptr_array_unref),
        .globals = new_text_table((GDestroyNotify)g_ptr_array_unref),
    };
    side->regions = g_ptr_array_new_with_free_func(free_measured);
    side->command = g_new0(CbMeasured, 1);
    side->jobs = cb_jobs_new();
    side->first_runs = g_array_new(FALSE, FALSE, sizeof(guint));
    side->n_ranks = g_array_new(FALSE, TRUE, sizeof(double));
    side->runs_by_rank = new_text_table(NULL);
    side->fingerprints = new_text_table(NULL);
    side->runs_with_syscalls = g_hash_table_new(NULL, NULL);
    return side;
}

void cb_side_free(CbSide *side)
{
    if (!side)
        return;
    g_ptr_array_unref(side->files);
    cb_profile_free(side->summary);
    g_hash_table_unref(side->meta);
    g_hash_table_unref(side->globals);
    g_ptr_array_unref(side->regions);
    free_measured(side->total);
    free_measured(side->command);
    cb_jobs_free(side->jobs);
    g_array_unref(side->first_runs);
    g_array_unref(side->n_ranks);
    g_hash_table_unref(side->runs_by_rank);
    g_hash_table_unref(side->fingerprints);
    g_hash_table_unref(side->runs_with_syscalls);
    g_free(side->zeros);
    g_free(side);
}

/* ---- Values ---- */

static RunValues *find_series(const CbMeasured *measured, const char *name)
{
    for (guint i = 0; i < measured->n_series; i++)
        if (*measured->series[i].name == *name && strcmp(measured->series[i].name, name) == 0)
            return &measured->series[i];
    return NULL;
}

/* With room for every run so far. */
static RunValues *make_series(const CbSide *side, CbMeasured *measured, const char *name)
{
    RunValues *series = find_series(measured, name);
    if (!series) {
        measured->series = g_renew(RunValues, measured->series, measured->n_series + 1);
        series = &measured->series[measured->n_series++];
        *series = (RunValues){.name = g_intern_string(name)};
    }
    const guint n_runs = side->n_runs;
    if (!series->values || series->n_values < n_runs) {
        series->values = g_renew(double, series->values, n_runs);
        memset(series->values + series->n_values, 0, (n_runs - series->n_values) * sizeof(double));
        series->n_values = n_runs;
    }
    return series;
}

static void add_value(const CbSide *side, CbMeasured *measured, const char *name, guint run,
                      uint64_t value, CbMerge merge, gboolean has_time)
{
    RunValues *series = make_series(side, measured, name);
    double *known = &series->values[run];
    *known = merge == CB_MERGE_MAX ? MAX(*known, (double)value) : *known + (double)value;
    series->n_rows += has_time;
}

static CbMeasured *make_region(CbSide *side, const CbPath *path)
{
    if (path->index >= side->regions->len)
        g_ptr_array_set_size(side->regions, (gint)path->index + 1);
    if (!side->regions->pdata[path->index])
        side->regions->pdata[path->index] = g_new0(CbMeasured, 1);
    return side->regions->pdata[path->index];
}

/* A row of Caliper's for a time series or a GPU's kernel. It is no part of any time. */
static gboolean is_timeless(const CbMetrics *metrics)
{
    return metrics->unknown & CB_UNKNOWN_COUNT && metrics->unknown & CB_UNKNOWN_INCLUSIVE;
}

static void add_region_row(CbSide *side, CbMeasured *region, guint run, const CbMetrics *metrics)
{
    const gboolean has_time = metrics->self_ns > 0;
    region->n_rows += has_time;
    region->is_timeless |= is_timeless(metrics);
    region->time_unknown |= (metrics->unknown & (CB_UNKNOWN_TIME | CB_UNKNOWN_INCLUSIVE)) != 0;
    region->self_unknown |= (metrics->unknown & CB_UNKNOWN_TIME) != 0;
    region->time_in_parent |= cb_metrics_time_is_in_parent(metrics);
    region->count_unknown |= (metrics->unknown & CB_UNKNOWN_COUNT) != 0;
    add_value(side, region, CB_MEASURE_SELF, run, metrics->self_ns, CB_MERGE_SUM, has_time);
    add_value(side, region, CB_MEASURE_COUNT, run, metrics->count, CB_MERGE_SUM, has_time);
    for (CbMetricId id = CB_FIRST_OS_METRIC; id < CB_N_FIXED_METRICS; id++)
        if (cb_metric_table[id].column && cb_metrics_has(metrics, id))
            add_value(side, region, cb_metric_table[id].column, run, metrics->fixed[id],
                      CB_MERGE_SUM, has_time);
    for (uint32_t i = 0; i < metrics->counters.n; i++) {
        const CbCounter *counter = &metrics->counters.items[i];
        if (g_str_has_prefix(counter->name, SYSCALL_PREFIX))
            g_hash_table_add(side->runs_with_syscalls, GUINT_TO_POINTER(run));
        if (counter->metric->detail != CB_DETAIL_ESTIMATES)
            add_value(side, region, counter->name, run, counter->value, counter->metric->merge,
                      has_time);
    }
}

/* A job takes as long as its slowest rank. */
static void add_command_row(CbSide *side, guint run, const CbCounters *counters)
{
    for (const CbCounter *item = counters->items; item < counters->items + counters->n; item++) {
        if (!g_str_has_prefix(item->name, CB_ATTRIBUTE(BENCH)))
            continue;
        const char *name = item->name + strlen(CB_ATTRIBUTE(BENCH));
        const CbMetric *metric = cb_metric_find(name);
        const CbMerge merge = metric                                  ? metric->merge
                              : g_str_equal(name, CB_MEASURE_ELAPSED) ? CB_MERGE_MAX
                                                                      : CB_MERGE_SUM;
        add_value(side, side->command, name, run, item->value, merge, FALSE);
    }
}

static void add_rows(CbSide *side, const CbProfile *profile, guint first_run, const GPtrArray *runs)
{
    const CbContents *from = cb_profile_contents(profile);
    CbProfile *summary = side->summary;
    g_autofree const CbPath **paths = g_new(const CbPath *, from->paths->len);
    for (guint i = 0; i < from->paths->len; i++) {
        const CbPath *path = from->paths->pdata[i];
        paths[i] = cb_profile_path(summary, path->parent ? paths[path->parent->index] : NULL,
                                   CB_KIND_REGION, path->name);
    }
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        const uint64_t number = row->thread->process->run;
        if (number > runs->len) /* the file was cut short in this run */
            break;
        const guint run = first_run + (number > 0 ? (guint)number - 1 : 0);
        const CbCounters *counters = &row->metrics.counters;
        if (is_timeless(&row->metrics) && counters->n == 0)
            continue;
        if (number > 0 && counters == runs->pdata[number - 1]) {
            add_command_row(side, run, counters);
        } else if ((row->path || row->metrics.measured || counters->n > 0) &&
                   !cb_row_is_only_for_nesting(row)) {
            const CbPath *path =
                row->path ? paths[row->path->index]
                          : cb_profile_path(summary, NULL, CB_KIND_OVERFLOW, CB_OUTSIDE_LABEL);
            CbMeasured *region = make_region(side, path);
            region->is_mpi_setup = row->path && !path->parent && cb_path_is_mpi_setup(row->path);
            add_region_row(side, region, run, &row->metrics);
        }
    }
}

/* ---- Files ---- */

/* "" if there is none. */
static char *meta_text(const CbProfile *profile, const char *key)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    return !meta        ? g_strdup("")
           : meta->text ? g_strdup(meta->text)
                        : g_strdup_printf("%" PRIu64, meta->number);
}

static void add_distinct(GHashTable *table, const char *key, char *text)
{
    GPtrArray *texts = g_hash_table_lookup(table, key);
    if (!texts)
        g_hash_table_insert(table, g_strdup(key), texts = g_ptr_array_new_with_free_func(g_free));
    if (texts->len > CB_MAX_DISTINCT ||
        g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(texts, text);
}

static void add_run_metadata(CbSide *side, const CbProfile *profile)
{
    const CbContents *from = cb_profile_contents(profile);
    for (guint i = 0; i < from->meta->len; i++) {
        const char *key = ((const CbMeta *)from->meta->pdata[i])->key;
        add_distinct(side->meta, key, meta_text(profile, key));
    }
    for (guint i = 0; i < from->globals->len; i++) {
        const CbGlobal *global = from->globals->pdata[i];
        if (!from->health.uncounted || !cb_profile_meta(profile, global->attribute))
            add_distinct(side->globals, global->attribute,
                         cb_value_to_text(global->type, global->value));
    }
    cb_profile_append_summary(side->summary, profile);
    for (guint i = 0; i < from->samples->len; i++)
        side->n_samples += ((const CbSample *)from->samples->pdata[i])->count;
}

/* "" if there is none. */
static char *rank_text(const CbProfile *profile)
{
    int64_t rank = 0;
    return cb_profile_rank(profile, &rank) ? g_strdup_printf("%" PRId64, rank) : g_strdup("");
}

/* A copy would count as a run that agrees perfectly, and make noise look like change. */
static gboolean check_is_new(CbSide *side, const CbProfile *profile, char *file, GError **error)
{
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    g_autoptr(GChecksum) times = g_checksum_new(G_CHECKSUM_SHA256);
    guint n_timed = 0;
    for (guint i = 0; i < rows->len; i++) {
        const CbMetrics *metrics = &((const CbRow *)rows->pdata[i])->metrics;
        uint64_t elapsed_ns = 0;
        cb_counters_get(&metrics->counters, CB_RUN_ELAPSED, &elapsed_ns);
        const uint64_t ns = metrics->self_ns + elapsed_ns;
        g_checksum_update(times, (const guchar *)&ns, sizeof ns);
        n_timed += ns > 0;
    }
    g_autofree char *start = meta_text(profile, "start");
    g_autofree char *pid = meta_text(profile, "pid");
    g_autofree char *rank = rank_text(profile);
    g_autofree char *key = g_strjoin(" ", start, pid, rank, g_checksum_get_string(times), NULL);
    const char *twin = g_hash_table_lookup(side->fingerprints, key);
    if (twin && (*start || n_timed >= LEAST_ROWS_OF_A_COPY))
        return cb_fail(error, "%s and %s are the same recording; remove one", twin, file);
    g_hash_table_insert(side->fingerprints, g_steal_pointer(&key), file);
    return TRUE;
}

static void count_ranks(CbSide *side, const CbProfile *profile, guint first_run, guint n_runs)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    g_autoptr(GHashTable) ranks = g_hash_table_new(g_int64_hash, g_int64_equal);
    double n_ranks = 0;
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        n_ranks += (double)process->n_ranks;
        n_ranks += process->has_rank && g_hash_table_add(ranks, &process->rank);
        side->is_reduced |= process->n_ranks && process->merged == 0;
    }
    side->is_reduced |= cb_profile_meta(profile, CB_SPOT_VERSION) != NULL;
    g_array_set_size(side->n_ranks, side->n_runs);
    for (guint run = first_run; run < first_run + n_runs; run++)
        g_array_index(side->n_ranks, double, run) += n_ranks;
}

gboolean cb_side_add(CbSide *side, const CbProfile *profile, const char *file, GError **error)
{
    char *name = g_strdup(file);
    g_ptr_array_add(side->files, name);
    g_autoptr(GPtrArray) runs = cb_runs_list(profile, file, error);
    if (!runs || !check_is_new(side, profile, name, error))
        return FALSE;

    /* What is one run of a job is several here, if it is a benchmark. */
    const guint n_runs = MAX(runs->len, 1);
    const guint job_run = cb_jobs_add(side->jobs, profile, file, NULL);
    if (job_run == side->first_runs->len)
        g_array_append_val(side->first_runs, side->n_runs);
    const guint first_run = g_array_index(side->first_runs, guint, job_run);
    side->n_runs = MAX(side->n_runs, first_run + n_runs);
    char *rank = rank_text(profile);
    const guint so_far = GPOINTER_TO_UINT(g_hash_table_lookup(side->runs_by_rank, rank));
    g_hash_table_insert(side->runs_by_rank, rank, GUINT_TO_POINTER(so_far + n_runs));
    side->from_bench &= runs->len > 0;
    count_ranks(side, profile, first_run, n_runs);
    add_run_metadata(side, profile);
    add_rows(side, profile, first_run, runs);
    return TRUE;
}

static gboolean check_ranks(const CbSide *side, GError **error)
{
    const char *first = side->files->pdata[0];
    if (g_hash_table_size(side->runs_by_rank) > 1 && g_hash_table_contains(side->runs_by_rank, ""))
        return cb_fail(error,
                       "some of the recordings beside %s are of one rank and some of a whole run; "
                       "keep one kind in a directory",
                       first);
    GHashTableIter iterator;
    gpointer rank, n_runs;
    g_hash_table_iter_init(&iterator, side->runs_by_rank);
    while (g_hash_table_iter_next(&iterator, &rank, &n_runs))
        if (GPOINTER_TO_UINT(n_runs) != side->n_runs)
            return cb_fail(error,
                           "the recordings beside %s have rank %s in only %u of %u runs; add the "
                           "missing ones, or remove those runs",
                           first, (const char *)rank, GPOINTER_TO_UINT(n_runs), side->n_runs);
    return TRUE;
}

/* Gives a tree with the inclusive time of each run, and the node of all regions together. What
 * happened outside them is beside that node. */
static CbTree *sum_times(const CbSide *side, CbTreeNode **total)
{
    const GPtrArray *paths = cb_profile_contents(side->summary)->paths;
    CbTree *tree = cb_tree_new(side->n_runs, FALSE);
    *total = cb_tree_child(tree, tree->root, CB_LEVEL_SECTION, NULL);
    for (guint i = 0; i < side->regions->len; i++) {
        const CbPath *path = paths->pdata[i];
        if (!side->regions->pdata[i])
            continue;
        CbTreeNode *node =
            cb_tree_region(tree, path->kind == CB_KIND_REGION ? *total : tree->root, path);
        const double *self_ns = make_series(side, side->regions->pdata[i], CB_MEASURE_SELF)->values;
        for (guint run = 0; run < tree->n_costs; run++)
            node->costs[run].self = cb_number_value(CB_TYPE_UINT, self_ns[run]).u;
    }
    cb_tree_sum(tree);
    return tree;
}

/* Gives every series a value for each run. With a node, also sets the inclusive time. */
static void complete(const CbSide *side, CbMeasured *measured, const CbTreeNode *node)
{
    double *inclusive_ns = node ? make_series(side, measured, CB_MEASURE_INCLUSIVE)->values : NULL;
    for (guint run = 0; node && run < side->n_runs; run++)
        inclusive_ns[run] = (double)node->costs[run].inclusive;
    for (guint s = 0; s < measured->n_series; s++)
        make_series(side, measured, measured->series[s].name);
}

gboolean cb_side_finish(CbSide *side, GError **error)
{
    if (!check_ranks(side, error))
        return FALSE;
    side->zeros = g_new0(double, side->n_runs);
    CbTreeNode *total = NULL;
    g_autoptr(CbTree) tree = sum_times(side, &total);
    if (total->first_child)
        complete(side, side->total = g_new0(CbMeasured, 1), total);
    for (guint i = total->index + 1; i < tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(tree, i);
        CbMeasured *region = make_region(side, node->path);
        make_series(side, region, CB_MEASURE_SELF);
        complete(side, region, node);
        region->count_unknown |= node->top != total;
        region->is_mpi_setup &= !node->first_child;
        if (node->parent == total)
            side->total->time_unknown |= region->time_unknown && !region->is_timeless;
        else if (node->path->parent)
            make_region(side, node->path->parent)->self_unknown |= region->time_in_parent;
    }
    complete(side, side->command, NULL);
    return TRUE;
}

static void divide_by_ranks(gpointer data, gpointer state)
{
    const CbMeasured *measured = data;
    CbSide *side = state;
    for (guint s = 0; measured && s < measured->n_series; s++) {
        const RunValues *series = &measured->series[s];
        const CbMetric *metric = cb_metric_find(series->name);
        for (guint run = 0; run < series->n_values && !(metric && metric->is_gauge); run++)
            series->values[run] /= MAX(g_array_index(side->n_ranks, double, run), 1);
    }
}

/* Caliper's files lack the time of MPI_Init and MPI_Finalize, which is most of a short run. */
static void leave_out_mpi_setup(CbSide *side)
{
    for (guint i = 0; i < side->regions->len; i++) {
        const CbMeasured *region = side->regions->pdata[i];
        if (!region || !region->is_mpi_setup)
            continue;
        const double *self_ns = find_series(region, CB_MEASURE_SELF)->values;
        double *total_ns = find_series(side->total, CB_MEASURE_INCLUSIVE)->values;
        for (guint run = 0; run < side->n_runs; run++)
            total_ns[run] -= self_ns[run];
        g_clear_pointer(&side->regions->pdata[i], free_measured);
    }
}

void cb_sides_align(CbSide *old_side, CbSide *new_side)
{
    CbSide *const sides[] = {old_side, new_side};
    for (size_t i = 0; i < G_N_ELEMENTS(sides) && (old_side->is_reduced || new_side->is_reduced);
         i++) {
        leave_out_mpi_setup(sides[i]);
        g_ptr_array_foreach(sides[i]->regions, divide_by_ranks, sides[i]);
        divide_by_ranks(sides[i]->total, sides[i]);
        sides[i]->per_rank = TRUE;
    }
}

/* ---- Reading ---- */

const CbMeasured *cb_side_region(const CbSide *side, const CbPath *path)
{
    if (!path)
        return side->total;
    return path->index < side->regions->len ? side->regions->pdata[path->index] : NULL;
}

const CbMeasured *cb_side_command(const CbSide *side)
{
    return side->from_bench ? side->command : NULL;
}

void cb_measured_list(const CbMeasured *measured, GPtrArray *names)
{
    for (guint i = 0; i < measured->n_series; i++)
        if (!g_ptr_array_find(names, measured->series[i].name, NULL))
            g_ptr_array_add(names, (gpointer)measured->series[i].name);
}

const double *cb_side_values(const CbSide *side, const CbMeasured *measured, const char *measure)
{
    const RunValues *series = find_series(measured, measure);
    if (g_str_has_prefix(measure, SYSCALL_PREFIX)) { /* a call that was not made has no counter */
        if (g_hash_table_size(side->runs_with_syscalls) < side->n_runs)
            return NULL;
        return series ? series->values : side->zeros;
    }
    gboolean known = series && series->n_rows == measured->n_rows;
    if (strcmp(measure, CB_MEASURE_INCLUSIVE) == 0)
        known = series && !measured->time_unknown;
    else if (strcmp(measure, CB_MEASURE_SELF) == 0)
        known = known && !measured->self_unknown;
    else if (strcmp(measure, CB_MEASURE_COUNT) == 0)
        known = known && !measured->count_unknown;
    return known ? series->values : NULL;
}
