/*
 * Each rank's self times, from which cb_tree_sum_times tells how evenly the ranks of a job spend
 * their time. A rank may come in several files, so its times are kept, at 16 bytes a path, until
 * all are read. Threads can be kept in the same way, each under a number.
 */
#pragma once

#include "tools/analysis/tree.h"

typedef struct {
    int64_t rank;
    GArray *times;  /* CbNodeTime; a node may be in it more than once */
    guint n_merged; /* its length when it last had no repeats */
} CbRankTimes;

/* A set of CbRankTimes. */
GHashTable *cb_rank_times_new(void);

void cb_rank_times_add(GHashTable *all, int64_t rank, CbTreeNode *node, uint64_t self_ns);
