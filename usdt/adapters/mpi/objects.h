/*
 * What MPI says of types, communicators and statuses. It is asked only of handles that it has just
 * accepted: a question about a bad one would go to another error handler, and may end the program.
 */
#pragma once

#include "usdt/adapters/mpi/functions.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* Identifies the MPI, and finds the functions to ask it with. False if it is an unknown one. */
bool cali_mpi_open(void);
/* Between MPI_Init and MPI_Finalize. */
bool cali_mpi_is_running(void);
/* Drops the lock, if that is so and the program may not call MPI from two threads at once. */
void cali_mpi_learn_threading(void);
/* For good: each session has a thread level of its own. */
void cali_mpi_note_session(void);
int cali_mpi_error_class(int error);

/* Within each of Open MPI's request objects. */
struct request_status {
    int source, tag, error, is_cancelled;
    size_t bytes;
    uintptr_t completion; /* 1 once it is complete */
};

/* Its offset, once MPI is initialized; 0 if that is not known. */
size_t cali_mpi_find_request_status(void);
/* Has Open MPI report the errors of completed requests, and gives what its MPI_Waitall would. */
int cali_mpi_raise_request_errors(int n, void *requests);

static inline size_t hash_handle(mpi_handle handle, unsigned bits)
{
    return handle * 0x9e3779b97f4a7c15ULL >> (64 - bits);
}

/* ---- The lock of all the adapter's tables. It is never held during the program's call ---- */

extern bool cali_mpi_is_threaded;
extern pthread_mutex_t cali_mpi_lock;

static inline bool lock_tables(void)
{
    const bool is_threaded = __atomic_load_n(&cali_mpi_is_threaded, __ATOMIC_RELAXED);
    if (is_threaded)
        pthread_mutex_lock(&cali_mpi_lock);
    return is_threaded;
}

static inline void unlock_tables(const bool *is_locked)
{
    if (*is_locked)
        pthread_mutex_unlock(&cali_mpi_lock);
}

/* To the end of the scope. */
#define LOCKED_UNLESS(is_alone)                                                                    \
    __attribute__((cleanup(unlock_tables), unused)) const bool locked_ =                           \
        !(is_alone) && lock_tables()
#define LOCKED LOCKED_UNLESS(false)

/* ---- Handles that have gone ---- */

extern uint32_t cali_mpi_frees;
/* Before it is freed; and for a new one, which may have been another's. Not only under the lock. */
void cali_mpi_note_free(mpi_handle handle);
bool cali_mpi_search_frees(mpi_handle handle, uint32_t since);

static inline uint32_t count_frees(void)
{
    return __atomic_load_n(&cali_mpi_frees, __ATOMIC_ACQUIRE);
}

/* Rarely also if two others with its hash were. */
static inline bool is_freed(mpi_handle handle, uint32_t since)
{
    return __builtin_expect(count_frees() != since, 0) && cali_mpi_search_frees(handle, since);
}

/* Counts a loss, of traffic that cannot be known. Its text in losses.def has the causes. */
void cali_mpi_lose_traffic(void);

/* ---- Under the lock ---- */

#define TYPE_BITS 6

/* Only predefined ones: a library may free any other unseen, and MPI then reuses its handle. */
extern struct known_type {
    mpi_handle handle;
    uint64_t size;
} cali_mpi_types[1 << TYPE_BITS];

uint64_t cali_mpi_ask_type_size(mpi_handle type, uint32_t since);

/* `since` is cali_mpi_frees from before the call that accepted the type. */
static inline uint64_t type_size(mpi_handle type, uint32_t since)
{
    const struct known_type *known = &cali_mpi_types[hash_handle(type, TYPE_BITS)];
    return known->handle == type ? known->size : cali_mpi_ask_type_size(type, since);
}

struct neighbors {
    int n_in, n_out;
    uint64_t absent; /* bits of those that lie beyond the edge of a Cartesian grid */
};

#define KNOWN_PEERS 32

struct members {
    struct group group;
    int rank, size;
    int n_peers; /* of an intercommunicator, the other side's size */
    bool is_inter, has_neighbors;
    struct neighbors neighbors;
    struct {
        int rank_plus_one, world_rank;
    } peers[KNOWN_PEERS];
};

/* Valid until the next question. NULL if it has been freed. */
struct members *cali_mpi_members(const struct group *group);
const struct neighbors *cali_mpi_neighbors(struct members *members);

/* ---- Statuses ---- */

bool cali_mpi_ask_status(const int *status, uint64_t *bytes);

// NOLINTBEGIN(clang-analyzer-core.*): MPI fills a status in, given its address as an integer

/* False if the request was cancelled. The standard ABI hides both facts. */
static inline bool read_status(const int *status, uint64_t *bytes)
{
    const uint32_t *words = (const uint32_t *)status;
    if (cali_mpi_abi.family == MPI_MPICH) {
        *bytes = words[0] | (uint64_t)(words[1] >> 1) << 32;
        return !(words[1] & 1);
    }
    if (cali_mpi_abi.family == MPI_OPEN_MPI) {
        *bytes = words[4] | (uint64_t)words[5] << 32;
        return !words[3];
    }
    return cali_mpi_ask_status(status, bytes);
}

/* Adds the part of an operation that its status tells, and gives the peer; or a negative number. */
INLINE int count_end(struct traffic *traffic, const struct operation *operation, const int *status)
{
    if (operation->in_status == IN_STATUS_NOTHING)
        return operation->peer;
    uint64_t bytes = 0;
    if (operation->in_status == IN_STATUS_FILE_BYTES) {
        read_status(status, &bytes); /* the rest of a file's status is undefined */
        traffic->bytes_received += bytes;
        return -1;
    }
    const int source = status[cali_mpi_abi.source_word];
    if (operation->in_status == IN_STATUS_SOURCE)
        return source;
    if (!read_status(status, &bytes) || source < 0)
        return -1;
    traffic->bytes_received += bytes;
    traffic->messages_received++;
    return source;
}
// NOLINTEND(clang-analyzer-core.*)

#pragma GCC visibility pop
