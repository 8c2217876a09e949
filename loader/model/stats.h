/* The distribution of a set of durations, in a form that merges without loss. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * A log2 histogram whose buckets are each cut into equal steps. A duration d has the power
 * p = floor(log2(d + 1)), and there the step ((d + 1 - 2^p) * CB_STEPS_PER_POWER_OF_2) >> p. Its
 * bucket, here and in files, is p * CB_STEPS_PER_POWER_OF_2 + step.
 * The middle of a bucket is within 3.6% of everything in it.
 */
#define CB_STEPS_PER_POWER_OF_2 14

typedef struct {
    uint32_t bucket;
    uint64_t count;
} CbBucket;

/* All zero is the empty set. Owns `buckets`. */
typedef struct {
    uint64_t count;
    uint64_t sum_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    double squared_deviations; /* the sum of (duration - mean)^2, in ns^2 */
    uint32_t n_buckets;
    CbBucket *buckets; /* ascending; their counts fall short of `count` if some were lost */
    gboolean untimed;  /* only `count` is known */
    gboolean only_sum; /* only that and sum_ns are, as in another tool's aggregates */
} CbStats;

void cb_stats_clear(CbStats *stats);
void cb_stats_add_bucket(CbStats *stats, uint32_t bucket, uint64_t count);
void cb_stats_merge(CbStats *into, const CbStats *from);

uint32_t cb_stats_bucket_of(uint64_t duration_ns);
/* The shortest whole duration that falls in this bucket or a later one. */
double cb_stats_bucket_start(uint32_t bucket);
/* Never outside the set's least and greatest. */
uint64_t cb_stats_bucket_middle(const CbStats *stats, uint32_t bucket);
/* How many durations the histogram has. */
uint64_t cb_stats_held(const CbStats *stats);

/* Adds one duration, to the histogram too. */
void cb_stats_add(CbStats *stats, uint64_t duration_ns);

/* The sample standard deviation; 0 for fewer than two durations. */
double cb_stats_stddev_ns(const CbStats *stats);

/* By nearest rank. FALSE if the set is empty or the histogram does not hold all of it. */
gboolean cb_stats_percentile(const CbStats *stats, unsigned percent, uint64_t *duration_ns);
