/* What the collector needs of MPI to reduce a job's results, and the MPI adapter gives it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JOB_TRANSPORT "cali_mpi_transport_1" /* the adapter's struct job_transport */

/* A global by which the adapter tells any recorder its process's place in MPI_COMM_WORLD. */
#define JOB_PLACE_NAME "cali-bpf.mpi.place"
#define JOB_PLACE(rank, size) ((uint64_t)(size) << 32 | (uint32_t)(rank))

/* A communicator that the program never sees. */
struct job_link;

struct job_transport {
    /* False unless MPI is initialized, not finalized, and known. For any thread. */
    bool (*world)(int *rank, int *size);

    /* Collective over the program's MPI_Comm at that address. NULL if it fails. */
    struct job_link *(*open)(const void *communicator, int *rank, int *size);
    /* The same over the world, once the program has made its last call. Some ranks may never call
     * this, so it gives up when `is_patient` says so. */
    struct job_link *(*open_at_end)(bool (*is_patient)(void), int *rank, int *size);
    void (*close)(struct job_link *link);

    /* Both fail after minutes, and from then on at once. The caller frees what it receives. */
    bool (*send)(struct job_link *link, int to, const char *bytes, size_t size);
    char *(*receive)(struct job_link *link, int from, size_t *size);
};
