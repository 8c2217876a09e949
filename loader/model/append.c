/* The part of profile.h that copies from one profile into another. */
#include "loader/model/monitor.h"

const CbPath **cb_profile_copy_paths(CbProfile *into, const CbProfile *from)
{
    const GPtrArray *paths = cb_profile_contents(from)->paths;
    const CbPath **copies = g_new(const CbPath *, paths->len);
    for (guint i = 0; i < paths->len; i++) {
        const CbPath *path = paths->pdata[i];
        copies[i] = cb_profile_path_like(into, cb_path_copy(copies, path->parent), path);
    }
    return copies;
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

void cb_profile_append_data(CbProfile *into, const CbProfile *from, GHashTable *owners)
{
    const CbContents *source = cb_profile_contents(from);
    g_autofree const CbPath **paths = cb_profile_copy_paths(into, from);
    for (guint i = 0; i < source->rows->len; i++) {
        const CbRow *row = source->rows->pdata[i];
        const CbThread *thread = g_hash_table_lookup(owners, row->thread);
        if (!thread)
            continue;
        const CbRow copy = {thread, cb_path_copy(paths, row->path),
                            .group = cb_profile_group_like(into, row->group),
                            .origin = cb_path_copy(paths, row->origin)};
        cb_metrics_merge(cb_profile_row_like(into, &copy), &row->metrics);
    }
    append_samples(into, from, paths, owners);
    append_snapshots(into, from, paths, owners);
    for (guint i = 0; i < source->spreads->len; i++) {
        CbSpread copy = *(const CbSpread *)source->spreads->pdata[i];
        if (!(copy.process = g_hash_table_lookup(owners, copy.process)))
            continue;
        copy.path = cb_path_copy(paths, copy.path);
        copy.group = cb_profile_group_like(into, copy.group);
        cb_profile_add_spread(into, &copy);
    }
}

void cb_profile_append(CbProfile *into, const CbProfile *from)
{
    cb_profile_append_some(into, from, NULL, NULL);
}

void cb_profile_append_some(CbProfile *into, const CbProfile *from,
                            gboolean (*keep)(const CbProcess *process, const void *data),
                            const void *data)
{
    const CbContents *source = cb_profile_contents(from);
    /* From each process and thread that is kept to its copy. */
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);

    cb_profile_append_summary(into, from);
    g_autofree const CbPath **paths = cb_profile_copy_paths(into, from);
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
    cb_profile_append_data(into, from, copies);
}
