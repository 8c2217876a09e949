/*
 * How the ranks and threads of a parallel job used the time of one region, or of the whole run: the
 * sums and maxima from which its efficiencies follow (tools/analysis/efficiency.h).
 *
 * All times are inclusive, and leave out MPI_Init and MPI_Finalize. A thread's useful time is what
 * it spent neither in MPI nor waiting in OpenMP.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* All zero is the empty sum. */
typedef struct {
    uint64_t n_ranks, n_threads;
    /* Over ranks. */
    uint64_t elapsed_ns, mpi_ns;
    /* Over threads. For the last two, each thread has its rank's figure. */
    uint64_t useful_ns, busiest_thread_ns, outside_mpi_ns;
    uint64_t max_elapsed_ns, max_useful_ns, max_outside_mpi_ns;
} CbTimeUsage;

static inline void cb_usage_merge(CbTimeUsage *into, const CbTimeUsage *from)
{
    into->n_ranks += from->n_ranks;
    into->n_threads += from->n_threads;
    into->elapsed_ns += from->elapsed_ns;
    into->mpi_ns += from->mpi_ns;
    into->useful_ns += from->useful_ns;
    into->busiest_thread_ns += from->busiest_thread_ns;
    into->outside_mpi_ns += from->outside_mpi_ns;
    into->max_elapsed_ns = MAX(into->max_elapsed_ns, from->max_elapsed_ns);
    into->max_useful_ns = MAX(into->max_useful_ns, from->max_useful_ns);
    into->max_outside_mpi_ns = MAX(into->max_outside_mpi_ns, from->max_outside_mpi_ns);
}
