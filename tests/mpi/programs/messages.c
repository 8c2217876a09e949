/* Messages of known sizes, for one rank, which sends them to itself. */
#include <caliper/cali.h>
#include <mpi.h>

static int out[100], in[3][100];

int main(int argc, char **argv)
{
    int rank = 0, size = 0, position = 0;
    MPI_Datatype pair;
    MPI_Request requests[6];
    MPI_Init(&argc, &argv);
    CALI_MARK_BEGIN("main");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Type_size(pair, &size);
    MPI_Pack(out, 3, pair, in, sizeof in, &position, MPI_COMM_WORLD);
    const double began = MPI_Wtime();
    for (int n = 0; n <= 3; n++) {
        CALI_MARK_COMM_REGION_BEGIN("halo");
        for (int i = 0; i < n; i++) {
            MPI_Irecv(in[i], 50, pair, rank, i, MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(out, 10 * (i + 1), pair, rank, i, MPI_COMM_WORLD, &requests[n + i]);
        }
        // NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it ignores the count
        MPI_Waitall(2 * n, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(out, in, 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CALI_MARK_COMM_REGION_END("halo");
    }
    MPI_Type_free(&pair);
    const int is_right = size == 8 && position == 24 && MPI_Wtime() > began;
    CALI_MARK_END("main");
    MPI_Finalize();
    return !is_right;
}
