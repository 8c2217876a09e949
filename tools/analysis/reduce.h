/*
 * Reduces the profiles of a job's ranks to one, two at a time, in a size that does not depend on
 * the number of ranks.
 *
 * A small job's ranks all stay whole. Of a larger job, those stay whole that a reader will ask
 * about: the ones that the others waited for, the longest, the idlest, the most unlike the rest,
 * and the lowest. The others are added up into one process for each program (CbProcess.n_ranks),
 * whose spreads keep what is lost in a sum. So sums, the least, mean and greatest over ranks, and
 * the efficiencies are those of the ranks' own profiles, whatever the order of the steps.
 */
#pragma once

#include "loader/model/profile.h"

#define CB_WHOLE_RANKS 32

/* Makes a process's own profile one of the reduction's: it is that of `rank`, one of `n_ranks`. */
void cb_reduce_begin(CbProfile *profile, int64_t rank, uint64_t n_ranks);

/* Takes both, and gives their sum. `first` has the lower ranks, and its globals win. */
CbProfile *cb_reduce(CbProfile *first, CbProfile *second);

/* Reduces any number, in their order, with few steps between large profiles. All zero is empty. */
typedef struct {
    CbProfile *sums[64]; /* of 2^i profiles */
} CbReduction;

/* Takes the profile. */
void cb_reduction_add(CbReduction *reduction, CbProfile *profile);
/* Gives the sum, or NULL, and leaves it empty. */
CbProfile *cb_reduction_finish(CbReduction *reduction);

/* For one that is still needed afterwards. NULL for NULL. */
CbProfile *cb_profile_copy(const CbProfile *profile);
