/*
 * Heat spreading through a plate, by Jacobi iteration on several threads.
 *
 *   cc -O2 heat.c $(pkg-config --cflags --libs cali-usdt) -o heat
 *   ./heat [STEPS]
 *
 * In a report, `relax` is CPU time, `barrier` is waiting for the other threads, `copy` is page
 * faults on fresh memory, and `store` is waiting for a slow device.
 */
#include <caliper/cali.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
    SIZE = 512,
    THREADS = 2,
    STEPS_A_CHECKPOINT = 100
};

typedef double plate[SIZE][SIZE];

static plate plates[2];
static pthread_barrier_t barrier;
static long steps = 2000;

static void relax(plate to, plate from, int first_row, int end_row)
{
    CALI_MARK_FUNCTION_BEGIN;
    for (int y = first_row; y < end_row; y++)
        for (int x = 1; x < SIZE - 1; x++)
            to[y][x] = (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) / 4;
    CALI_MARK_FUNCTION_END;
}

static void checkpoint(plate state)
{
    CALI_MARK_FUNCTION_BEGIN;
    void *copy =
        mmap(NULL, sizeof(plate), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED) {
        CALI_WRAP_STATEMENT("copy", memcpy(copy, state, sizeof(plate)));

        CALI_MARK_BEGIN("store");
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL); /* stands for the device */
        CALI_MARK_END("store");
        munmap(copy, sizeof(plate));
    }
    CALI_MARK_FUNCTION_END;
}

static void *solve(void *argument)
{
    const int rank = *(const int *)argument;
    const int first_row = 1 + (SIZE - 2) * rank / THREADS;
    const int end_row = 1 + (SIZE - 2) * (rank + 1) / THREADS;

    CALI_MARK_PHASE_BEGIN("solve");
    CALI_MARK_LOOP_BEGIN(time_loop, "time step");
    for (long step = 0; step < steps; step++) {
        CALI_MARK_ITERATION_BEGIN(time_loop, step);
        relax(plates[(step + 1) % 2], plates[step % 2], first_row, end_row);
        if (rank == 0 && step % STEPS_A_CHECKPOINT == 0)
            checkpoint(plates[step % 2]);

        CALI_MARK_COMM_REGION_BEGIN("barrier");
        pthread_barrier_wait(&barrier);
        CALI_MARK_COMM_REGION_END("barrier");
        CALI_MARK_ITERATION_END(time_loop);
    }
    CALI_MARK_LOOP_END(time_loop);
    CALI_MARK_PHASE_END("solve");
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && (steps = strtol(argv[1], NULL, 10)) <= 0)) {
        fprintf(stderr, "usage: %s [STEPS]\n", argv[0]);
        return 2;
    }

    CALI_MARK_PHASE_BEGIN("set up");
    for (int y = 0; y < SIZE; y++)
        for (int x = 0; x < SIZE; x++)
            plates[0][y][x] = plates[1][y][x] = y == 0 ? 100 : 20;
    pthread_barrier_init(&barrier, NULL, THREADS);
    CALI_MARK_PHASE_END("set up");

    pthread_t threads[THREADS];
    int ranks[THREADS];
    for (int rank = 0; rank < THREADS; rank++) {
        ranks[rank] = rank;
        const int error = pthread_create(&threads[rank], NULL, solve, &ranks[rank]);
        if (error) {
            fprintf(stderr, "cannot start a thread: %s\n", strerror(error));
            return 1;
        }
    }
    for (int rank = 0; rank < THREADS; rank++)
        pthread_join(threads[rank], NULL);

    printf("%.1f degrees, 10 rows from the hot edge\n", plates[steps % 2][10][SIZE / 2]);
    return 0;
}
