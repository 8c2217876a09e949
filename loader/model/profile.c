#include "loader/model/profile.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"
#include "loader/model/declarations.h"

#include <string.h>

#define MAX_MISMATCHES 64

struct CbProfile {
    CbContents contents;
    GHashTable *strings; /* interned, so that names compare as pointers */
    GHashTable *paths;
    GHashTable *rows;
    GHashTable *notes;
    GHashTable *meta;
    GHashTable *groups; /* owns them */
    GHashTable *globals;
    GHashTable *declarations; /* by name; owns them */
    GHashTable *frames;
    GHashTable *samples;
    GHashTable *spreads;
    gboolean has_summary, closed;
};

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

static gboolean is_value_of(const CbPath *path, const char *attribute)
{
    return path && path->attribute && strcmp(path->attribute, attribute) == 0;
}

gboolean cb_path_is_openmp_parallel(const CbPath *path)
{
    return is_value_of(path, "omp.parallel");
}

gboolean cb_path_is_openmp_wait(const CbPath *path)
{
    return is_value_of(path, "omp.sync");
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
    return CB_HASH((uintptr_t)row->thread, (uintptr_t)row->path, (uintptr_t)row->group,
                   (uintptr_t)row->origin);
}

static gboolean equal_rows(gconstpointer left, gconstpointer right)
{
    const CbRow *a = left;
    const CbRow *b = right;
    return a->thread == b->thread && a->path == b->path && a->group == b->group &&
           a->origin == b->origin;
}

static guint hash_frame(gconstpointer key)
{
    const CbFrame *frame = key;
    return CB_HASH((uintptr_t)frame->caller, (uintptr_t)frame->function, frame->line);
}

static gboolean equal_frames(gconstpointer left, gconstpointer right)
{
    const CbFrame *a = left, *b = right;
    return a->caller == b->caller && a->function == b->function && a->module == b->module &&
           a->file == b->file && a->line == b->line && a->inlined == b->inlined;
}

static guint hash_sample(gconstpointer key)
{
    const CbSample *sample = key;
    return CB_HASH((uintptr_t)sample->thread, (uintptr_t)sample->path, (uintptr_t)sample->stack,
                   (uintptr_t)sample->group);
}

static gboolean equal_samples(gconstpointer left, gconstpointer right)
{
    const CbSample *a = left, *b = right;
    return a->thread == b->thread && a->path == b->path && a->group == b->group &&
           a->stack == b->stack && a->event == b->event;
}

static guint hash_spread(gconstpointer key)
{
    const CbSpread *spread = key;
    return CB_HASH((uintptr_t)spread->process, (uintptr_t)spread->path, (uintptr_t)spread->group);
}

static gboolean equal_spreads(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, offsetof(CbSpread, inclusive)) == 0;
}

static void free_row(gpointer data)
{
    CbRow *row = data;
    cb_metrics_clear(&row->metrics);
    g_free(row);
}

static void free_declaration(gpointer declaration)
{
    g_free((gpointer)((CbDeclaration *)declaration)->metadata);
    g_free(declaration);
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
        .frames = g_ptr_array_new_with_free_func(g_free),
        .samples = g_ptr_array_new_with_free_func(g_free),
        .snapshots = g_ptr_array_new(), /* monitor.c has it free them */
        .spreads = g_ptr_array_new_with_free_func(g_free),
    };
    profile->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    profile->paths = g_hash_table_new(hash_path, equal_paths);
    profile->rows = g_hash_table_new(hash_row, equal_rows);
    profile->notes = g_hash_table_new(NULL, NULL);
    profile->meta = g_hash_table_new(g_str_hash, g_str_equal);
    profile->groups = g_hash_table_new_full(hash_group, equal_groups, g_free, NULL);
    profile->globals = g_hash_table_new(g_str_hash, g_str_equal);
    profile->declarations = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_declaration);
    profile->frames = g_hash_table_new(hash_frame, equal_frames);
    profile->samples = g_hash_table_new(hash_sample, equal_samples);
    profile->spreads = g_hash_table_new(hash_spread, equal_spreads);
    return profile;
}

void cb_profile_free(CbProfile *profile)
{
    if (!profile)
        return;
    g_hash_table_unref(profile->frames);
    g_hash_table_unref(profile->samples);
    g_hash_table_unref(profile->spreads);
    g_ptr_array_unref(profile->contents.snapshots);
    g_ptr_array_unref(profile->contents.spreads);
    g_ptr_array_unref(profile->contents.frames);
    g_ptr_array_unref(profile->contents.samples);
    g_hash_table_unref(profile->paths);
    g_hash_table_unref(profile->rows);
    g_hash_table_unref(profile->notes);
    g_hash_table_unref(profile->meta);
    g_hash_table_unref(profile->groups);
    g_hash_table_unref(profile->globals);
    g_hash_table_unref(profile->declarations);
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

/* NULL for NULL. */
static char *intern(CbProfile *profile, const char *text)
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
    void *copy = cb_memdup(item, size);
    g_ptr_array_add(array, copy);
    return copy;
}

static void *find_or_add(GHashTable *set, GPtrArray *list, const void *key, size_t size)
{
    void *item = g_hash_table_lookup(set, key);
    if (!item)
        g_hash_table_add(set, item = append_copy(list, key, size));
    return item;
}

const CbPath *cb_profile_path_like(CbProfile *profile, const CbPath *parent, const CbPath *like)
{
    const gboolean closed = profile->closed && like->kind != CB_KIND_OVERFLOW;
    if (closed && (is_new_text(profile, like->name) || is_new_text(profile, like->attribute)))
        return NULL;
    CbPath key = {
        .parent = parent,
        .kind = like->kind,
        .name = intern(profile, like->name),
        .attribute = intern(profile, like->attribute),
        .index = profile->contents.paths->len,
        .depth = parent ? parent->depth + 1 : 1,
    };
    return closed ? g_hash_table_lookup(profile->paths, &key)
                  : find_or_add(profile->paths, profile->contents.paths, &key, sizeof key);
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
        own.s = intern(profile, value.s);
    else
        own.u = type == CB_TYPE_BOOL ? value.u != 0 : value.u;
    return own;
}

const CbGroup *cb_profile_group(CbProfile *profile, const CbGroup *parent, const char *attribute,
                                CbType type, CbValue value)
{
    if (profile->closed && cb_type_is_text(type) && is_new_text(profile, value.s))
        return NULL;
    CbGroup key = {parent, intern(profile, attribute), type, intern_value(profile, type, value)};
    CbGroup *group = g_hash_table_lookup(profile->groups, &key);
    if (!group && !profile->closed) {
        group = cb_memdup(&key, sizeof key);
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
    char *name = intern(profile, attribute);
    CbGlobal global = {name, type, intern_value(profile, type, value)};
    CbGlobal *known = g_hash_table_lookup(profile->globals, name);
    if (known)
        *known = global;
    else
        g_hash_table_insert(profile->globals, name,
                            append_copy(profile->contents.globals, &global, sizeof global));
}

const CbDeclaration *cb_profile_declaration(const CbProfile *profile, const char *name)
{
    return g_hash_table_lookup(profile->declarations, name);
}

const CbDeclaration *cb_profile_declare(CbProfile *profile, const CbDeclaration *like)
{
    char *name = intern(profile, like->name);
    CbDeclaration *own = g_hash_table_lookup(profile->declarations, name);
    if (!own) {
        own = g_new(CbDeclaration, 1);
        *own = (CbDeclaration){name, like->type, like->properties, 0, NULL};
        g_hash_table_insert(profile->declarations, name, own);
    }
    if (own->n_metadata)
        return own;
    CbMetadata *metadata = g_new(CbMetadata, like->n_metadata);
    for (size_t i = 0; i < like->n_metadata; i++) {
        const CbMetadata *entry = &like->metadata[i];
        metadata[i] =
            (CbMetadata){intern(profile, entry->attribute), entry->type, entry->properties,
                         intern_value(profile, entry->type, entry->value)};
    }
    own->metadata = metadata;
    own->n_metadata = like->n_metadata;
    return own;
}

static void copy_declaration(gpointer name, gpointer declaration, gpointer into)
{
    (void)name;
    cb_profile_declare(into, declaration);
}

void cb_profile_append_declarations(CbProfile *into, const CbProfile *from)
{
    g_hash_table_foreach(from->declarations, copy_declaration, into);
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
    return cb_profile_group_row(profile, thread, path, NULL);
}

CbMetrics *cb_profile_group_row(CbProfile *profile, const CbThread *thread, const CbPath *path,
                                const CbGroup *group)
{
    return cb_profile_row_like(profile, &(CbRow){thread, path, .group = group});
}

CbMetrics *cb_profile_row_like(CbProfile *profile, const CbRow *like)
{
    const CbRow key = {like->thread, like->path, .group = like->group, .origin = like->origin};
    CbRow *row = find_or_add(profile->rows, profile->contents.rows, &key, sizeof key);
    return &row->metrics;
}

const CbFrame *cb_profile_frame(CbProfile *profile, const CbFrame *caller, const CbFrame *frame)
{
    if (profile->closed && !g_hash_table_contains(profile->strings, frame->function))
        return NULL;
    const CbFrame key = {
        .caller = caller,
        .function = intern(profile, frame->function),
        .module = intern(profile, frame->module ? frame->module : ""),
        .file = intern(profile, frame->file && *frame->file ? frame->file : NULL),
        .line = frame->line,
        .inlined = frame->inlined != FALSE,
        .index = profile->contents.frames->len,
        .depth = caller ? caller->depth + 1 : 1,
    };
    return profile->closed
               ? g_hash_table_lookup(profile->frames, &key)
               : find_or_add(profile->frames, profile->contents.frames, &key, sizeof key);
}

void cb_profile_add_sample(CbProfile *profile, const CbSample *sample)
{
    CbSample key = *sample;
    key.event = intern(profile, sample->event);
    key.count = key.weight = 0;
    CbSample *sum = find_or_add(profile->samples, profile->contents.samples, &key, sizeof key);
    sum->count += sample->count;
    sum->weight += sample->weight;
}

void cb_profile_add_spread(CbProfile *profile, const CbSpread *spread)
{
    CbSpread key = {0};
    memcpy(&key, spread, offsetof(CbSpread, inclusive));
    CbSpread *sum = find_or_add(profile->spreads, profile->contents.spreads, &key, sizeof key);
    cb_rank_spread_merge(&sum->inclusive, &spread->inclusive);
    cb_usage_merge(&sum->usage, &spread->usage);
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

int64_t cb_profile_time_s(const CbProfile *profile, const char *key)
{
    const char *text = cb_profile_text(profile, key);
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return time ? g_date_time_to_unix(time) : 0;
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

void cb_profile_unset_meta(CbProfile *profile, const char *key)
{
    CbMeta *meta = g_hash_table_lookup(profile->meta, key);
    if (g_hash_table_remove(profile->meta, key))
        g_ptr_array_remove(profile->contents.meta, meta);
}

gboolean cb_profile_limit_summary(CbProfile *profile, guint n_notes, guint n_globals)
{
    GPtrArray *notes = profile->contents.notes, *globals = profile->contents.globals;
    const gboolean had_more = notes->len > n_notes || globals->len > n_globals;
    while (notes->len > n_notes)
        g_hash_table_remove(profile->notes, g_ptr_array_remove_index(notes, notes->len - 1));
    while (globals->len > n_globals) {
        const CbGlobal *global = globals->pdata[globals->len - 1];
        g_hash_table_remove(profile->globals, global->attribute);
        g_ptr_array_remove_index(globals, globals->len - 1);
    }
    return had_more;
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
        if (cb_profile_meta(into, meta->key))
            continue;
        if (meta->text)
            cb_profile_set_text(into, meta->key, meta->text);
        else
            cb_profile_set_number(into, meta->key, meta->number);
    }
    for (guint i = 0; i < source->globals->len; i++) {
        const CbGlobal *global = source->globals->pdata[i];
        if (!cb_profile_global(into, global->attribute))
            cb_profile_set_global(into, global->attribute, global->type, global->value);
    }
    cb_profile_append_declarations(into, from);
}

/* ---- The main program ---- */

typedef struct {
    const CbProcess *first;
    uint64_t region_ns, cpu_ns;
} Build;

const CbProcess *cb_profile_main_process(const CbProfile *profile)
{
    const CbContents *contents = cb_profile_contents(profile);
    g_autoptr(GHashTable) builds = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GHashTable) build_of = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < contents->processes->len; i++) {
        CbProcess *process = contents->processes->pdata[i];
        const char *key = process->build_id ? process->build_id : process->program;
        Build *build = g_hash_table_lookup(builds, key ? key : "");
        if (!build) {
            build = g_new(Build, 1);
            *build = (Build){.first = process};
            g_hash_table_insert(builds, (gpointer)(key ? key : ""), build);
        }
        g_hash_table_insert(build_of, process, build);
    }
    for (guint i = 0; i < contents->rows->len; i++) {
        const CbRow *row = contents->rows->pdata[i];
        Build *build = g_hash_table_lookup(build_of, row->thread->process);
        build->region_ns += row->path ? row->metrics.self_ns : 0;
        build->cpu_ns += row->metrics.cpu_ns;
    }

    Build best = {0};
    for (guint i = 0; i < contents->processes->len; i++) {
        const Build *build = g_hash_table_lookup(build_of, contents->processes->pdata[i]);
        if (!best.first || build->region_ns > best.region_ns ||
            (build->region_ns == best.region_ns && build->cpu_ns > best.cpu_ns))
            best = *build;
    }
    return best.first;
}
