/* The distribution of a set of durations, in a form that merges without loss. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * A duration d falls in octave o = floor(log2(d + 1)), and there in step
 * ((d + 1 - 2^o) * CB_STEPS_PER_OCTAVE) >> o. Its bucket is o * CB_STEPS_PER_OCTAVE + step.
 * The middle of a bucket is within 3.6% of everything in it.
 */
#define CB_STEPS_PER_OCTAVE 14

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
} CbStats;

void cb_stats_clear(CbStats *stats);
void cb_stats_add_bucket(CbStats *stats, uint32_t bucket, uint64_t count);
void cb_stats_merge(CbStats *into, const CbStats *from);
