/* A process's rank comes from its launcher's environment, so MPI needs no set-up of its own. */
#ifndef CALI_CALI_MPI_H
#define CALI_CALI_MPI_H

#include "cali.h"

#include <mpi.h>

static inline void cali_mpi_init(void)
{
    cali_init();
}

#endif
