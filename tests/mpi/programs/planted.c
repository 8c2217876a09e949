/*
 * usage: planted collective|receive steady|moving sleep|spin STEPS
 * In each step one rank is late, in "flux". The ranks share a clock here, so the program can work
 * out what a trace would show: it prints "caused-RANK NANOSECONDS" for each. That is no recorded
 * call.
 */
#include <caliper/cali.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORK_NS 5000000
#define DELAY_NS 60000000

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void pass(int64_t ns, bool spins)
{
    const int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ns;
    if (!spins)
        nanosleep(&(struct timespec){0, ns}, NULL);
    while (spins && now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
        ;
}

/* The second of a pair receives, and so is the only one that can wait. */
static void tell(const int64_t *entries_ns, int size, int steps, bool is_collective)
{
    const int group = is_collective ? size : 2;
    int64_t *caused_ns = calloc(size, sizeof *caused_ns);
    for (int step = 0; step < steps; step++) {
        for (int first = 0; first < size; first += group) {
            int last = first;
            for (int rank = first; rank < first + group; rank++)
                if (entries_ns[rank * steps + step] > entries_ns[last * steps + step])
                    last = rank;
            for (int rank = first + !is_collective; rank < first + group; rank++)
                caused_ns[last] +=
                    entries_ns[last * steps + step] - entries_ns[rank * steps + step];
        }
    }
    for (int rank = 0; rank < size; rank++)
        printf("caused-%d %lld\n", rank, (long long)caused_ns[rank]);
    free(caused_ns);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const bool is_collective = strcmp(argv[1], "collective") == 0;
    const bool moves = strcmp(argv[2], "moving") == 0, spins = strcmp(argv[3], "spin") == 0;
    const int steps = (int)strtol(argv[4], NULL, 10);
    int64_t *entries_ns = calloc((size_t)(size + 1) * steps, sizeof *entries_ns);

    MPI_Barrier(MPI_COMM_WORLD);
    for (int step = 0; step < steps; step++) {
        const int late = !moves          ? (is_collective ? size - 2 : rank - rank % 2)
                         : is_collective ? step % size
                                         : 2 * step % size;
        double value = 1, sum = 0;
        CALI_MARK_BEGIN("mesh");
        pass(WORK_NS, false);
        CALI_MARK_END("mesh");
        CALI_MARK_BEGIN("flux");
        if (rank == late)
            pass(DELAY_NS, spins);
        CALI_MARK_END("flux");
        entries_ns[step] = now_ns(CLOCK_MONOTONIC);
        if (is_collective)
            MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        else if (rank % 2 == 0)
            MPI_Send(&value, 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    PMPI_Gather(entries_ns, steps, MPI_INT64_T, entries_ns + steps, steps, MPI_INT64_T, 0,
                MPI_COMM_WORLD);
    if (rank == 0)
        tell(entries_ns + steps, size, steps, is_collective);
    free(entries_ns);
    return MPI_Finalize();
}
