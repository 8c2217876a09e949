/* Starting MPI jobs that stay on this machine. `mpi` is "openmpi" or "mpich". */
#pragma once

#include "tests/e2e/harness.h"

/* The words that go before a command. Skips the test if that MPI is not installed. */
const char *mpirun(const char *mpi, int ranks);

/* Copies the command and its libraries into bin/ and lib/, and lets anybody write here. The launch
 * is that of an ordinary user. */
const Launch *prepare_ordinary_user(void);

/* A row has this count and traffic. */
void expect_traffic(json_t *profile, const char *path, int64_t count, int64_t bytes_sent,
                    int64_t bytes_received, int64_t messages_sent, int64_t messages_received);
