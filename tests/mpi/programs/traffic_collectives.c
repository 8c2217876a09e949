#include "traffic.h"

#include <stddef.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define PART "collectives"
/* For arguments that MPI must not look at. */
#define NO_TYPE MPI_DATATYPE_NULL
#define AT_ROOT(value, elsewhere) (rank == 1 ? (value) : (elsewhere))

static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16, 24};

static void rooted(void)
{
    const int64_t own = 4L * counts[rank];
    BYTES(MPI_Bcast(in, 5, MPI_INT, 1, WORLD), AT_ROOT(20, 0), AT_ROOT(0, 20));
    BYTES(MPI_Reduce(AT_ROOT(MPI_IN_PLACE, out), in, 2, MPI_INT, MPI_SUM, 1, WORLD), 8,
          AT_ROOT(8, 0));
    BYTES(MPI_Gather(out, 2, MPI_INT, in, AT_ROOT(2, 999), AT_ROOT(MPI_INT, NO_TYPE), 1, WORLD), 8,
          AT_ROOT(24, 0));
    BYTES(MPI_Gatherv(AT_ROOT(MPI_IN_PLACE, out), AT_ROOT(999, counts[rank]),
                      AT_ROOT(NO_TYPE, MPI_INT), in, AT_ROOT(counts, NULL), places,
                      AT_ROOT(MPI_INT, NO_TYPE), 1, WORLD),
          own, AT_ROOT(24, 0));
    BYTES(MPI_Scatter(out, 2, AT_ROOT(MPI_INT, NO_TYPE), AT_ROOT(MPI_IN_PLACE, in), 2,
                      AT_ROOT(NO_TYPE, MPI_INT), 1, WORLD),
          AT_ROOT(24, 0), 8);
    BYTES(MPI_Scatterv(out, AT_ROOT(counts, NULL), places, MPI_INT, in, counts[rank], MPI_INT, 1,
                       WORLD),
          AT_ROOT(24, 0), own);
    REQUIRE(in[0] == 100 + places[rank]);
}

static void unrooted(void)
{
    const int64_t own = 4L * counts[rank];
    const int mine[] = {counts[rank], counts[rank], counts[rank]}, ones[] = {1, 1, 1};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE};
    const MPI_Datatype my_types[] = {types[rank], types[rank], types[rank]};
    NOTHING(MPI_Barrier(WORLD));
    BYTES(MPI_Allreduce(out, in, 3, MPI_INT, MPI_SUM, WORLD), 12, 12);
    REQUIRE(in[1] == 303);
    BYTES(MPI_Scan(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, WORLD), 4, 4);
    BYTES(MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD), 4, rank ? 4 : 0);
    BYTES(MPI_Allgather(out, 2, MPI_INT, in, 2, MPI_INT, WORLD), 8, 24);
    BYTES(MPI_Allgatherv(MPI_IN_PLACE, 0, NO_TYPE, in, counts, places, MPI_INT, WORLD), own, 24);
    BYTES(MPI_Alltoall(MPI_IN_PLACE, 0, NO_TYPE, in, 2, MPI_INT, WORLD), 24, 24);
    BYTES(MPI_Alltoallv(out, counts, places, MPI_INT, in, mine, places, MPI_INT, WORLD), 24,
          3 * own);
    BYTES(MPI_Alltoallw(out, ones, places, types, in, ones, places, my_types, WORLD), 11,
          rank == 2 ? 24 : 3 * (rank + 1));
    BYTES(MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD), 24, own);
    BYTES(MPI_Reduce_scatter_block(out, in, 2, MPI_INT, MPI_SUM, WORLD), 24, 8);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few ways to start a request
static void with_requests(void)
{
    MPI_Request requests[2];
    NOTHING(MPI_Ibarrier(WORLD, &requests[0]));
    BYTES(MPI_Iallgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, WORLD,
                          &requests[1]),
          4L * counts[rank], 24);
    NOTHING(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
#if MPI_VERSION >= 4
    const MPI_Count large[] = {1, 2, 3};
    const MPI_Aint far[] = {0, 8, 16};
    BYTES(MPI_Allgatherv_c(out, large[rank], MPI_INT, in, large, far, MPI_INT, WORLD),
          4 * large[rank], 24);
    NOTHING(MPI_Allreduce_init(out, in, 4, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]));
#elif OMPI_MAJOR_VERSION >= 5
    NOTHING(MPI_Allreduce_init(out, in, 4, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]));
#else
    NOTHING(MPIX_Allreduce_init(out, in, 4, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]));
#endif
    BYTES(MPI_Start(&requests[0]), 16, 16);
    NOTHING(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    NOTHING(MPI_Request_free(&requests[0]));
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

/* Each communicator may get the handle of the one before. */
static void neighbors(void)
{
    MPI_Comm comm;
    const int64_t sides = rank == 1 ? 2 : 1;
    NOTHING(MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &comm));
    BYTES(MPI_Neighbor_allgather(out, 2, MPI_INT, in, 2, MPI_INT, comm), 8, 8 * sides);
    BYTES(MPI_Neighbor_alltoallv(out, counts, places, MPI_INT, in, ((int[]){2, 1}), places, MPI_INT,
                                 comm),
          (rank > 0 ? 4 : 0) + (rank < 2 ? 8 : 0), (rank > 0 ? 8 : 0) + (rank < 2 ? 4 : 0));
    NOTHING(MPI_Comm_free(&comm));
    /* Rank 0 sends to the others. */
    NOTHING(MPI_Dist_graph_create_adjacent(WORLD, rank > 0, (int[]){0}, MPI_UNWEIGHTED,
                                           rank ? 0 : 2, ((int[]){1, 2}), MPI_UNWEIGHTED,
                                           MPI_INFO_NULL, 0, &comm));
    BYTES(MPI_Neighbor_alltoall(out, 3, MPI_INT, in, 3, MPI_INT, comm), rank ? 0 : 24,
          rank ? 12 : 0);
    NOTHING(MPI_Comm_free(&comm));
}

/* Ranks 0 and 1 are one side, and rank 2 the other. */
static void two_sides(void)
{
    MPI_Comm side, both;
    const int64_t n_others = rank < 2 ? 1 : 2;
    const int root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
    NOTHING(MPI_Comm_split(WORLD, rank / 2, 0, &side));
    BYTES(MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, side), 4, rank < 2 ? 8 : 4);
    NOTHING(MPI_Intercomm_create(side, 0, WORLD, rank < 2 ? 2 : 0, 40, &both));
    BYTES(MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, both), 4, 4 * n_others);
    BYTES(MPI_Bcast(in, 3, MPI_INT, root, both), rank == 0 ? 12 : 0, rank == 2 ? 12 : 0);
    BYTES(MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, root, both), rank == 2 ? 8 : 0,
          rank == 0 ? 8 : 0);
    NOTHING(MPI_Comm_free(&both));
    NOTHING(MPI_Comm_free(&side));
}

void call_collectives(void)
{
    rooted();
    unrooted();
    with_requests();
    neighbors();
    two_sides();
}
