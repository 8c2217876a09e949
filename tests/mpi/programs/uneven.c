/* usage: uneven STEPS [unmarked]
 * In each step, thread T of rank R sleeps for (R + 1) * (T + 1) * 10 ms, and the ranks then reduce.
 * Each rank writes what it measured to measured.R: its elapsed time, that outside MPI, and the sum
 * of its threads' useful times. */
#include <caliper/cali.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static long long work(int rank)
{
    long long sum_ns = 0;
#pragma omp parallel reduction(+ : sum_ns)
    {
        const long long start_ns = now_ns();
        nanosleep(&(struct timespec){0, (rank + 1L) * (omp_get_thread_num() + 1) * 10000000}, NULL);
        sum_ns += now_ns() - start_ns;
    }
    return sum_ns;
}

int main(int argc, char **argv)
{
    int provided, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const long long start_ns = now_ns();
    long long useful_ns = 0, mpi_ns = 0;
    for (long step = strtol(argv[1], NULL, 10); step > 0; step--) {
        if (argc < 3)
            CALI_MARK_BEGIN("flux");
        useful_ns += work(rank);
        if (argc < 3)
            CALI_MARK_END("flux");
        int sum;
        mpi_ns -= now_ns();
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        mpi_ns += now_ns();
    }
    const long long elapsed_ns = now_ns() - start_ns;
    MPI_Finalize();

    char name[32];
    snprintf(name, sizeof name, "measured.%d", rank);
    FILE *out = fopen(name, "w");
    return !out ||
           fprintf(out, "%lld %lld %lld\n", elapsed_ns, elapsed_ns - mpi_ns, useful_ns) < 0 ||
           fclose(out) != 0;
}
