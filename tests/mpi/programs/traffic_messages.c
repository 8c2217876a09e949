#include "traffic.h"

#include <string.h>

#define PART "messages"
#define IGNORE MPI_STATUS_IGNORE
#define MANY 200

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few ways to complete a request

/* To the next rank. The request needs no wait, since the program goes on only after the receive. */
static void give(int count, int tag)
{
    MPI_Request request;
    PMPI_Isend(out, count, MPI_INT, next, tag, WORLD, &request);
    PMPI_Request_free(&request);
}

static void blocking(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Message message;
    int count = 0, flag = 0;
    PMPI_Irecv(in, 64, MPI_INT, previous, 1, WORLD, &request);
    MOVES(MPI_Ssend(out, 5, MPI_INT, next, 1, WORLD), 20, 0, 1, 0);
    PMPI_Wait(&request, IGNORE);
    MOVES(MPI_Send(out, 3, MPI_INT, next, 2, WORLD), 12, 0, 1, 0);
    MOVES(MPI_Recv(in, 64, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &status), 0, 12, 0, 1);
    MPI_Get_count(&status, MPI_INT, &count);
    REQUIRE(count == 3 && status.MPI_SOURCE == previous && in[2] == 100 * previous + 2);
    give(0, 3);
    MOVES(MPI_Recv(in, 64, MPI_INT, previous, 3, WORLD, IGNORE), 0, 0, 0, 1);
    NOTHING(MPI_Send(out, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    NOTHING(MPI_Recv(in, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE));
    MOVES(MPI_Sendrecv(out, rank + 1, MPI_DOUBLE, next, 4, in, 32, MPI_DOUBLE, previous, 4, WORLD,
                       IGNORE),
          8L * (rank + 1), 8L * (previous + 1), 1, 1);
    MOVES(MPI_Sendrecv_replace(in, 2, MPI_INT, rank ? rank - 1 : MPI_PROC_NULL, 5,
                               rank < 2 ? next : MPI_PROC_NULL, 5, WORLD, IGNORE),
          rank ? 8 : 0, rank < 2 ? 8 : 0, rank > 0, rank < 2);
    NOTHING(MPI_Iprobe(previous, 99, WORLD, &flag, IGNORE));
    give(7, 6);
    NOTHING(MPI_Probe(previous, 6, WORLD, IGNORE));
    NOTHING(MPI_Mprobe(previous, 6, WORLD, &message, IGNORE));
    MOVES(MPI_Mrecv(in, 64, MPI_INT, &message, IGNORE), 0, 28, 0, 1);
    give(2, 7);
    for (flag = 0; !flag;)
        NOTHING(MPI_Improbe(previous, 7, WORLD, &flag, &message, &status));
    NOTHING(MPI_Imrecv(in, 64, MPI_INT, &message, &request));
    MOVES(MPI_Wait(&request, IGNORE), 0, 8, 0, 1);
}

static void post_two(MPI_Request requests[3], int tag)
{
    requests[0] = MPI_REQUEST_NULL;
    NOTHING(MPI_Irecv(in, 32, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[1]));
    MOVES(MPI_Issend(out, 6, MPI_INT, next, tag, WORLD, &requests[2]), 24, 0, 1, 0);
}

static void completions(void)
{
    MPI_Request requests[MANY];
    MPI_Status statuses[3];
    int index = 0, flag = 0, n = 0, indices[3];
    post_two(requests, 10);
    MOVES(MPI_Waitall(3, requests, statuses), 0, 24, 0, 1);
    REQUIRE(statuses[1].MPI_SOURCE == previous && requests[1] == MPI_REQUEST_NULL);
    for (post_two(requests, 11); index != MPI_UNDEFINED;)
        MOVES(MPI_Waitany(3, requests, &index, IGNORE), 0, index == 1 ? 24 : 0, 0, index == 1);
    for (post_two(requests, 12); n != MPI_UNDEFINED;) {
        const bool was_open = requests[1] != MPI_REQUEST_NULL;
#define ARRIVED (was_open && requests[1] == MPI_REQUEST_NULL)
        MOVES(MPI_Waitsome(3, requests, &n, indices, MPI_STATUSES_IGNORE), 0, ARRIVED ? 24 : 0, 0,
              ARRIVED);
    }
    for (post_two(requests, 13), n = 0; n != MPI_UNDEFINED;) {
        const bool was_open = requests[1] != MPI_REQUEST_NULL;
        MOVES(MPI_Testsome(3, requests, &n, indices, statuses), 0, ARRIVED ? 24 : 0, 0, ARRIVED);
    }
    for (post_two(requests, 14); !flag;)
        MOVES(MPI_Testall(3, requests, &flag, MPI_STATUSES_IGNORE), 0, flag ? 24 : 0, 0, flag);
    for (post_two(requests, 15), flag = 0; !flag || index != MPI_UNDEFINED;)
        MOVES(MPI_Testany(3, requests, &index, &flag, IGNORE), 0, index == 1 ? 24 : 0, 0,
              index == 1);
    for (post_two(requests, 16), flag = 0; !flag;)
        MOVES(MPI_Test(&requests[1], &flag, IGNORE), 0, flag ? 24 : 0, 0, flag);
    NOTHING(MPI_Wait(&requests[2], IGNORE));

    static int buffers[MANY];
    for (int i = 0; i < MANY; i += 2) {
        NOTHING(MPI_Irecv(&buffers[i], 2, MPI_INT, rank, 17, WORLD, &requests[i]));
        MOVES(MPI_Isend(out, 1, MPI_INT, rank, 17, WORLD, &requests[i + 1]), 4, 0, 1, 0);
    }
    MOVES(MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE), 0, 4 * MANY / 2, 0, MANY / 2);
}

static void unusual_ends(void)
{
    MPI_Request request;
    MPI_Status status;
    int flag = 0;
    NOTHING(MPI_Irecv(in, 8, MPI_INT, previous, 20, WORLD, &request));
    NOTHING(MPI_Cancel(&request));
    NOTHING(MPI_Wait(&request, &status));
    MPI_Test_cancelled(&status, &flag);
    REQUIRE(flag);
    NOTHING(MPI_Irecv(in, 8, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request));
    NOTHING(MPI_Wait(&request, IGNORE));

    /* The type and the communicator go before the receive ends, and others get their handles. */
    for (int blocks = 2; blocks < 4; blocks++) {
        MPI_Datatype type;
        MPI_Comm comm;
        MPI_Request sending;
        PMPI_Comm_dup(WORLD, &comm);
        MPI_Type_vector(blocks, 1, 3, MPI_INT, &type);
        MPI_Type_commit(&type);
        NOTHING(MPI_Irecv(in, 4, type, previous, 21, comm, &request));
        MOVES(MPI_Isend(out, 1, type, next, 21, comm, &sending), 4L * blocks, 0, 1, 0);
        NOTHING(MPI_Request_free(&sending));
        MPI_Type_free(&type);
        PMPI_Barrier(comm);
        NOTHING(MPI_Comm_free(&comm));
        MOVES(MPI_Wait(&request, IGNORE), 0, 4L * blocks, 0, 1);
    }
}

static void persistent(void)
{
    MPI_Request requests[2];
    NOTHING(MPI_Recv_init(in, 64, MPI_INT, previous, 30, WORLD, &requests[0]));
    NOTHING(MPI_Send_init(out, 9, MPI_INT, next, 30, WORLD, &requests[1]));
    for (int i = 0; i < 2; i++) {
        MOVES(MPI_Startall(2, requests), 36, 0, 1, 0);
        MOVES(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), 0, 36, 0, 1);
        NOTHING(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    }
    for (int i = 0; i < 2; i++)
        NOTHING(MPI_Request_free(&requests[i]));
#if MPI_VERSION >= 4
    NOTHING(MPI_Precv_init(in, 2, 5, MPI_INT, previous, 31, WORLD, MPI_INFO_NULL, &requests[0]));
    NOTHING(MPI_Psend_init(out, 2, 5, MPI_INT, next, 31, WORLD, MPI_INFO_NULL, &requests[1]));
    MOVES(MPI_Start(&requests[0]), 0, 40, 0, 1);
    MOVES(MPI_Start(&requests[1]), 40, 0, 1, 0);
    NOTHING(MPI_Pready_range(0, 1, requests[1]));
    NOTHING(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2; i++)
        NOTHING(MPI_Request_free(&requests[i]));
    MOVES(MPI_Send_c(out, 3, MPI_INT, next, 32, WORLD), 12, 0, 1, 0);
    MOVES(MPI_Recv_c(in, 64, MPI_INT, previous, 32, WORLD, IGNORE), 0, 12, 0, 1);
#endif
}

static int n_errors;

static void count_error(MPI_Comm *comm, int *code, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm;
    (void)code;
    n_errors++;
}

/* Errors are still fatal in the world, where a question about a bad handle would go. */
static void errors(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    PMPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    FAILS(MPI_ERR_TYPE, MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, comm));
    FAILS(MPI_ERR_RANK, MPI_Isend(out, 1, MPI_INT, 77, 0, comm, &requests[0]));
    FAILS(MPI_ERR_ROOT, MPI_Bcast(out, 1, MPI_INT, 77, comm));
    REQUIRE(n_errors == 3);

    MPI_Comm_set_errhandler(WORLD, handler); /* which is where MPICH tells of a request's error */
    for (int tag = 0; tag < 2; tag++)
        PMPI_Send(out, 4, MPI_INT, next, tag, comm);
    NOTHING(MPI_Irecv(in, 8, MPI_INT, previous, 0, comm, &requests[0]));
    NOTHING(MPI_Irecv(in + 8, 2, MPI_INT, previous, 1, comm, &requests[1]));
    CHECKED(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses), 0, 16, 0, 1);
    REQUIRE(n_errors == 4 && statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR);

    /* Open MPI overlooks this error if it is given statuses. */
    PMPI_Send(out, 4, MPI_INT, next, 2, comm);
    NOTHING(MPI_Recv_init(in, 2, MPI_INT, previous, 2, comm, &requests[0]));
    NOTHING(MPI_Start(&requests[0]));
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(1, requests, MPI_STATUSES_IGNORE));
    REQUIRE(n_errors == 5);

#if OMPI_MAJOR_VERSION == 4
    /* Version 5 overlooks this one unless it is given statuses, so none are slipped in. */
    for (int tag = 3; tag < 5; tag++)
        PMPI_Send(out, 4, MPI_INT, next, tag, comm);
    PMPI_Probe(previous, 4, comm, IGNORE);
    NOTHING(MPI_Irecv(in, 8, MPI_INT, previous, 3, comm, &requests[0]));
    NOTHING(MPI_Irecv(in + 8, 2, MPI_INT, previous, 4, comm, &requests[1]));
    FAILS(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    REQUIRE(n_errors == 6);
#endif
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void call_messages(void)
{
    blocking();
    completions();
    unusual_ends();
    persistent();
    errors();
}
