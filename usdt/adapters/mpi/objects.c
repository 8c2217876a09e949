#include "usdt/adapters/mpi/abi.h"
#include "usdt/adapters/mpi/calls.h"

struct mpi_abi cali_mpi_abi;

int cali_mpi_world_rank(struct group *group, int rank)
{
    (void)group;
    (void)rank;
    return -1;
}
