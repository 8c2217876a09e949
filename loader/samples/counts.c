#include "loader/samples/counts.h"

#include "loader/base/memory.h"
#include "loader/samples/stacks.h"

typedef struct {
    const CbFrame *stack;
    uint32_t node;
    gboolean off_cpu;
    CbLoss loss;
    uint64_t count, weight;
} Count;

typedef struct {
    uint64_t key;
    Count *count;
} Slot;

typedef struct {
    GPtrArray *counts; /* Count, in the order of their first samples */
    GHashTable *known; /* the same, as a set */
    GHashTable *slots; /* index -> Slot */
    Count *last_wait;  /* of those that were sent */
    uint64_t taken;
} SampledThread;

struct CbCounts {
    struct cb_sample_slot *slots;
    const char *event;
    GHashTable *threads; /* index -> SampledThread */
};

static guint hash_count(gconstpointer data)
{
    const Count *count = data;
    return g_direct_hash(count->stack) * 31 + count->node;
}

static gboolean is_same_count(gconstpointer left, gconstpointer right)
{
    const Count *a = left, *b = right;
    return a->stack == b->stack && a->node == b->node && a->off_cpu == b->off_cpu &&
           a->loss == b->loss;
}

static void free_thread(gpointer data)
{
    SampledThread *thread = data;
    g_hash_table_unref(thread->slots);
    g_hash_table_unref(thread->known);
    g_ptr_array_unref(thread->counts);
    g_free(thread);
}

CbCounts *cb_counts_new(struct cb_sample_slot *slots, const char *event)
{
    const CbCounts counts = {slots, event, g_hash_table_new_full(NULL, NULL, NULL, free_thread)};
    return cb_memdup(&counts, sizeof counts);
}

void cb_counts_free(CbCounts *counts)
{
    if (counts)
        g_hash_table_unref(counts->threads);
    g_free(counts);
}

static SampledThread *thread_at(const CbCounts *counts, uint32_t index)
{
    return g_hash_table_lookup(counts->threads, GUINT_TO_POINTER(index));
}

static Slot *slot_at(const SampledThread *thread, uint32_t index)
{
    return g_hash_table_lookup(thread->slots, GUINT_TO_POINTER(index));
}

void cb_counts_take(CbCounts *counts, const struct cb_sample *sample, const CbFrame *stack,
                    CbLoss loss, gboolean was_sent)
{
    SampledThread *thread = thread_at(counts, sample->thread);
    if (!thread) {
        thread = g_new(SampledThread, 1);
        *thread = (SampledThread){g_ptr_array_new_with_free_func(g_free),
                                  g_hash_table_new(hash_count, is_same_count),
                                  .slots = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
        g_hash_table_insert(counts->threads, GUINT_TO_POINTER(sample->thread), thread);
    }
    const Count wanted = {stack, sample->node, sample->off_cpu != 0, .loss = loss};
    Count *count = g_hash_table_lookup(thread->known, &wanted);
    if (!count) {
        count = cb_memdup(&wanted, sizeof wanted);
        g_hash_table_add(thread->known, count);
        g_ptr_array_add(thread->counts, count);
    }
    count->count++;
    count->weight += sample->weight;
    thread->taken += was_sent != FALSE;

    if (thread->last_wait)
        thread->last_wait->weight += sample->last_wait_ns;
    if (sample->off_cpu)
        thread->last_wait = count;
    const Slot *evicted = slot_at(thread, sample->slot);
    if (evicted) {
        evicted->count->count += sample->evicted_count;
        evicted->count->weight += sample->evicted_weight;
    }
    if (sample->slot)
        g_hash_table_insert(thread->slots, GUINT_TO_POINTER(sample->slot),
                            cb_memdup(&(Slot){sample->key, count}, sizeof(Slot)));
}

gboolean cb_counts_has_all(const CbCounts *counts, const struct cb_thread *thread)
{
    const SampledThread *ours = thread_at(counts, thread->index);
    return (ours ? ours->taken : 0) == thread->samples_sent;
}

/* ---- Into a profile ---- */

typedef struct {
    const CbRows *rows;
    const CbThread *owner;
    const char *event;
    GHashTable *copies;
} Destination;

static void add(const Destination *to, const Count *of, uint64_t count, uint64_t weight)
{
    CbProfile *profile = cb_rows_profile(to->rows);
    CbSample sample = {to->owner, .event = of->off_cpu ? CB_SAMPLE_OFF_CPU : to->event,
                       .count = count, .weight = weight};
    if (!of->stack || (!count && !weight))
        return;
    cb_rows_locate(to->rows, of->node, &sample.path, &sample.group);
    sample.stack = cb_frame_copy(profile, of->stack, to->copies);
    cb_profile_add_sample(profile, &sample);
    if (of->loss < CB_N_LOSSES)
        cb_profile_health(profile)->losses[of->loss] += count;
}

void cb_counts_add(const CbCounts *counts, const CbRows *rows, const CbThread *owner)
{
    const struct cb_thread *theirs = cb_rows_thread(rows);
    const SampledThread *thread = thread_at(counts, theirs->index);
    if (!thread)
        return;
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    const Destination to = {rows, owner, counts->event, copies};
    for (guint i = 0; i < thread->counts->len; i++) {
        const Count *count = thread->counts->pdata[i];
        add(&to, count, count->count, count->weight);
    }

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, thread->slots);
    for (gpointer index, value; g_hash_table_iter_next(&iterator, &index, &value);) {
        const Slot *slot = value;
        /* A thread that runs may have given it to a stack that we have yet to receive. */
        const volatile struct cb_sample_slot *shared = &counts->slots[GPOINTER_TO_UINT(index)];
        const uint64_t count = shared->count, weight = shared->weight;
        if (shared->key == slot->key)
            add(&to, slot->count, count, weight);
    }

    const Slot *waiting = slot_at(thread, theirs->wait_slot);
    if (thread->last_wait && cb_counts_has_all(counts, theirs))
        add(&to, waiting ? waiting->count : thread->last_wait, 0, theirs->wait_ns);
}

void cb_counts_forget(CbCounts *counts, uint32_t index)
{
    const SampledThread *thread = thread_at(counts, index);
    g_autoptr(GList) slots = thread ? g_hash_table_get_keys(thread->slots) : NULL;
    for (const GList *at = slots; at; at = at->next) {
        struct cb_sample_slot *slot = &counts->slots[GPOINTER_TO_UINT(at->data)];
        slot->key = slot->count = slot->weight = 0;
        __atomic_store_n(&slot->thread, 0, __ATOMIC_RELEASE);
    }
    g_hash_table_remove(counts->threads, GUINT_TO_POINTER(index));
}
