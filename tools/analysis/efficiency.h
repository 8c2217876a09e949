/*
 * The efficiencies of a parallel job, as the POP project defines them, for each line of a report
 * and for the whole job. With U a thread's useful time and T the elapsed time,
 *
 *   load balance = mean U / max U,  communication = max U / T,  parallel = their product.
 *
 * T is the inclusive time of the rank that was longest in the region, so ranks need no common
 * clock. Ranks that never entered a region are left out of it. A thread of a team (teams.h) counts
 * in every region of its leader, as an idle one if it had no part, since its core is held; within a
 * parallel region only those that entered count.
 *
 * In a hybrid program the parallel efficiency is also the product of MPI's, which takes all time
 * outside MPI for useful, and OpenMP's, which is the useful share of that time.
 *
 * Each line gets sums (loader/model/usage.h), and columns.h divides them.
 */
#pragma once

#include "tools/analysis/report.h"

typedef struct {
    int64_t rank;
    uint64_t elapsed_ns, mpi_ns;
} CbRankMpi;

/* These two are steps of cb_view_new; `names` is its flat tree, or NULL. The first fills in each
 * node's usage, and gives a CbRankMpi for each rank that called MPI, for the caller to free. The
 * second decides which of the efficiencies the sums can tell. */
GArray *cb_usage_sum(const CbReport *report, CbTree *names);
void cb_efficiency_judge(const CbReport *report, CbTree *names);

/* Whether OpenMP has factors of its own, beside the job's or in place of them. */
gboolean cb_efficiency_has_runtimes_apart(const CbReport *report);

/* What a reader must know of the efficiencies, in sentences. The caller frees the list. */
GStrv cb_efficiency_warnings(const CbReport *report);

/* Whether the line is time that is lost, and so has no efficiency of its own. */
gboolean cb_path_is_overhead(const CbPath *path);
