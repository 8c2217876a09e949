/* The wrappers of queries.def and of MPI's clock. Each is a plain region, and is off at first. */
#pragma once

#include "usdt/adapters/hooks.h"

#pragma GCC visibility push(hidden)

enum {
#define QUERY(name, n_arguments) QUERY_##name,
#include "usdt/adapters/mpi/queries.def"
#undef QUERY
    QUERY_Wtime,
    QUERY_Wtick,
    N_QUERIES
};

/* Fills in so many hooks, which the caller installs. */
void cali_mpi_prepare_queries(struct hook *hooks);

/* By the words of a request (adapters.h). */
bool cali_mpi_is_wished(const char *words, const char *function);
/* Turns on those that are. */
void cali_mpi_choose_queries(const char *words);

#pragma GCC visibility pop
