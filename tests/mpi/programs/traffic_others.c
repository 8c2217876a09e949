#include "traffic.h"

#define PART "others"
#define IGNORE MPI_STATUS_IGNORE

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few ways to start a request
static void one_sided(void)
{
    MPI_Win window;
    MPI_Request request;
    int *memory = NULL;
    NOTHING(MPI_Win_allocate(256, 4, MPI_INFO_NULL, WORLD, &memory, &window));
    NOTHING(MPI_Win_fence(0, window));
    MOVES(MPI_Put(out, 4, MPI_INT, next, 0, 4, MPI_INT, window), 16, 0, 1, 0);
    NOTHING(MPI_Put(out, 4, MPI_INT, MPI_PROC_NULL, 0, 4, MPI_INT, window));
    MOVES(MPI_Accumulate(out, 2, MPI_INT, next, 8, 2, MPI_INT, MPI_SUM, window), 8, 0, 1, 0);
    MOVES(MPI_Get(in, 3, MPI_INT, next, 16, 3, MPI_INT, window), 0, 12, 0, 1);
    NOTHING(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    REQUIRE(memory[3] == 100 * previous + 3);
    NOTHING(MPI_Win_lock_all(0, window));
    MOVES(MPI_Fetch_and_op(out, in, MPI_INT, next, 20, MPI_SUM, window), 4, 4, 1, 1);
    MOVES(MPI_Compare_and_swap(out, out + 1, in + 1, MPI_INT, next, 21, window), 8, 4, 1, 1);
    MOVES(MPI_Get_accumulate(out, 5, MPI_INT, in + 8, 5, MPI_INT, next, 24, 5, MPI_INT, MPI_NO_OP,
                             window),
          0, 20, 0, 1);
    MOVES(MPI_Rget_accumulate(out, 2, MPI_INT, in + 16, 2, MPI_INT, next, 32, 2, MPI_INT, MPI_SUM,
                              window, &request),
          8, 8, 1, 1);
    NOTHING(MPI_Wait(&request, IGNORE));
    NOTHING(MPI_Win_unlock_all(window));
    NOTHING(MPI_Win_free(&window));
}

/* These make many calls of MPI themselves. */
static void files(void)
{
    MPI_File file;
    MPI_Request request;
    const MPI_Offset own = 32L * rank;
    NOTHING(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    BYTES(MPI_File_write_at_all(file, own, out, 4, MPI_INT, IGNORE), 16, 0);
    BYTES(MPI_File_iwrite_at(file, own + 16, out, 4, MPI_INT, &request), 16, 0);
    NOTHING(MPI_Wait(&request, IGNORE));
    NOTHING(MPI_File_sync(file));
    PMPI_Barrier(WORLD);
    BYTES(MPI_File_read_at(file, own, in, 64, MPI_INT, IGNORE), 0, 96 - own);
    REQUIRE(in[1] == out[1]);
    NOTHING(MPI_File_iread_at(file, 0, in, 5, MPI_INT, &request));
    BYTES(MPI_Wait(&request, IGNORE), 0, 20);
    NOTHING(MPI_File_read_at_all_begin(file, own, in, 2, MPI_INT));
    BYTES(MPI_File_read_at_all_end(file, in, IGNORE), 0, 8);
    NOTHING(MPI_File_close(&file));
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

void call_others(void)
{
    one_sided();
    files();
}
