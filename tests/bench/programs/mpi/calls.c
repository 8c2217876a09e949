/*
 * usage: bench-mpi reduce|exchange
 *        bench-mpi small-solver|large-solver FIFO
 * It has no marks. The first two, on one rank, make the same calls as MPI_ and as PMPI_, and answer
 * with the difference for one call. The solver, on two, answers with the time of one iteration.
 */
#include "tests/bench/programs/timing.h"

#include <math.h>
#include <mpi.h>
#include <string.h>

#ifdef WITH_CALIPER
#include <caliper/cali.h>
#endif

#define WORLD MPI_COMM_WORLD

static long size;
static double out[4], in[4];

#define LOOPS(prefix)                                                                              \
    static void prefix##reduce(void)                                                               \
    {                                                                                              \
        for (long i = 0; i < size; i++)                                                            \
            prefix##Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);                             \
    }                                                                                              \
    static void prefix##exchange(void)                                                             \
    {                                                                                              \
        MPI_Request requests[2];                                                                   \
        for (long i = 0; i < size; i++) {                                                          \
            prefix##Irecv(in, 4, MPI_DOUBLE, 0, 0, WORLD, &requests[0]);                           \
            prefix##Isend(out, 2, MPI_DOUBLE, 0, 0, WORLD, &requests[1]);                          \
            prefix##Waitall(2, requests, MPI_STATUSES_IGNORE);                                     \
        }                                                                                          \
    }
LOOPS(MPI_)
LOOPS(PMPI_)

static Timing time_added(void (*wrapped)(void), void (*bare)(void), long calls)
{
    const Timing without = time_operations(bare, calls), with = time_operations(wrapped, calls);
    return (Timing){with.ns - without.ns, with.waited_ns};
}

static Timing time_reduce(long n)
{
    size = n;
    return time_added(MPI_reduce, PMPI_reduce, n);
}

static Timing time_exchange(long n)
{
    size = n;
    return time_added(MPI_exchange, PMPI_exchange, 3 * n);
}

/* ---- Conjugate gradients for Poisson's equation. Each rank has a square, with a halo ---- */

#define MOST_SIDE 576
#define EACH_POINT                                                                                 \
    for (int i = 1; i <= side; i++)                                                                \
        for (int j = 1; j <= side; j++)

typedef double Grid[MOST_SIDE + 2][MOST_SIDE + 2];
static Grid solution, residual, direction, product;
static int rank, side;
static FILE *turns; /* rank 1 sleeps on this between rounds, while other jobs have the CPUs */

static double dot(Grid a, Grid b)
{
    double own = 0, all = 0;
    EACH_POINT
    own += a[i][j] * b[i][j];
    MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return all;
}

static void multiply(void)
{
    MPI_Request requests[2];
    MPI_Irecv(direction[rank ? 0 : side + 1], side + 2, MPI_DOUBLE, !rank, 0, WORLD, &requests[0]);
    MPI_Isend(direction[rank ? 1 : side], side + 2, MPI_DOUBLE, !rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EACH_POINT
    product[i][j] = 4 * direction[i][j] - direction[i - 1][j] - direction[i + 1][j] -
                    direction[i][j - 1] - direction[i][j + 1];
}

static void solve(void)
{
    EACH_POINT
    {
        solution[i][j] = 0;
        direction[i][j] = residual[i][j] = 1;
    }
    double square = 2.0 * side * side;
    for (long iteration = 0; iteration < size; iteration++) {
        multiply();
        const double step = square / dot(direction, product), before = square;
        EACH_POINT
        {
            solution[i][j] += step * direction[i][j];
            residual[i][j] -= step * product[i][j];
        }
        square = dot(residual, residual);
        EACH_POINT
        direction[i][j] = residual[i][j] + square / before * direction[i][j];
    }
    if (!isfinite(square) || solution[side / 2][side / 2] <= 0)
        MPI_Abort(WORLD, 1);
}

/* Elapsed time, since one rank's wait for a CPU is the other's wait in MPI. */
static Timing time_solver(long iterations)
{
    if (rank == 0 && (fwrite(&iterations, sizeof iterations, 1, turns) != 1 || fflush(turns)))
        MPI_Abort(WORLD, 1);
    size = iterations;
    PMPI_Barrier(WORLD);
    const Timing timing = time_operations(solve, iterations);
    return (Timing){timing.ns + timing.waited_ns, timing.waited_ns};
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
#ifdef WITH_CALIPER
    cali_init();
#endif
    MPI_Comm_rank(WORLD, &rank);
    if (argc < 2 || (argc > 2 && !(turns = fopen(argv[2], rank ? "r" : "w"))))
        return 2;
    side = strcmp(argv[1], "large-solver") == 0 ? MOST_SIDE : MOST_SIDE / 3;
    if (rank == 0)
        serve_rounds(turns                            ? time_solver
                     : strcmp(argv[1], "reduce") == 0 ? time_reduce
                                                      : time_exchange);
    for (long iterations; rank && turns && fread(&iterations, sizeof iterations, 1, turns) == 1;)
        time_solver(iterations);
    if (turns)
        fclose(turns);
    return MPI_Finalize();
}
