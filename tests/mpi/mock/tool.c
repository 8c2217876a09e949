/* Another profiler, such as mpiP: it wraps MPI_Allreduce, and makes a call of its own there. */
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    puts("the tool saw it");
    return PMPI_Barrier(comm) | PMPI_Allreduce(from, to, count, type, op, comm);
}
