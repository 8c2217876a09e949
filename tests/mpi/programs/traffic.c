#include "traffic.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PART "main"
#define THREADS 3
#define ROUNDS 300

int rank, next, previous;
int out[64], in[64];
static FILE *expected;

void require(bool condition, const char *text, const char *place)
{
    if (condition)
        return;
    fprintf(stderr, "rank %d, %s: not as it should be: %s\n", rank, place, text);
    PMPI_Abort(WORLD, 1);
}

void expect(const char *place, const char *call, int64_t bytes_sent, int64_t bytes_received,
            int64_t messages_sent, int64_t messages_received)
{
    fprintf(expected, "%s%s%.*s %ld %ld %ld %ld\n", place, *place ? "/" : "",
            (int)strcspn(call, "("), call, bytes_sent, bytes_received, messages_sent,
            messages_received);
}

/* Each has messages of its own size, and gets the handles that the others have just given up. */
static void *exchange(void *number)
{
    const int tag = (int)(intptr_t)number;
    int buffer[64];
    for (int i = 0; i < ROUNDS; i++) {
        MPI_Request requests[2];
        MPI_Datatype type;
        MPI_Type_contiguous(tag, MPI_INT, &type);
        MPI_Type_commit(&type);
        NOTHING(MPI_Irecv(buffer, 64, MPI_INT, rank, tag, WORLD, &requests[0]));
        MOVES(MPI_Issend(out, 1, type, rank, tag, WORLD, &requests[1]), 4L * tag, 0, 1, 0);
        MPI_Type_free(&type);
        MOVES(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), 0, 4L * tag, 0, 1);
    }
    return NULL;
}

static void call_from_threads(void)
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, exchange, (void *)(i + 1)) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* With an argument, threads make the calls, on any number of ranks. */
int main(int argc, char **argv)
{
    const int level = argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(WORLD, &rank);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    for (int i = 0; i < 64; i++)
        out[i] = 100 * rank + i;
    char name[32];
    snprintf(name, sizeof name, "expected.%d", rank);
    expected = fopen(name, "w");
    REQUIRE(expected && provided >= level && MPI_Wtime() >= 0);
    if (level == MPI_THREAD_MULTIPLE) {
        call_from_threads();
    } else {
        call_messages();
        call_collectives();
        call_others();
    }
    expect("", "MPI_Init_thread", 0, 0, 0, 0);
    expect("", "MPI_Finalize", 0, 0, 0, 0);
    return MPI_Finalize() | fclose(expected);
}
