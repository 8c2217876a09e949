/*
 * What a report knows of the ranks that were added up in the program (reduce.h). Their spreads fit
 * a line only if it is one path or name, in one group of one job: the greatest of a sum is not the
 * sum of the greatest. Any other line gets no figures over ranks.
 */
#pragma once

#include "tools/analysis/tree.h"

/* Read its members freely. */
typedef struct {
    uint64_t n_merged;
    uint64_t n_ranks; /* with the whole ones; of several files, the most */
    gboolean fits_no_line, misfits_some;
    GArray *spreads;
} CbMergedRanks;

CbMergedRanks *cb_merged_ranks_new(void);
void cb_merged_ranks_free(CbMergedRanks *merged);

/* For each file. Then each of its spreads follows, with its node: a section's if it has no path. */
void cb_merged_ranks_begin_file(CbMergedRanks *merged, const CbProfile *profile,
                                gboolean nest_threads);
void cb_merged_ranks_add(CbMergedRanks *merged, const CbSpread *spread, CbTreeNode *node);

/* Adds them to the lines' figures, which have those of the whole ranks. `names` is the flat tree,
 * or NULL. */
void cb_merged_ranks_apply(CbMergedRanks *merged, CbTree *tree, CbTree *names,
                           gboolean with_inclusive);
