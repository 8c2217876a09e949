/* Made-up recordings of parallel jobs, for the tests of what reads them. */
#pragma once

#include "tools/analysis/mpi_job.h"

/* A recording of that rank, or with `size` 0 of no job, whose main thread is its first. */
CbProfile *new_rank(int rank, int size);

/* A row of the newest thread. Names that begin with "MPI_", "omp parallel" or "omp " are those of
 * the adapters. "" is outside every region, and "ORIGIN|PATH" is a worker's. */
CbMetrics *add_time(CbProfile *profile, const char *names, uint64_t ms);

/* One visit to a parallel region, in which `n` threads work so long, the newest thread first. */
CbMetrics *add_parallel(CbProfile *profile, const char *names, int n, const uint64_t *work_ms);

/* Saves it as NAME.RANK.cali, and frees it. */
void save_rank_as(CbProfile *profile, const char *name);

#define N_LATE_JOB_RANKS 4
#define IN_TURN (-1)

/* In each of 48 steps, all ranks spend 10 ms in "mesh" and 10 ms in `region`, which may be NULL,
 * and then reduce. The `late` rank spends 20 ms more in `region`, in that state. */
void make_late_job(CbProfile *ranks[N_LATE_JOB_RANKS], const char *region, int late, CbState state);
void save_late_job(const char *name, const char *region, int late, CbState state);
