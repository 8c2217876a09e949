/*
 * How evenly the ranks of a parallel job spend their time. A rank may come in several files, so its
 * self times are kept, at 16 bytes a path, until all are read.
 */
#pragma once

#include "loader/model/profile.h"

typedef struct {
    const CbPath *path;
    uint64_t self_ns;
} CbPathTime;

/* One rank's part of one group of a report. */
typedef struct {
    const CbThread *group;
    int64_t rank;
    GArray *times;  /* CbPathTime; a path may be in it more than once */
    guint n_merged; /* its length when it last had no repeats */
} CbRankTime;

typedef struct CbRankTimes CbRankTimes;

CbRankTimes *cb_rank_times_new(void);
void cb_rank_times_free(CbRankTimes *all);

void cb_rank_times_add(CbRankTimes *all, const CbThread *group, int64_t rank, const CbPath *path,
                       uint64_t self_ns);

/* The group's CbRankTime, in no order. The caller frees the array. */
GPtrArray *cb_rank_times_of(const CbRankTimes *all, const CbThread *group);

/* A region's inclusive time in each rank that has it. All zero is the empty set. */
typedef struct {
    uint64_t n_ranks;
    uint64_t sum_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    int64_t slowest; /* the lowest of those that took max_ns */
} CbRankSpread;

void cb_rank_spread_add(CbRankSpread *spread, int64_t rank, uint64_t inclusive_ns);
