#include "tools/analysis/totals.h"

#include <string.h>

/* Finds the places in `profile` for the rows and samples of others. */
typedef struct {
    CbProfile *profile;
    GHashTable *threads; /* by program */
    GHashTable *copies;  /* of paths and frames */
} Places;

static Places new_places(void)
{
    return (Places){cb_profile_new(), g_hash_table_new(g_str_hash, g_str_equal),
                    g_hash_table_new(NULL, NULL)};
}

static CbProfile *finish_places(Places *places)
{
    g_hash_table_unref(places->threads);
    g_hash_table_unref(places->copies);
    return places->profile;
}

static gpointer copy_of(const Places *places, gconstpointer original)
{
    return g_hash_table_lookup(places->copies, original);
}

static void learn_paths_and_frames(Places *places, const CbContents *from)
{
    for (guint i = 0; i < from->paths->len; i++) {
        CbPath *path = from->paths->pdata[i];
        const CbPath *copy =
            cb_profile_path_like(places->profile, copy_of(places, path->parent), path);
        g_hash_table_insert(places->copies, path, (gpointer)copy);
    }
    for (guint i = 0; i < from->frames->len; i++) {
        CbFrame *frame = from->frames->pdata[i];
        const CbFrame *copy =
            cb_profile_frame(places->profile, copy_of(places, frame->caller), frame);
        g_hash_table_insert(places->copies, frame, (gpointer)copy);
    }
}

static const CbThread *thread_for(Places *places, const CbThread *like)
{
    const char *program = like->process->program;
    CbThread *thread = g_hash_table_lookup(places->threads, program ? program : "");
    if (!thread) {
        const CbProcess *process =
            cb_profile_add_process(places->profile, &(CbProcess){.program = program});
        thread = cb_profile_add_thread(places->profile, &(CbThread){.process = process});
        g_hash_table_insert(places->threads, program ? (char *)process->program : "", thread);
    }
    return thread;
}

/* `table` is the places' profile, or a scratch one that borrows its keys. */
static CbMetrics *row_for(Places *places, CbProfile *table, const CbRow *like)
{
    return cb_profile_group_row(table, thread_for(places, like->thread),
                                copy_of(places, like->path),
                                cb_profile_group_like(places->profile, like->group));
}

static CbSample sample_for(Places *places, const CbSample *like)
{
    CbSample sample = *like;
    sample.thread = thread_for(places, like->thread);
    sample.path = copy_of(places, like->path);
    sample.group = cb_profile_group_like(places->profile, like->group);
    sample.stack = copy_of(places, like->stack);
    return sample;
}

static gboolean is_chosen(const CbThread *thread, const CbChoice *choice)
{
    return !choice ||
           ((!choice->program || g_strcmp0(choice->program, thread->process->program) == 0) &&
            (!choice->pid || choice->pid == thread->process->pid) &&
            (!choice->tid || choice->tid == thread->tid));
}

CbProfile *cb_totals_of(const CbProfile *profile, const CbChoice *choice)
{
    const CbContents *from = cb_profile_contents(profile);
    Places places = new_places();
    cb_profile_append_summary(places.profile, profile);
    learn_paths_and_frames(&places, from);
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        if (is_chosen(row->thread, choice) && !cb_row_is_only_for_nesting(row))
            cb_metrics_merge(row_for(&places, places.profile, row), &row->metrics);
    }
    for (guint i = 0; i < from->samples->len; i++) {
        const CbSample *sample = from->samples->pdata[i];
        if (is_chosen(sample->thread, choice)) {
            const CbSample copy = sample_for(&places, sample);
            cb_profile_add_sample(places.profile, &copy);
        }
    }
    return finish_places(&places);
}

uint64_t cb_profile_duration_ns(const CbProfile *profile)
{
    return profile ? cb_profile_number(profile, "duration_ns") : 0;
}

/* ---- Gains ---- */

static uint64_t gain_of(uint64_t before, uint64_t *now)
{
    *now = MAX(*now, before);
    return *now - before;
}

static void gain_buckets(const CbStats *before, CbStats *now, CbStats *gain)
{
    for (uint32_t b = 0, n = 0; b < before->n_buckets || n < now->n_buckets; n++) {
        if (b < before->n_buckets &&
            (n == now->n_buckets || before->buckets[b].bucket < now->buckets[n].bucket))
            cb_stats_add_bucket(now, before->buckets[b].bucket, before->buckets[b].count);
        CbBucket *bucket = &now->buckets[n];
        const gboolean known = b < before->n_buckets && before->buckets[b].bucket == bucket->bucket;
        cb_stats_add_bucket(gain, bucket->bucket,
                            gain_of(known ? before->buckets[b++].count : 0, &bucket->count));
    }
}

static void gain_extremes(const CbStats *before, const CbStats *now, CbStats *gain)
{
    const uint64_t mean_ns = gain->sum_ns / gain->count;
    gain->min_ns = now->min_ns;
    gain->max_ns = now->max_ns;
    if (before->count == 0 || gain->n_buckets == 0 || cb_stats_held(gain) < gain->count)
        return;
    if (now->min_ns >= before->min_ns)
        gain->min_ns = MIN(cb_stats_bucket_middle(now, gain->buckets[0].bucket), mean_ns);
    if (now->max_ns <= before->max_ns)
        gain->max_ns =
            MAX(cb_stats_bucket_middle(now, gain->buckets[gain->n_buckets - 1].bucket), mean_ns);
    if (gain->count == 1)
        gain->min_ns = gain->max_ns = mean_ns;
}

static void gain_stats(const CbStats *before, CbStats *now, gboolean lossless, CbStats *gain)
{
    gain_buckets(before, now, gain);
    /* A count and its histogram are not read at one instant. */
    now->count = MAX(cb_stats_held(now), lossless ? 0 : now->count);
    now->count = MAX(now->count, before->count + cb_stats_held(gain));
    gain->count = now->count - before->count;
    if (gain->count == 0) {
        now->sum_ns = before->sum_ns;
        return;
    }
    gain->sum_ns = gain_of(before->sum_ns, &now->sum_ns);
    gain_extremes(before, now, gain);

    /* cb_stats_merge, backwards. */
    const double n = (double)before->count, m = (double)gain->count;
    const double gap = n > 0 ? (double)gain->sum_ns / m - (double)before->sum_ns / n : 0;
    gain->squared_deviations =
        MAX(now->squared_deviations - before->squared_deviations - gap * gap * n * m / (n + m), 0);
}

/* FALSE if none has grown. */
static gboolean gain_counters(const CbCounters *before, CbCounters *now, CbCounters *gain)
{
    gboolean grown = FALSE;
    for (uint32_t i = 0; i < before->n; i++)
        cb_counters_put(now, &(CbCounter){before->items[i].name, before->items[i].metric, 0});
    for (uint32_t i = 0; i < now->n; i++) {
        CbCounter *counter = &now->items[i];
        const CbMetric *metric = counter->metric;
        uint64_t earlier = 0;
        cb_counters_get(before, counter->name, &earlier);
        const uint64_t more = gain_of(earlier, &counter->value);
        grown |= more > 0;
        cb_counters_put(
            gain, &(CbCounter){counter->name, metric, metric->is_gauge ? counter->value : more});
    }
    return grown;
}

/* FALSE if it was idle. */
static gboolean gain_metrics(const CbMetrics *before, CbMetrics *now, gboolean lossless,
                             CbMetrics *gain)
{
    *gain = (CbMetrics){
        .slowest_iteration =
            now->iterations.max_ns > before->iterations.max_ns ? now->slowest_iteration : -1,
        .measured = now->measured,
        .unknown = now->unknown | CB_UNKNOWN_THREADS,
    };
    gain_stats(&before->visits, &now->visits, lossless, &gain->visits);
    gain_stats(&before->iterations, &now->iterations, lossless, &gain->iterations);
    gboolean busy = gain_counters(&before->counters, &now->counters, &gain->counters);
    for (CbMetricId id = 0; id < CB_N_FIXED_METRICS; id++) {
        if (id == CB_METRIC_THREADS)
            continue;
        gain->fixed[id] = cb_metric_table[id].is_gauge
                              ? now->fixed[id]
                              : gain_of(before->fixed[id], &now->fixed[id]);
        busy |= gain->fixed[id] > 0 && id != CB_METRIC_OVERHEAD_NS;
    }
    return busy || gain->visits.count || gain->iterations.count;
}

static void gain_rows(Places *places, const CbContents *before, const CbContents *now,
                      gboolean keep_idle)
{
    g_autoptr(CbProfile) earlier = cb_profile_new();
    for (guint i = 0; i < before->rows->len; i++) {
        const CbRow *row = before->rows->pdata[i];
        cb_metrics_merge(row_for(places, earlier, row), &row->metrics);
    }
    for (guint i = 0; i < now->rows->len; i++) {
        CbRow *row = now->rows->pdata[i];
        CbMetrics gain;
        if (gain_metrics(row_for(places, earlier, row), &row->metrics,
                         now->health.losses[CB_LOSS_HISTOGRAM] == 0, &gain) ||
            keep_idle)
            cb_metrics_merge(row_for(places, places->profile, row), &gain);
        cb_metrics_clear(&gain);
    }
}

static char *sample_key(const CbSample *sample)
{
    return g_strdup_printf("%p %p %p %p %s", (void *)sample->thread, (void *)sample->path,
                           (void *)sample->group, (void *)sample->stack, sample->event);
}

static void gain_samples(Places *places, const GPtrArray *before, const GPtrArray *now)
{
    g_autoptr(GHashTable) earlier = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < before->len; i++) {
        const CbSample placed = sample_for(places, before->pdata[i]);
        g_hash_table_insert(earlier, sample_key(&placed), before->pdata[i]);
    }
    for (guint i = 0; i < now->len; i++) {
        CbSample *sample = now->pdata[i];
        CbSample gain = sample_for(places, sample);
        g_autofree char *key = sample_key(&gain);
        const CbSample *known = g_hash_table_lookup(earlier, key);
        gain.count = gain_of(known ? known->count : 0, &sample->count);
        gain.weight = gain_of(known ? known->weight : 0, &sample->weight);
        if (gain.count || gain.weight)
            cb_profile_add_sample(places->profile, &gain);
    }
}

static void gain_summary(const CbProfile *before, CbProfile *now, CbProfile *gain)
{
    const CbHealth *earlier = &cb_profile_contents(before)->health;
    CbHealth *later = cb_profile_health(now), *health = cb_profile_health(gain);
    g_ptr_array_set_size(cb_profile_contents(gain)->mismatches, 0);
    health->marks = gain_of(earlier->marks, &later->marks);
    health->mismatched_ends = gain_of(earlier->mismatched_ends, &later->mismatched_ends);
    health->overhead_ns = gain_of(earlier->overhead_ns, &later->overhead_ns);
    for (int loss = 0; loss < CB_N_LOSSES; loss++)
        health->losses[loss] = gain_of(earlier->losses[loss], &later->losses[loss]);
    uint64_t duration_ns = cb_profile_duration_ns(now);
    cb_profile_set_number(gain, "duration_ns",
                          gain_of(cb_profile_duration_ns(before), &duration_ns));
}

CbProfile *cb_totals_gain(const CbProfile *before, CbProfile *now, gboolean keep_idle)
{
    g_autoptr(CbProfile) nothing = cb_profile_new();
    before = before ? before : nothing;
    const CbContents *earlier = cb_profile_contents(before), *later = cb_profile_contents(now);
    Places places = new_places();
    cb_profile_append_summary(places.profile, now);
    gain_summary(before, now, places.profile);
    learn_paths_and_frames(&places, later);
    learn_paths_and_frames(&places, earlier);
    gain_rows(&places, earlier, later, keep_idle);
    gain_samples(&places, earlier->samples, later->samples);
    return finish_places(&places);
}
