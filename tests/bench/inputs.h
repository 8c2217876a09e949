/* The files that the query benchmark reads, made from a fixed seed. */
#pragma once

#include "loader/model/profile.h"

#define TRACE_PATHS 3

/* A Caliper event trace of two regions that take turns within a third. Returns its time in all. */
uint64_t write_trace(const char *file, uint64_t n_records);

/* A rank's recording, with counters and histograms. Returns the time in its outermost region. */
uint64_t write_rank(const char *file, int64_t rank, unsigned n_regions);
/* The same, with an MPI call in each region. */
uint64_t write_mpi_rank(const char *file, int64_t rank, unsigned n_regions);
/* What write_rank writes. It adds that time to *total_ns. */
CbProfile *make_rank(int64_t rank, unsigned n_regions, uint64_t *total_ns);
