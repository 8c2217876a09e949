/* Rank r's thread t works for 30 (r + 1) (t + 1) ms, and tells how long that took. */
#include <caliper/cali.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int omp_get_thread_num(void);
double omp_get_wtime(void);

int main(int argc, char **argv)
{
    int rank, provided;
    double work_s[2], all_s[4];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    cali_config_set("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    CALI_MARK_BEGIN("solve");
#pragma omp parallel num_threads(2)
    {
        const int thread = omp_get_thread_num();
        const double start_s = omp_get_wtime();
        CALI_MARK_BEGIN("work");
        usleep(30000 * (rank + 1) * (thread + 1));
        CALI_MARK_END("work");
        work_s[thread] = omp_get_wtime() - start_s;
    }
    MPI_Allgather(work_s, 2, MPI_DOUBLE, all_s, 2, MPI_DOUBLE, MPI_COMM_WORLD);
    CALI_MARK_END("solve");
    for (int i = 0; i < 4 && rank == 0; i++)
        printf("work%d %.0f\n", i, all_s[i] * 1e9);
    return MPI_Finalize();
}
