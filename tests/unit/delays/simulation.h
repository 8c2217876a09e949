/*
 * A pretended MPI job. Each rank's steps are listed, and then played with a clock for each rank.
 * Its marks go through the adapter's entries, the fold, the rows and a file's records into a
 * report.
 */
#pragma once

#include "tools/analysis/report.h"

#define US 1000.0
#define MS 1000000.0
#define ANY_SOURCE (-1)
#define LATENCY_NS (2 * US)

typedef struct Simulation Simulation;

/* Every piece of work varies by up to `noise` of itself, either way. */
Simulation *simulation_new(int n_ranks, double noise, guint32 seed);
void simulation_free(Simulation *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Simulation, simulation_free)

/* `region` is NULL for work outside every region. Calls at the same `site` are the same line. */
void work(Simulation *job, int rank, const char *region, double ns);
void spend(Simulation *job, int rank, const char *region, double ns, CbState state);
void send_to(Simulation *job, int rank, int to);
void receive(Simulation *job, int rank, int from);
/* The same by a loop of MPI_Test, with `gap_ns` in the region "poll" between them. */
void poll_for(Simulation *job, int rank, int from, double gap_ns, CbState state);
/* Isend to both neighbours in a ring, `overlap_ns` of work, and Waitall for theirs. */
void exchange(Simulation *job, int rank, double overlap_ns);
void allreduce(Simulation *job, int rank, int site);

/* Its recording is lost. */
void leave_out(Simulation *job, int rank);

/* The report is the job's. */
const CbReport *simulate(Simulation *job);
const CbProfile *simulated_profile(const Simulation *job, int rank);
/* The time that calls really spent waiting, and the most nodes that a rank's thread had. */
double true_wait_ns(const Simulation *job);
uint64_t most_nodes(const Simulation *job);
