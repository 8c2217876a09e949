/* MPI needs no set-up of its own: any recipe finds it. CollectiveOutputChannel.h and
 * MpiChannelManager.h reduce results over a communicator of the program's choice. */
#ifndef CALI_CALI_MPI_H
#define CALI_CALI_MPI_H

#include "cali.h"

#include <mpi.h>

#ifdef __cplusplus
#include "SnapshotRecord.h"
#endif

/* Settings may still follow it. */
static inline void cali_mpi_init(void)
{
}

#endif
