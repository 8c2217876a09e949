#include "tools/profile/profile.h"

#include <string.h>

#define MAX_MISMATCHES 64

struct CbProfile {
    CbContents contents;
    GStringChunk *strings; /* interned, so that names compare as pointers */
    GHashTable *paths;
    GHashTable *rows;
    GHashTable *notes;
    GHashTable *meta;
    gboolean has_summary;
};

const char *cb_kind_name(CbKind kind)
{
    static const char *const names[] = {
        [CB_KIND_REGION] = "region",           [CB_KIND_PHASE] = "phase",
        [CB_KIND_COMM_REGION] = "comm.region", [CB_KIND_LOOP] = "loop",
        [CB_KIND_OVERFLOW] = "overflow",
    };
    return names[kind];
}

const char *cb_loss_name(CbLoss loss)
{
    static const char *const names[] = {
        [CB_LOSS_BEFORE_ATTACH] = "before_attach",
        [CB_LOSS_RING] = "ring",
        [CB_LOSS_CORRUPT] = "corrupt",
        [CB_LOSS_DEPTH] = "depth",
        [CB_LOSS_NAMES] = "names",
        [CB_LOSS_PATHS] = "paths",
        [CB_LOSS_THREADS] = "threads",
        [CB_LOSS_HISTOGRAM] = "histogram",
        [CB_LOSS_NAME_TEXT] = "name_text",
        [CB_LOSS_KERNEL_EVENTS] = "kernel_events",
        [CB_LOSS_UNSEEN_PROGRAMS] = "unseen_programs",
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == CB_N_LOSSES);
    return names[loss];
}

void cb_metrics_clear(CbMetrics *metrics)
{
    cb_stats_clear(&metrics->visits);
    cb_stats_clear(&metrics->iterations);
    *metrics = (CbMetrics){0};
}

void cb_metrics_merge(CbMetrics *into, const CbMetrics *from)
{
    into->count += from->count;
    into->open += from->open;
    into->threads += from->threads;
    into->self_ns += from->self_ns;
    into->overhead_ns += from->overhead_ns;
    if (from->iterations.count > 0 &&
        (into->iterations.count == 0 || from->iterations.max_ns > into->iterations.max_ns))
        into->slowest_iteration = from->slowest_iteration;
    cb_stats_merge(&into->visits, &from->visits);
    cb_stats_merge(&into->iterations, &from->iterations);
    into->measured |= from->measured;
    into->unknown |= from->unknown;
    for (int c = 0; c < CB_N_COUNTERS; c++)
        into->counters[c] += from->counters[c];
}

gboolean cb_metrics_user_ns(const CbMetrics *metrics, uint64_t *user_ns)
{
    unsigned __int128 user = metrics->counters[CB_COUNTER_USER_TICKS];
    unsigned __int128 ticks = user + metrics->counters[CB_COUNTER_SYSTEM_TICKS];
    if (!(metrics->measured & 1U << CB_COUNTER_CPU_NS) || ticks == 0)
        return FALSE;
    *user_ns = (uint64_t)(metrics->counters[CB_COUNTER_CPU_NS] * user / ticks);
    return TRUE;
}

static guint hash_pair(const void *first, const void *second)
{
    uint64_t mixed = (uintptr_t)first * UINT64_C(0x9e3779b97f4a7c15) + (uintptr_t)second;
    return (guint)(mixed * UINT64_C(0xff51afd7ed558ccd) >> 32);
}

static guint hash_path(gconstpointer key)
{
    const CbPath *path = key;
    return hash_pair(path->parent, path->name);
}

static gboolean equal_paths(gconstpointer left, gconstpointer right)
{
    const CbPath *a = left;
    const CbPath *b = right;
    return a->parent == b->parent && a->kind == b->kind && a->name == b->name;
}

static guint hash_row(gconstpointer key)
{
    const CbRow *row = key;
    return hash_pair(row->thread, row->path);
}

static gboolean equal_rows(gconstpointer left, gconstpointer right)
{
    const CbRow *a = left;
    const CbRow *b = right;
    return a->thread == b->thread && a->path == b->path;
}

static void free_row(gpointer data)
{
    CbRow *row = data;
    cb_metrics_clear(&row->metrics);
    g_free(row);
}

CbProfile *cb_profile_new(void)
{
    CbProfile *profile = g_new0(CbProfile, 1);
    profile->contents = (CbContents){
        .paths = g_ptr_array_new_with_free_func(g_free),
        .processes = g_ptr_array_new_with_free_func(g_free),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .rows = g_ptr_array_new_with_free_func(free_row),
        .mismatches = g_ptr_array_new_with_free_func(g_free),
        .notes = g_ptr_array_new(),
        .meta = g_ptr_array_new_with_free_func(g_free),
    };
    profile->strings = g_string_chunk_new(4096);
    profile->paths = g_hash_table_new(hash_path, equal_paths);
    profile->rows = g_hash_table_new(hash_row, equal_rows);
    profile->notes = g_hash_table_new(NULL, NULL);
    profile->meta = g_hash_table_new(g_str_hash, g_str_equal);
    return profile;
}

void cb_profile_free(CbProfile *profile)
{
    if (!profile)
        return;
    g_hash_table_unref(profile->paths);
    g_hash_table_unref(profile->rows);
    g_hash_table_unref(profile->notes);
    g_hash_table_unref(profile->meta);
    g_ptr_array_unref(profile->contents.paths);
    g_ptr_array_unref(profile->contents.processes);
    g_ptr_array_unref(profile->contents.threads);
    g_ptr_array_unref(profile->contents.rows);
    g_ptr_array_unref(profile->contents.mismatches);
    g_ptr_array_unref(profile->contents.notes);
    g_ptr_array_unref(profile->contents.meta);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

const CbContents *cb_profile_contents(const CbProfile *profile)
{
    return &profile->contents;
}

CbHealth *cb_profile_health(CbProfile *profile)
{
    return &profile->contents.health;
}

static char *intern(CbProfile *profile, const char *text)
{
    return text ? g_string_chunk_insert_const(profile->strings, text) : NULL;
}

static void *append_copy(GPtrArray *array, const void *item, size_t size)
{
    void *copy = g_memdup2(item, size);
    g_ptr_array_add(array, copy);
    return copy;
}

const CbPath *cb_profile_path(CbProfile *profile, const CbPath *parent, CbKind kind,
                              const char *name)
{
    CbPath key = {
        .parent = parent,
        .kind = kind,
        .name = intern(profile, name),
        .index = profile->contents.paths->len,
        .depth = parent ? parent->depth + 1 : 1,
    };
    CbPath *path = g_hash_table_lookup(profile->paths, &key);
    if (!path) {
        path = append_copy(profile->contents.paths, &key, sizeof key);
        g_hash_table_add(profile->paths, path);
    }
    return path;
}

GPtrArray *cb_path_levels(const CbPath *path)
{
    GPtrArray *levels = g_ptr_array_new();
    g_ptr_array_set_size(levels, path ? (gint)path->depth : 0);
    for (; path; path = path->parent)
        levels->pdata[path->depth - 1] = (gpointer)path;
    return levels;
}

const CbPath *cb_profile_graft(CbProfile *profile, const CbPath *parent, const CbPath *path)
{
    g_autoptr(GPtrArray) levels = cb_path_levels(path);
    for (guint i = 0; i < levels->len; i++) {
        const CbPath *level = levels->pdata[i];
        parent = cb_profile_path(profile, parent, level->kind, level->name);
    }
    return parent;
}

CbProcess *cb_profile_add_process(CbProfile *profile, const CbProcess *process)
{
    CbProcess *copy = append_copy(profile->contents.processes, process, sizeof *process);
    copy->program = intern(profile, process->program);
    copy->command = intern(profile, process->command);
    copy->build_id = intern(profile, process->build_id);
    return copy;
}

CbThread *cb_profile_add_thread(CbProfile *profile, const CbThread *thread)
{
    CbThread *copy = append_copy(profile->contents.threads, thread, sizeof *thread);
    copy->name = intern(profile, thread->name);
    return copy;
}

CbMetrics *cb_profile_row(CbProfile *profile, const CbThread *thread, const CbPath *path)
{
    CbRow key = {.thread = thread, .path = path};
    CbRow *row = g_hash_table_lookup(profile->rows, &key);
    if (!row) {
        row = append_copy(profile->contents.rows, &key, sizeof key);
        g_hash_table_add(profile->rows, row);
    }
    return &row->metrics;
}

void cb_profile_add_mismatch(CbProfile *profile, const char *ended, const char *open,
                             uint64_t count)
{
    GPtrArray *mismatches = profile->contents.mismatches;
    profile->contents.health.mismatched_ends += count;
    for (guint i = 0; i < mismatches->len; i++) {
        CbMismatch *known = mismatches->pdata[i];
        if (g_strcmp0(known->ended, ended) == 0 && g_strcmp0(known->open, open) == 0) {
            known->count += count;
            return;
        }
    }
    if (mismatches->len < MAX_MISMATCHES) {
        CbMismatch mismatch = {intern(profile, ended), intern(profile, open), count};
        append_copy(mismatches, &mismatch, sizeof mismatch);
    }
}

void cb_profile_add_note(CbProfile *profile, const char *note)
{
    char *text = intern(profile, note);
    if (g_hash_table_add(profile->notes, text))
        g_ptr_array_add(profile->contents.notes, text);
}

const CbMeta *cb_profile_meta(const CbProfile *profile, const char *key)
{
    return g_hash_table_lookup(profile->meta, key);
}

static void set_meta(CbProfile *profile, const char *key, const char *text, uint64_t number)
{
    char *own_key = intern(profile, key);
    CbMeta value = {own_key, intern(profile, text), number};
    CbMeta *known = g_hash_table_lookup(profile->meta, key);
    if (known)
        *known = value;
    else
        g_hash_table_insert(profile->meta, own_key,
                            append_copy(profile->contents.meta, &value, sizeof value));
}

void cb_profile_set_text(CbProfile *profile, const char *key, const char *value)
{
    if (value)
        set_meta(profile, key, value, 0);
}

void cb_profile_set_number(CbProfile *profile, const char *key, uint64_t value)
{
    set_meta(profile, key, NULL, value);
}

void cb_profile_append_summary(CbProfile *into, const CbProfile *from)
{
    const CbContents *source = &from->contents;
    CbHealth *health = &into->contents.health;

    gboolean first =
        !into->has_summary && into->contents.processes->len == 0 && into->contents.meta->len == 0;
    into->has_summary = TRUE;
    health->complete = (first || health->complete) && source->health.complete;
    health->uncounted = (first || health->uncounted) && source->health.uncounted;
    health->truncated |= source->health.truncated;
    health->marks += source->health.marks;
    health->overhead_ns += source->health.overhead_ns;
    for (int loss = 0; loss < CB_N_LOSSES; loss++)
        health->losses[loss] += source->health.losses[loss];

    /* The total also covers the pairs that were not kept. */
    uint64_t mismatched_ends = health->mismatched_ends + source->health.mismatched_ends;
    for (guint i = 0; i < source->mismatches->len; i++) {
        const CbMismatch *mismatch = source->mismatches->pdata[i];
        cb_profile_add_mismatch(into, mismatch->ended, mismatch->open, mismatch->count);
    }
    health->mismatched_ends = mismatched_ends;

    for (guint i = 0; i < source->notes->len; i++)
        cb_profile_add_note(into, source->notes->pdata[i]);
    for (guint i = 0; i < source->meta->len; i++) {
        const CbMeta *meta = source->meta->pdata[i];
        if (!cb_profile_meta(into, meta->key))
            set_meta(into, meta->key, meta->text, meta->number);
    }
}

void cb_profile_append(CbProfile *into, const CbProfile *from)
{
    const CbContents *source = &from->contents;
    /* From each path, process and thread to its copy. NULL is not in it, and so stays NULL. */
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);

    cb_profile_append_summary(into, from);
    for (guint i = 0; i < source->paths->len; i++) {
        CbPath *path = source->paths->pdata[i];
        const CbPath *parent = g_hash_table_lookup(copies, path->parent);
        g_hash_table_insert(copies, path,
                            (gpointer)cb_profile_path(into, parent, path->kind, path->name));
    }
    for (guint i = 0; i < source->processes->len; i++) {
        CbProcess *process = source->processes->pdata[i];
        g_hash_table_insert(copies, process, cb_profile_add_process(into, process));
    }
    for (guint i = 0; i < source->threads->len; i++) {
        CbThread *thread = source->threads->pdata[i];
        CbThread *copy = cb_profile_add_thread(into, thread);
        copy->process = g_hash_table_lookup(copies, thread->process);
        copy->origin = g_hash_table_lookup(copies, thread->origin);
        g_hash_table_insert(copies, thread, copy);
    }
    for (guint i = 0; i < source->rows->len; i++) {
        const CbRow *row = source->rows->pdata[i];
        cb_metrics_merge(cb_profile_row(into, g_hash_table_lookup(copies, row->thread),
                                        g_hash_table_lookup(copies, row->path)),
                         &row->metrics);
    }
}
