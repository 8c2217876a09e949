#include "loader/model/stats.h"

#include <math.h>
#include <string.h>

void cb_stats_clear(CbStats *stats)
{
    g_free(stats->buckets);
    *stats = (CbStats){0};
}

/* The index of the first bucket that is not below `bucket`. */
static uint32_t find_bucket(const CbStats *stats, uint32_t bucket)
{
    uint32_t low = 0;
    uint32_t high = stats->n_buckets;
    if (high > 0 && stats->buckets[high - 1].bucket < bucket)
        return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (stats->buckets[middle].bucket < bucket)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void cb_stats_add_bucket(CbStats *stats, uint32_t bucket, uint64_t count)
{
    if (count == 0)
        return;
    uint32_t at = find_bucket(stats, bucket);
    if (at < stats->n_buckets && stats->buckets[at].bucket == bucket) {
        stats->buckets[at].count += count;
        return;
    }
    stats->buckets = g_renew(CbBucket, stats->buckets, stats->n_buckets + 1);
    memmove(&stats->buckets[at + 1], &stats->buckets[at],
            (stats->n_buckets - at) * sizeof(CbBucket));
    stats->buckets[at] = (CbBucket){bucket, count};
    stats->n_buckets++;
}

void cb_stats_merge(CbStats *into, const CbStats *from)
{
    for (uint32_t i = 0; i < from->n_buckets; i++)
        cb_stats_add_bucket(into, from->buckets[i].bucket, from->buckets[i].count);
    if (from->count == 0)
        return;

    if (into->count == 0) {
        into->min_ns = from->min_ns;
        into->max_ns = from->max_ns;
    } else {
        /* Chan's formula: a sum of squares would cancel for long, steady durations. */
        double n = (double)into->count;
        double m = (double)from->count;
        double gap = (double)from->sum_ns / m - (double)into->sum_ns / n;
        into->squared_deviations += gap * gap * n * m / (n + m);
        into->min_ns = MIN(into->min_ns, from->min_ns);
        into->max_ns = MAX(into->max_ns, from->max_ns);
    }
    into->squared_deviations += from->squared_deviations;
    into->untimed |= from->untimed;
    into->only_sum |= from->only_sum;
    into->count += from->count;
    into->sum_ns += from->sum_ns;
}

uint32_t cb_stats_bucket_of(uint64_t duration_ns)
{
    uint64_t shifted = MIN(duration_ns, UINT64_MAX - 1) + 1;
    uint32_t power = 63 - (uint32_t)__builtin_clzll(shifted);
    unsigned __int128 offset = shifted - (UINT64_C(1) << power);
    return power * CB_STEPS_PER_POWER_OF_2 +
           (uint32_t)((offset * CB_STEPS_PER_POWER_OF_2) >> power);
}

void cb_stats_add(CbStats *stats, uint64_t duration_ns)
{
    CbStats one = {.count = 1, .sum_ns = duration_ns, .min_ns = duration_ns, .max_ns = duration_ns};
    cb_stats_merge(stats, &one);
    cb_stats_add_bucket(stats, cb_stats_bucket_of(duration_ns), 1);
}

double cb_stats_stddev_ns(const CbStats *stats)
{
    if (stats->count < 2 || !(stats->squared_deviations > 0))
        return 0;
    return sqrt(stats->squared_deviations / (double)(stats->count - 1));
}

double cb_stats_bucket_start(uint32_t bucket)
{
    double steps = CB_STEPS_PER_POWER_OF_2 + bucket % CB_STEPS_PER_POWER_OF_2;
    return ceil(ldexp(steps, (int)(bucket / CB_STEPS_PER_POWER_OF_2)) / CB_STEPS_PER_POWER_OF_2) -
           1;
}

uint64_t cb_stats_bucket_middle(const CbStats *stats, uint32_t bucket)
{
    double middle = (cb_stats_bucket_start(bucket) + cb_stats_bucket_start(bucket + 1) - 1) / 2;
    if (middle <= (double)stats->min_ns)
        return stats->min_ns;
    return middle >= (double)stats->max_ns ? stats->max_ns : (uint64_t)middle;
}

uint64_t cb_stats_held(const CbStats *stats)
{
    uint64_t held = 0;
    for (uint32_t i = 0; i < stats->n_buckets; i++)
        held += stats->buckets[i].count;
    return held;
}

gboolean cb_stats_percentile(const CbStats *stats, unsigned percent, uint64_t *duration_ns)
{
    const uint64_t held = cb_stats_held(stats);
    if (stats->count == 0 || held < stats->count)
        return FALSE;

    uint64_t rank = (uint64_t)(((unsigned __int128)held * percent + 99) / 100);
    if (rank <= 1 || rank >= held) {
        *duration_ns = rank >= held ? stats->max_ns : stats->min_ns;
        return TRUE;
    }
    uint32_t at = 0;
    for (uint64_t seen = stats->buckets[0].count; seen < rank; seen += stats->buckets[at].count)
        at++;
    *duration_ns = cb_stats_bucket_middle(stats, stats->buckets[at].bucket);
    return TRUE;
}
