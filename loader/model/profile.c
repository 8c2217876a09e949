#include "loader/base/keys.h"
#include "loader/model/private.h"

#include <string.h>

#define MAX_MISMATCHES 64

const char *cb_kind_name(CbKind kind)
{
    static const char *const names[] = {
        [CB_KIND_REGION] = "region",           [CB_KIND_PHASE] = "phase",
        [CB_KIND_COMM_REGION] = "comm.region", [CB_KIND_LOOP] = "loop",
        [CB_KIND_OVERFLOW] = "overflow",       [CB_KIND_ATTRIBUTE] = "attribute",
    };
    return names[kind];
}

const char *cb_path_attribute(const CbPath *path)
{
    return path->attribute ? path->attribute : cb_kind_name(path->kind);
}

const char *cb_loss_name(CbLoss loss)
{
    static const char *const names[] = {
        [CB_LOSS_BEFORE_ATTACH] = "before_attach",
        [CB_LOSS_RING] = "ring",
        [CB_LOSS_CORRUPT] = "corrupt",
        [CB_LOSS_DEPTH] = "depth",
        [CB_LOSS_UNACCOUNTED] = "unaccounted",
        [CB_LOSS_LAST_MARKS] = "last_marks",
        [CB_LOSS_UNTIMED] = "untimed_visits",
        [CB_LOSS_CLOCK] = "clock",
        [CB_LOSS_EMULATED] = "emulated_programs",
        [CB_LOSS_NO_COUNTER] = "counter_forbidden",
        [CB_LOSS_UNSEEN_MAPPINGS] = "unseen_mappings",
        [CB_LOSS_NAMES] = "names",
        [CB_LOSS_PATHS] = "paths",
        [CB_LOSS_THREADS] = "threads",
        [CB_LOSS_THREAD_MARKS] = "thread_marks",
        [CB_LOSS_HISTOGRAM] = "histogram",
        [CB_LOSS_NAME_TEXT] = "name_text",
        [CB_LOSS_KERNEL_EVENTS] = "kernel_events",
        [CB_LOSS_UNSEEN_PROGRAMS] = "unseen_programs",
        [CB_LOSS_ATTRIBUTES] = "attributes",
        [CB_LOSS_SERIES] = "series",
        [CB_LOSS_TRACE] = "trace",
        [CB_LOSS_COUNTERS] = "counters",
        [CB_LOSS_SAMPLES] = "samples",
        [CB_LOSS_SAMPLE_THROTTLED] = "sample_throttled",
        [CB_LOSS_SAMPLE_CODE] = "sample_code",
        [CB_LOSS_SAMPLE_CALLERS] = "sample_callers",
        [CB_LOSS_SAMPLE_UNWIND] = "sample_unwind",
        [CB_LOSS_SAMPLE_STACKS] = "sample_stacks",
        [CB_LOSS_PROBE_HITS] = "probe_hits",
        [CB_LOSS_PROBE_ARGUMENTS] = "probe_arguments",
        [CB_LOSS_UNPROBED] = "unprobed",
        [CB_LOSS_COPIED_CODE] = "copied_code",
        [CB_LOSS_TRAP_COST] = "trap_cost",
        [CB_LOSS_CPUS] = "cpus",
        [CB_LOSS_PERF_EVENTS] = "perf_events",
        [CB_LOSS_SAMPLES_PENDING] = "samples_pending",
        [CB_LOSS_TRACE_FILE] = "trace_file",
        [CB_LOSS_UNREACHED] = "unreached",
        [CB_LOSS_LEFT_RUNNING] = "left_running",
    };
    G_STATIC_ASSERT(G_N_ELEMENTS(names) == CB_N_LOSSES);
    return names[loss];
}

static guint hash_path(gconstpointer key)
{
    const CbPath *path = key;
    return CB_HASH((uintptr_t)path->parent, (uintptr_t)path->name);
}

static gboolean equal_paths(gconstpointer left, gconstpointer right)
{
    const CbPath *a = left;
    const CbPath *b = right;
    return a->parent == b->parent && a->kind == b->kind && a->name == b->name &&
           a->attribute == b->attribute;
}

static guint hash_group(gconstpointer key)
{
    const CbGroup *group = key;
    return CB_HASH((uintptr_t)group->parent, (uintptr_t)group->attribute) ^
           (guint)((group->value.u ^ group->value.u >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

static gboolean equal_groups(gconstpointer left, gconstpointer right)
{
    const CbGroup *a = left;
    const CbGroup *b = right;
    return a->parent == b->parent && a->attribute == b->attribute && a->type == b->type &&
           a->value.u == b->value.u;
}

static guint hash_row(gconstpointer key)
{
    const CbRow *row = key;
    return CB_HASH((uintptr_t)row->thread, (uintptr_t)row->path, (uintptr_t)row->group);
}

static gboolean equal_rows(gconstpointer left, gconstpointer right)
{
    const CbRow *a = left;
    const CbRow *b = right;
    return a->thread == b->thread && a->path == b->path && a->group == b->group;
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
        .globals = g_ptr_array_new_with_free_func(g_free),
        .meta = g_ptr_array_new_with_free_func(g_free),
    };
    profile->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    profile->paths = g_hash_table_new(hash_path, equal_paths);
    profile->rows = g_hash_table_new(hash_row, equal_rows);
    profile->notes = g_hash_table_new(NULL, NULL);
    profile->meta = g_hash_table_new(g_str_hash, g_str_equal);
    profile->groups = g_hash_table_new_full(hash_group, equal_groups, g_free, NULL);
    profile->globals = g_hash_table_new(g_str_hash, g_str_equal);
    cb_samples_init(profile);
    return profile;
}

void cb_profile_free(CbProfile *profile)
{
    if (!profile)
        return;
    cb_samples_clear(profile);
    g_hash_table_unref(profile->paths);
    g_hash_table_unref(profile->rows);
    g_hash_table_unref(profile->notes);
    g_hash_table_unref(profile->meta);
    g_hash_table_unref(profile->groups);
    g_hash_table_unref(profile->globals);
    g_ptr_array_unref(profile->contents.globals);
    g_ptr_array_unref(profile->contents.paths);
    g_ptr_array_unref(profile->contents.processes);
    g_ptr_array_unref(profile->contents.threads);
    g_ptr_array_unref(profile->contents.rows);
    g_ptr_array_unref(profile->contents.mismatches);
    g_ptr_array_unref(profile->contents.notes);
    g_ptr_array_unref(profile->contents.meta);
    g_hash_table_unref(profile->strings);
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

char *cb_profile_intern(CbProfile *profile, const char *text)
{
    char *own = text ? g_hash_table_lookup(profile->strings, text) : NULL;
    if (text && !own)
        g_hash_table_add(profile->strings, own = g_strdup(text));
    return own;
}

static gboolean is_new_text(const CbProfile *profile, const char *text)
{
    return text && !g_hash_table_contains(profile->strings, text);
}

void cb_profile_close(CbProfile *profile, gboolean closed)
{
    profile->closed = closed;
}

size_t cb_profile_n_keys(const CbProfile *profile)
{
    return g_hash_table_size(profile->paths) + g_hash_table_size(profile->groups);
}

static void *append_copy(GPtrArray *array, const void *item, size_t size)
{
    void *copy = g_memdup2(item, size);
    g_ptr_array_add(array, copy);
    return copy;
}

const CbPath *cb_profile_path_like(CbProfile *profile, const CbPath *parent, const CbPath *like)
{
    const gboolean closed = profile->closed && like->kind != CB_KIND_OVERFLOW;
    if (closed && (is_new_text(profile, like->name) || is_new_text(profile, like->attribute)))
        return NULL;
    CbPath key = {
        .parent = parent,
        .kind = like->kind,
        .name = cb_profile_intern(profile, like->name),
        .attribute = cb_profile_intern(profile, like->attribute),
        .index = profile->contents.paths->len,
        .depth = parent ? parent->depth + 1 : 1,
    };
    CbPath *path = g_hash_table_lookup(profile->paths, &key);
    if (!path && !closed) {
        path = append_copy(profile->contents.paths, &key, sizeof key);
        g_hash_table_add(profile->paths, path);
    }
    return path;
}

const CbPath *cb_profile_path(CbProfile *profile, const CbPath *parent, CbKind kind,
                              const char *name)
{
    return cb_profile_path_like(profile, parent, &(CbPath){.kind = kind, .name = name});
}

const CbPath *cb_profile_attribute_path(CbProfile *profile, const CbPath *parent,
                                        const char *attribute, const char *name)
{
    const CbPath like = {.kind = CB_KIND_ATTRIBUTE, .name = name, .attribute = attribute};
    return cb_profile_path_like(profile, parent, &like);
}

/* Equal values get equal bits. */
static CbValue intern_value(CbProfile *profile, CbType type, CbValue value)
{
    CbValue own = {0};
    if (cb_type_is_text(type))
        own.s = cb_profile_intern(profile, value.s);
    else
        own.u = type == CB_TYPE_BOOL ? value.u != 0 : value.u;
    return own;
}

const CbGroup *cb_profile_group(CbProfile *profile, const CbGroup *parent, const char *attribute,
                                CbType type, CbValue value)
{
    if (profile->closed && cb_type_is_text(type) && is_new_text(profile, value.s))
        return NULL;
    CbGroup key = {parent, cb_profile_intern(profile, attribute), type,
                   intern_value(profile, type, value)};
    CbGroup *group = g_hash_table_lookup(profile->groups, &key);
    if (!group && !profile->closed) {
        group = g_memdup2(&key, sizeof key);
        g_hash_table_add(profile->groups, group);
    }
    return group;
}

const CbGroup *cb_profile_group_like(CbProfile *profile, const CbGroup *like)
{
    if (!like)
        return NULL;
    return cb_profile_group(profile, cb_profile_group_like(profile, like->parent), like->attribute,
                            like->type, like->value);
}

const CbGlobal *cb_profile_global(const CbProfile *profile, const char *attribute)
{
    return g_hash_table_lookup(profile->globals, attribute);
}

void cb_profile_set_global(CbProfile *profile, const char *attribute, CbType type, CbValue value)
{
    char *name = cb_profile_intern(profile, attribute);
    CbGlobal global = {name, type, intern_value(profile, type, value)};
    CbGlobal *known = g_hash_table_lookup(profile->globals, name);
    if (known)
        *known = global;
    else
        g_hash_table_insert(profile->globals, name,
                            append_copy(profile->contents.globals, &global, sizeof global));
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
    for (guint i = 0; i < levels->len; i++)
        parent = cb_profile_path_like(profile, parent, levels->pdata[i]);
    return parent;
}

CbProcess *cb_profile_add_process(CbProfile *profile, const CbProcess *process)
{
    CbProcess *copy = append_copy(profile->contents.processes, process, sizeof *process);
    copy->program = cb_profile_intern(profile, process->program);
    copy->command = cb_profile_intern(profile, process->command);
    copy->build_id = cb_profile_intern(profile, process->build_id);
    return copy;
}

CbThread *cb_profile_add_thread(CbProfile *profile, const CbThread *thread)
{
    CbThread *copy = append_copy(profile->contents.threads, thread, sizeof *thread);
    copy->name = cb_profile_intern(profile, thread->name);
    return copy;
}

CbMetrics *cb_profile_row(CbProfile *profile, const CbThread *thread, const CbPath *path)
{
    return cb_profile_group_row(profile, thread, path, NULL);
}

CbMetrics *cb_profile_group_row(CbProfile *profile, const CbThread *thread, const CbPath *path,
                                const CbGroup *group)
{
    CbRow key = {.thread = thread, .path = path, .group = group};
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
        CbMismatch mismatch = {cb_profile_intern(profile, ended), cb_profile_intern(profile, open),
                               count};
        append_copy(mismatches, &mismatch, sizeof mismatch);
    }
}

void cb_profile_add_note(CbProfile *profile, const char *note)
{
    char *text = cb_profile_intern(profile, note);
    if (g_hash_table_add(profile->notes, text))
        g_ptr_array_add(profile->contents.notes, text);
}

void cb_profile_add_notef(CbProfile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    cb_profile_add_note(profile, note);
}

const CbMeta *cb_profile_meta(const CbProfile *profile, const char *key)
{
    return g_hash_table_lookup(profile->meta, key);
}

const char *cb_profile_text(const CbProfile *profile, const char *key)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    return meta ? meta->text : NULL;
}

uint64_t cb_profile_number(const CbProfile *profile, const char *key)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    return meta ? meta->number : 0;
}

static void set_meta(CbProfile *profile, const char *key, const char *text, uint64_t number)
{
    char *own_key = cb_profile_intern(profile, key);
    CbMeta value = {own_key, cb_profile_intern(profile, text), number};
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
