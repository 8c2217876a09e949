#include "loader/model/samples.h"

#include "loader/base/keys.h"
#include "loader/model/private.h"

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

void cb_samples_init(CbProfile *profile)
{
    profile->contents.frames = g_ptr_array_new_with_free_func(g_free);
    profile->contents.samples = g_ptr_array_new_with_free_func(g_free);
    profile->frames = g_hash_table_new(hash_frame, equal_frames);
    profile->samples = g_hash_table_new(hash_sample, equal_samples);
}

void cb_samples_clear(CbProfile *profile)
{
    g_hash_table_unref(profile->frames);
    g_hash_table_unref(profile->samples);
    g_ptr_array_unref(profile->contents.frames);
    g_ptr_array_unref(profile->contents.samples);
}

static void *find_or_add(GHashTable *set, GPtrArray *list, const void *key, size_t size)
{
    void *item = g_hash_table_lookup(set, key);
    if (!item) {
        item = g_memdup2(key, size);
        g_ptr_array_add(list, item);
        g_hash_table_add(set, item);
    }
    return item;
}

const CbFrame *cb_profile_frame(CbProfile *profile, const CbFrame *caller, const CbFrame *frame)
{
    if (profile->closed && !g_hash_table_contains(profile->strings, frame->function))
        return NULL;
    const CbFrame key = {
        .caller = caller,
        .function = cb_profile_intern(profile, frame->function),
        .module = cb_profile_intern(profile, frame->module ? frame->module : ""),
        .file = cb_profile_intern(profile, frame->file && *frame->file ? frame->file : NULL),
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
    key.event = cb_profile_intern(profile, sample->event);
    key.count = key.weight = 0;
    CbSample *sum = find_or_add(profile->samples, profile->contents.samples, &key, sizeof key);
    sum->count += sample->count;
    sum->weight += sample->weight;
}
