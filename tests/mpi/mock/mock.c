/*
 * An MPI of one rank, with the MPI 5 ABI; or with UNKNOWN, one that does not say which it has and
 * ends the program at any question. A receive gets the size of the last send, and no data.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

#define DEFINE(name, parameters)                                                                   \
    __attribute__((weak, alias("PMPI_" #name))) int MPI_##name parameters;                         \
    int PMPI_##name parameters

static struct MPI_ABI_Handle {
    enum {
        FREE,
        RECEIVE,
        SEND,
        PERSISTENT
    } use;
    int bytes;
} pool[8];
static int stage, last_bytes;
void (*mock_error_handler)(void);

static int make_request(int use, int count, MPI_Request *request)
{
    for (*request = pool; (*request)->use != FREE;)
        ++*request;
    **request = (struct MPI_ABI_Handle){use, 4 * count};
    return 0;
}

DEFINE(Init, (int *argc, char ***argv))
{
    return stage++;
}

DEFINE(Finalize, (void))
{
    return stage++ != 1;
}

DEFINE(Barrier, (MPI_Comm comm))
{
    if (comm != MPI_COMM_WORLD && mock_error_handler)
        mock_error_handler();
    return comm != MPI_COMM_WORLD;
}

DEFINE(Allreduce,
       (const void *from, void *to, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm))
{
    memcpy(to, from, 4 * (size_t)count);
    return MPI_Barrier(comm); /* as real ones call themselves */
}

DEFINE(Irecv, (void *to, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request *request))
{
    return make_request(RECEIVE, count, request);
}

DEFINE(Isend, (const void *from, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request *request))
{
    last_bytes = rank == MPI_PROC_NULL ? last_bytes : 4 * count;
    return make_request(SEND, count, request);
}

DEFINE(Send_init, (const void *from, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
                   MPI_Request *request))
{
    return make_request(PERSISTENT, count, request);
}

DEFINE(Start, (MPI_Request * request))
{
    last_bytes = (*request)->bytes;
    return 0;
}

/* The status of a send is undefined, so here it looks like that of a huge message. */
DEFINE(Waitall, (int count, MPI_Request *requests, MPI_Status *statuses))
{
    for (int i = 0; i < count; i++) {
        if (requests[i] == MPI_REQUEST_NULL)
            continue;
        if (statuses)
            statuses[i] =
                (MPI_Status){.MPI_internal[3] = requests[i]->use == RECEIVE ? last_bytes : 1000000};
        if (requests[i]->use != PERSISTENT) {
            requests[i]->use = FREE;
            requests[i] = MPI_REQUEST_NULL;
        }
    }
    return 0;
}

/* ---- Questions ---- */

#ifdef UNKNOWN
#define ANSWER(place, value) return abort(), 0
#else
#define ANSWER(place, value) return *(place) = (value), 0

int PMPI_Abi_get_version(int *major, int *minor)
{
    *minor = 0;
    ANSWER(major, 1);
}
#endif

int PMPI_Initialized(int *flag)
{
    ANSWER(flag, stage > 0);
}

int PMPI_Finalized(int *flag)
{
    ANSWER(flag, stage > 1);
}

int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    ANSWER(rank, 0);
}

int PMPI_Comm_size(MPI_Comm comm, int *size)
{
    ANSWER(size, comm == MPI_COMM_WORLD);
}

int PMPI_Type_size_c(MPI_Datatype type, int64_t *size)
{
    ANSWER(size, type == MPI_INT ? 4 : -1);
}

int PMPI_Get_count_c(const MPI_Status *status, MPI_Datatype type, int64_t *count)
{
    ANSWER(count, type == MPI_BYTE ? status->MPI_internal[3] : -1);
}
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
