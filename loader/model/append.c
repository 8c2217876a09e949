/* The part of profile.h that copies from one profile into another. */
#include "loader/model/append.h"
#include "loader/model/monitor.h"

/* One that is left out has the copy of its parent. */
static const CbPath **copy_paths(CbProfile *into, const CbProfile *from, const gboolean *left_out)
{
    const GPtrArray *paths = cb_profile_contents(from)->paths;
    const CbPath **copies = g_new(const CbPath *, paths->len);
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        const CbPath *parent = cb_path_copy(copies, path->parent);
        copies[i] = left_out && left_out[i] ? parent : cb_profile_path_like(into, parent, path);
    }
    return copies;
}

const CbPath **cb_profile_copy_paths(CbProfile *into, const CbProfile *from)
{
    return copy_paths(into, from, NULL);
}

static gboolean is_left_out(const CbPath **copies, const CbPath *path)
{
    return path && copies[path->index] == cb_path_copy(copies, path->parent);
}

/* All but what is of its visits, or of MPI's calls as such. */
static void merge_left_out(CbMetrics *into, const CbRow *row)
{
    CbMetrics rest = row->metrics;
    rest.count = rest.open = rest.threads = 0;
    rest.visits = rest.iterations = (CbStats){0};
    rest.series = (CbSeries){0};
    rest.counters = (CbCounters){0};
    if (cb_path_is_mpi(row->path))
        rest.mpi = (CbMpiTimes){0};
    cb_metrics_merge(into, &rest);
    for (uint32_t i = 0; i < row->metrics.counters.n; i++)
        if (g_strcmp0(row->metrics.counters.items[i].metric->source, "mpi") != 0)
            cb_counters_put(&into->counters, &row->metrics.counters.items[i]);
}

const CbFrame **cb_profile_copy_frames(CbProfile *into, const CbProfile *from)
{
    const GPtrArray *frames = cb_profile_contents(from)->frames;
    const CbFrame **copies = g_new(const CbFrame *, frames->len);
    for (guint i = 0; i < frames->len; i++) {
        const CbFrame *frame = frames->pdata[i];
        copies[i] =
            cb_profile_frame(into, frame->caller ? copies[frame->caller->index] : NULL, frame);
    }
    return copies;
}

static void append_samples(CbProfile *into, const CbProfile *from, const CbPath **paths,
                           GHashTable *threads)
{
    g_autofree const CbFrame **frames = cb_profile_copy_frames(into, from);
    for (guint i = 0; i < cb_profile_contents(from)->samples->len; i++) {
        CbSample copy = *(const CbSample *)cb_profile_contents(from)->samples->pdata[i];
        copy.thread = g_hash_table_lookup(threads, copy.thread);
        if (!copy.thread)
            continue;
        copy.path = cb_path_copy(paths, copy.path);
        copy.group = cb_profile_group_like(into, copy.group);
        copy.stack = frames[copy.stack->index];
        cb_profile_add_sample(into, &copy);
    }
}

/* A sum of ranks has none: they do not add up, and would grow with the job. */
static void append_snapshots(CbProfile *into, const CbProfile *from, const CbPath **paths,
                             GHashTable *threads)
{
    for (guint i = 0; i < cb_profile_contents(from)->snapshots->len; i++) {
        CbSnapshot copy = *(const CbSnapshot *)cb_profile_contents(from)->snapshots->pdata[i];
        const gboolean has_rank = copy.thread->process->has_rank;
        copy.thread = g_hash_table_lookup(threads, copy.thread);
        if (!copy.thread || (has_rank && !copy.thread->process->has_rank))
            continue;
        copy.path = cb_path_copy(paths, copy.path);
        copy.values = cb_profile_group_like(into, copy.values);
        cb_profile_add_snapshot(into, &copy);
    }
}

static void append_data(CbProfile *into, const CbProfile *from, const CbPath **paths,
                        GHashTable *owners)
{
    const CbContents *source = cb_profile_contents(from);
    for (guint i = 0; i < source->rows->len; i++) {
        const CbRow *row = source->rows->pdata[i];
        const CbThread *thread = g_hash_table_lookup(owners, row->thread);
        if (!thread)
            continue;
        const CbRow copy = {thread, cb_path_copy(paths, row->path),
                            .group = cb_profile_group_like(into, row->group),
                            .origin = cb_path_copy(paths, row->origin)};
        if (is_left_out(paths, row->path))
            merge_left_out(cb_profile_row_like(into, &copy), row);
        else
            cb_metrics_merge(cb_profile_row_like(into, &copy), &row->metrics);
    }
    append_samples(into, from, paths, owners);
    append_snapshots(into, from, paths, owners);
    for (guint i = 0; i < source->spreads->len; i++) {
        CbSpread copy = *(const CbSpread *)source->spreads->pdata[i];
        if (!(copy.process = g_hash_table_lookup(owners, copy.process)) ||
            is_left_out(paths, copy.path))
            continue;
        copy.path = cb_path_copy(paths, copy.path);
        copy.group = cb_profile_group_like(into, copy.group);
        cb_profile_add_spread(into, &copy);
    }
}

void cb_profile_append_data(CbProfile *into, const CbProfile *from, GHashTable *owners)
{
    g_autofree const CbPath **paths = cb_profile_copy_paths(into, from);
    append_data(into, from, paths, owners);
}

void cb_profile_append(CbProfile *into, const CbProfile *from)
{
    cb_profile_append_some(into, from, NULL, NULL);
}

static void append(CbProfile *into, const CbProfile *from,
                   gboolean (*keep)(const CbProcess *process, const void *data), const void *data,
                   const gboolean *left_out)
{
    const CbContents *source = cb_profile_contents(from);
    /* From each process and thread that is kept to its copy. */
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);

    cb_profile_append_summary(into, from);
    g_autofree const CbPath **paths = copy_paths(into, from, left_out);
    for (guint i = 0; i < source->processes->len; i++) {
        CbProcess *process = source->processes->pdata[i];
        if (!keep || keep(process, data))
            g_hash_table_insert(copies, process, cb_profile_add_process(into, process));
    }
    for (guint i = 0; i < source->threads->len; i++) {
        CbThread *thread = source->threads->pdata[i];
        if (!g_hash_table_contains(copies, thread->process))
            continue;
        CbThread *copy = cb_profile_add_thread(into, thread);
        copy->process = g_hash_table_lookup(copies, thread->process);
        copy->origin = cb_path_copy(paths, thread->origin);
        g_hash_table_insert(copies, thread, copy);
    }
    append_data(into, from, paths, copies);
}

void cb_profile_append_some(CbProfile *into, const CbProfile *from,
                            gboolean (*keep)(const CbProcess *process, const void *data),
                            const void *data)
{
    append(into, from, keep, data, NULL);
}

void cb_profile_append_without(CbProfile *into, const CbProfile *from, const gboolean *left_out)
{
    append(into, from, NULL, NULL, left_out);
}
