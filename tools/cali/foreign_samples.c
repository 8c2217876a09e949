#include "tools/cali/foreign_samples.h"

#include "loader/base/keys.h"
#include "loader/base/memory.h"

#include <string.h>

#define CALLERS(place) ((place) + CB_PLACE_OF_CALLERS - CB_PLACE_ADDRESS)
#define UNKNOWN_TO_CALIPER "UNKNOWN"

/* The records of one thread and path that have the same nodes for their stack. */
typedef struct {
    const CbThread *thread;
    const CbPath *path;
    CbForeignTotals *totals;
    double count, time_ns;
    gboolean is_timed_by_rate; /* Caliper has done the multiplication */
    guint n_nodes;
    const CbNode **nodes;
} Sample;

struct CbForeignSamples {
    CbStore *store;
    const CbForeignColumns *columns;
    GPtrArray *all;
    GHashTable *found;
    GPtrArray *nodes; /* of the record being added */
};

static guint hash_sample(gconstpointer key)
{
    const Sample *sample = key;
    guint hash = CB_HASH((uintptr_t)sample->totals);
    for (guint i = 0; i < sample->n_nodes; i++)
        hash = CB_HASH(hash, (uintptr_t)sample->nodes[i]);
    return hash;
}

static gboolean equal_samples(gconstpointer left, gconstpointer right)
{
    const Sample *a = left, *b = right;
    return a->totals == b->totals && a->n_nodes == b->n_nodes &&
           (!a->n_nodes || memcmp(a->nodes, b->nodes, a->n_nodes * sizeof(gpointer)) == 0);
}

static void free_sample(gpointer sample)
{
    g_free(((Sample *)sample)->nodes);
    g_free(sample);
}

CbForeignSamples *cb_foreign_samples_new(CbStore *store, const CbForeignColumns *columns)
{
    const CbForeignSamples samples = {store, columns, g_ptr_array_new_with_free_func(free_sample),
                                      g_hash_table_new(hash_sample, equal_samples),
                                      g_ptr_array_new()};
    return cb_memdup(&samples, sizeof samples);
}

void cb_foreign_samples_free(CbForeignSamples *samples)
{
    g_hash_table_unref(samples->found);
    g_ptr_array_unref(samples->all);
    g_ptr_array_unref(samples->nodes);
    g_free(samples);
}

void cb_foreign_samples_add(CbForeignSamples *samples, const CbRecord *record,
                            const CbForeignValues *values, const CbThread *thread,
                            const CbPath *path, CbForeignTotals *totals)
{
    GPtrArray *nodes = samples->nodes;
    g_ptr_array_set_size(nodes, 0);
    for (size_t i = 0; i < record->n_refs; i++)
        if (cb_foreign_columns_is_stack(samples->columns, record->refs[i]))
            g_ptr_array_add(nodes, (gpointer)record->refs[i]);
    const gboolean has_function = (values->places & 1U << CB_PLACE_FUNCTION) != 0;
    for (size_t i = 0; i < record->n_entries; i++) {
        const CbEntry *entry = &record->entries[i];
        const CbForeignPlace place = cb_foreign_columns_place(samples->columns, entry->attribute);
        if (place > CB_PLACE_ADDRESS || (place == CB_PLACE_ADDRESS && !has_function))
            g_ptr_array_add(nodes, (gpointer)cb_store_node(samples->store, NULL, entry->attribute,
                                                           entry->value));
    }

    const Sample key = {thread, path, totals, .n_nodes = nodes->len,
                        .nodes = (const CbNode **)nodes->pdata};
    Sample *sample = g_hash_table_lookup(samples->found, &key);
    if (!sample) {
        sample = cb_memdup(&key, sizeof key);
        sample->nodes = cb_memdup(key.nodes, key.n_nodes * sizeof(gpointer));
        g_hash_table_add(samples->found, sample);
        g_ptr_array_add(samples->all, sample);
    }
    sample->count += cb_foreign_has(values, CB_FOREIGN_RECORDS, CB_OVER_SUM)
                         ? cb_foreign_get(values, CB_FOREIGN_RECORDS, CB_OVER_SUM)
                         : !values->has_results;
    if (cb_foreign_has(values, CB_FOREIGN_SELF_TIME, CB_OVER_SUM)) {
        const CbForeignValue *time = &values->of[CB_FOREIGN_SELF_TIME][CB_OVER_SUM];
        sample->time_ns += time->number;
        sample->is_timed_by_rate |= time->column->metric.is_sampled;
    }
}

/* ---- Stacks ---- */

typedef struct {
    const CbForeignSamples *samples;
    CbProfile *profile;
    GPtrArray *values[CB_N_PLACES]; /* of one sample: CbNode, the innermost first */
    GHashTable *modules;            /* by function, since callers often come without */
    GStringChunk *texts;
} Stacks;

static void unfold(Stacks *stacks, const Sample *sample)
{
    g_string_chunk_clear(stacks->texts);
    for (int place = 0; place < CB_N_PLACES; place++)
        g_ptr_array_set_size(stacks->values[place], 0);
    for (guint i = sample->n_nodes; i-- > 0;)
        for (const CbNode *node = sample->nodes[i]; node; node = node->parent)
            g_ptr_array_add(
                stacks->values[cb_foreign_columns_place(stacks->samples->columns, node->attribute)],
                (gpointer)node);
}

/* NULL if there is none. Text is the store's; a number lasts until the next sample. */
static const char *text_at(const Stacks *stacks, int place, guint level)
{
    const GPtrArray *values = stacks->values[place];
    const CbNode *node = level < values->len ? values->pdata[level] : NULL;
    if (!node || cb_type_is_text(node->attribute->type))
        return node && *node->value.s ? node->value.s : NULL;
    g_autoptr(GString) text = g_string_new(node->attribute->type == CB_TYPE_ADDR ? "0x" : "");
    cb_value_append(text, node->attribute->type, node->value);
    return g_string_chunk_insert(stacks->texts, text->str);
}

static const char *if_known(const char *text)
{
    return g_strcmp0(text, UNKNOWN_TO_CALIPER) == 0 ? NULL : text;
}

/* `shift` is 0 for the sampled instruction, and CALLERS(0) for a level of the call path. */
static CbFrame read_frame(const Stacks *stacks, int shift, guint level)
{
    CbFrame frame = {.function = text_at(stacks, shift + CB_PLACE_FUNCTION, level),
                     .module = if_known(text_at(stacks, shift + CB_PLACE_MODULE, level)),
                     .file = text_at(stacks, shift + CB_PLACE_FILE, level)};
    const char *line = text_at(stacks, shift + CB_PLACE_LINE, level);
    const char *location = text_at(stacks, shift + CB_PLACE_LOCATION, level);
    const char *colon = location ? strrchr(location, ':') : NULL;
    if (colon) {
        frame.file = g_string_chunk_insert_len(stacks->texts, location, colon - location);
        line = colon + 1;
    }
    frame.file = if_known(frame.file);
    frame.line =
        line && frame.file ? (uint32_t)MIN(g_ascii_strtoull(line, NULL, 10), G_MAXUINT32) : 0;
    return frame;
}

static guint count_callers(const Stacks *stacks)
{
    const guint n_named = stacks->values[CALLERS(CB_PLACE_FUNCTION)]->len;
    return n_named ? n_named : stacks->values[CALLERS(CB_PLACE_ADDRESS)]->len;
}

static const char *caller_at(const Stacks *stacks, guint level)
{
    const char *function = text_at(stacks, CALLERS(CB_PLACE_FUNCTION), level);
    return function ? function : text_at(stacks, CALLERS(CB_PLACE_ADDRESS), level);
}

static CbFrame read_leaf(const Stacks *stacks)
{
    CbFrame leaf = read_frame(stacks, 0, 0);
    leaf.function = leaf.function ? leaf.function : caller_at(stacks, 0);
    leaf.function = leaf.function ? leaf.function : text_at(stacks, CB_PLACE_ADDRESS, 0);
    return leaf;
}

static const CbFrame *add_frame(const Stacks *stacks, const CbFrame *caller, CbFrame frame)
{
    if (!frame.module && frame.function)
        frame.module = g_hash_table_lookup(stacks->modules, frame.function);
    frame.function = frame.function ? frame.function : "[unknown]";
    frame.module = frame.module ? frame.module : "";
    return cb_profile_frame(stacks->profile, caller, &frame);
}

/* The call path mostly ends in the sampled function itself. */
static const CbFrame *make_stack(const Stacks *stacks)
{
    CbFrame leaf = read_leaf(stacks);
    const CbFrame *stack = NULL;
    for (guint level = count_callers(stacks); level-- > 0;) {
        CbFrame frame = read_frame(stacks, CALLERS(0), level);
        frame.function = caller_at(stacks, level);
        if (level > 0 || g_strcmp0(frame.function, leaf.function) != 0) {
            stack = add_frame(stacks, stack, frame);
            continue;
        }
        leaf.module = leaf.module ? leaf.module : frame.module;
        leaf.line = leaf.file ? leaf.line : frame.line;
        leaf.file = leaf.file ? leaf.file : frame.file;
    }
    return add_frame(stacks, stack, leaf);
}

static void learn_modules(Stacks *stacks)
{
    for (guint i = 0; i < stacks->samples->all->len; i++) {
        unfold(stacks, stacks->samples->all->pdata[i]);
        const CbFrame leaf = read_leaf(stacks);
        if (!leaf.module || !if_known(leaf.function))
            continue;
        const char *known = g_hash_table_lookup(stacks->modules, leaf.function);
        g_hash_table_insert(stacks->modules, g_strdup(leaf.function),
                            g_strdup(!known || g_str_equal(known, leaf.module) ? leaf.module : ""));
    }
}

gboolean cb_foreign_samples_finish(CbForeignSamples *samples, double scale, gboolean sets_times,
                                   CbProfile *profile)
{
    if (samples->all->len == 0)
        return FALSE;
    g_autoptr(GHashTable) modules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    Stacks stacks = {samples, profile, .modules = modules, .texts = texts};
    for (int place = 0; place < CB_N_PLACES; place++)
        stacks.values[place] = g_ptr_array_new();
    learn_modules(&stacks);

    const double hz = cb_foreign_global(profile, "sample.frequency");
    gboolean is_timed = hz > 0;
    for (guint i = 0; i < samples->all->len; i++)
        is_timed |= ((const Sample *)samples->all->pdata[i])->time_ns > 0;
    for (guint i = 0; i < samples->all->len; i++) {
        const Sample *sample = samples->all->pdata[i];
        const gboolean goes_by_rate = hz > 0 && sample->count > 0 && !sample->is_timed_by_rate;
        const double time_ns = goes_by_rate ? sample->count * 1e9 / hz : sample->time_ns * scale;
        const uint64_t count =
            cb_foreign_round(sample->count > 0 ? sample->count : time_ns * hz / 1e9);
        unfold(&stacks, sample);
        cb_profile_add_sample(
            profile, &(CbSample){sample->thread, sample->path, .stack = make_stack(&stacks),
                                 .event = is_timed ? CB_SAMPLE_WALL : "sampler", .count = count,
                                 .weight = is_timed ? cb_foreign_round(time_ns) : count});
        if (sets_times)
            sample->totals->of[CB_FOREIGN_SELF_TIME] += time_ns;
    }
    for (int place = 0; place < CB_N_PLACES; place++)
        g_ptr_array_unref(stacks.values[place]);
    return sets_times && is_timed;
}
