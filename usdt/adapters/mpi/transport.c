/*
 * The messages of a job's reduction (tools/collector/job.h).
 *
 * A rank may have no recipe, and then knows nothing of us. Any message to it could match a wildcard
 * receive of the program's, and any collective could pair with the program's next. Only at
 * MPI_Finalize is there no next one. So the roll call is there, and is a barrier that does not
 * block: a rank that never joins it is not disturbed, and the others give up.
 */
#include "usdt/adapters/hooks.h"
#include "usdt/adapters/mpi/abi.h"
#include "usdt/collector.h"
#include "usdt/modules.h"

#include <caliper/cali.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PATIENCE_S 600 /* once all ranks are known to be there */
#define BUSY_TESTS 100
#define FIRST_NAP_NS 20000
#define LONGEST_NAP_NS 1000000
#define CHUNK_BYTES (1UL << 30)

/* MPI writes to these until a request completes, so a link that has failed is never freed. */
struct job_link {
    mpi_handle communicator, request;
    uint64_t size;
    char *bytes;
    bool (*is_patient)(void);
    bool has_failed;
    struct job_link *failed_before;
};

typedef int ask_int(mpi_handle communicator, int *answer);
typedef int start_transfer(void *bytes, int count, mpi_handle type, int peer, int tag,
                           mpi_handle communicator, void *request);

static struct mpi_abi abi;
static struct {
    int (*Initialized)(int *flag), (*Finalized)(int *flag);
    ask_int *Comm_rank, *Comm_size, *Comm_test_inter;
    int (*Ibarrier)(mpi_handle communicator, void *request);
    int (*Comm_idup)(mpi_handle communicator, void *copy, void *request);
    int (*Comm_dup)(mpi_handle communicator, void *copy);
    int (*Comm_set_errhandler)(mpi_handle communicator, mpi_handle handler);
    int (*Comm_free)(void *communicator);
    int (*Test)(void *request, int *flag, void *status);
    start_transfer *Isend, *Irecv;
} mpi;
static bool is_usable;

static void find_functions(void)
{
#define FIND(name) (mpi.name = cali_modules_find("PMPI_" #name))
    is_usable = mpi_abi_identify(&abi, cali_modules_find) && FIND(Initialized) && FIND(Finalized) &&
                FIND(Comm_rank) && FIND(Comm_size) && FIND(Comm_test_inter) && FIND(Ibarrier) &&
                FIND(Comm_idup) && FIND(Comm_dup) && FIND(Comm_set_errhandler) && FIND(Comm_free) &&
                FIND(Test) && FIND(Isend) && FIND(Irecv);
}

static bool world(int *rank, int *size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static uint64_t known; /* only the first two calls are for any thread at any level */
    int initialized = 0, finalized = 0;
    pthread_once(&once, find_functions);
    if (!is_usable || mpi.Initialized(&initialized) || !initialized || mpi.Finalized(&finalized) ||
        finalized)
        return false;
    uint64_t place = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!place) {
        if (mpi.Comm_rank(abi.comm_world, rank) || mpi.Comm_size(abi.comm_world, size))
            return false;
        __atomic_store_n(&known, place = JOB_PLACE(*rank, *size), __ATOMIC_RELAXED);
    }
    *rank = (int)(uint32_t)place;
    *size = (int)(place >> 32);
    return true;
}

static time_t now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec;
}

/* `started` is what the call that made the request gave. Naps leave the CPU to ranks that work. */
static bool complete(struct job_link *link, int started)
{
    static struct job_link *failed;
    const time_t until_s = now_s() + PATIENCE_S;
    long nap_ns = FIRST_NAP_NS;
    for (uint64_t tests = 0; started == MPI_SUCCESS; tests++) {
        int is_done = 0;
        struct mpi_status status;
        if (mpi.Test(&link->request, &is_done, &status) != MPI_SUCCESS)
            break;
        if (is_done)
            return true;
        if (tests < BUSY_TESTS)
            continue;
        if (link->is_patient ? !link->is_patient() : now_s() > until_s)
            break;
        nanosleep(&(struct timespec){.tv_nsec = nap_ns}, NULL);
        nap_ns = nap_ns < LONGEST_NAP_NS ? nap_ns + nap_ns / 4 : nap_ns;
    }
    link->has_failed = true;
    link->failed_before = failed;
    failed = link;
    return false;
}

static struct job_link *finish_opening(struct job_link *link, int *rank, int *size)
{
    link->is_patient = NULL;
    mpi.Comm_set_errhandler(link->communicator, abi.errors_return);
    mpi.Comm_rank(link->communicator, rank);
    mpi.Comm_size(link->communicator, size);
    return link;
}

static struct job_link *open_link(const void *communicator, int *rank, int *size)
{
    mpi_handle handle = 0;
    int is_inter = 0;
    if (!world(rank, size))
        return NULL;
    memcpy(&handle, communicator, abi.handle_size);
    struct job_link *link = calloc(1, sizeof *link);
    if (link && mpi.Comm_test_inter(handle, &is_inter) == MPI_SUCCESS && !is_inter &&
        mpi.Comm_dup(handle, &link->communicator) == MPI_SUCCESS)
        return finish_opening(link, rank, size);
    free(link);
    return NULL;
}

/* The first barrier may complete with ranks that have since given up; the second only without. */
static struct job_link *open_at_end(bool (*is_patient)(void), int *rank, int *size)
{
    struct job_link *link = world(rank, size) ? calloc(1, sizeof *link) : NULL;
    if (!link)
        return NULL;
    link->is_patient = is_patient;
    for (int barrier = 0; barrier < 2; barrier++)
        if (!complete(link, mpi.Ibarrier(abi.comm_world, &link->request)))
            return NULL;
    return complete(link, mpi.Comm_idup(abi.comm_world, &link->communicator, &link->request))
               ? finish_opening(link, rank, size)
               : NULL;
}

static void close_link(struct job_link *link)
{
    if (link->has_failed)
        return;
    mpi.Comm_free(&link->communicator);
    free(link);
}

static bool transfer(struct job_link *link, start_transfer *start, int peer, void *bytes,
                     size_t size)
{
    for (size_t done = 0; done < size && !link->has_failed; done += CHUNK_BYTES) {
        const int count = (int)(size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES);
        complete(link, start((char *)bytes + done, count, abi.byte, peer, 0, link->communicator,
                             &link->request));
    }
    return !link->has_failed;
}

static bool send_bytes(struct job_link *link, int to, const char *bytes, size_t size)
{
    if (link->has_failed || !(link->bytes = malloc(size + 1)))
        return false;
    memcpy(link->bytes, bytes, link->size = size);
    if (!transfer(link, mpi.Isend, to, &link->size, sizeof link->size) ||
        !transfer(link, mpi.Isend, to, link->bytes, size))
        return false;
    free(link->bytes);
    return true;
}

static char *receive_bytes(struct job_link *link, int from, size_t *size)
{
    if (!transfer(link, mpi.Irecv, from, &link->size, sizeof link->size) ||
        !(link->bytes = calloc(link->size + 1, 1)) ||
        !transfer(link, mpi.Irecv, from, link->bytes, link->size))
        return NULL;
    *size = link->size;
    return link->bytes;
}

__attribute__((visibility("default"))) extern const struct job_transport cali_mpi_transport_1;
const struct job_transport cali_mpi_transport_1 = {world,      open_link,  open_at_end,
                                                   close_link, send_bytes, receive_bytes};

static void tell_collector(enum job_event event)
{
    const int saved_errno = errno;
    const struct collector *collector = COLLECTOR_WITH(job_event);
    if (collector)
        collector->job_event(event);
    errno = saved_errno;
}

void cali_mpi_after_init(void)
{
    int rank, size;
    if (!world(&rank, &size))
        return;
    /* Quiet, it must make no mark: the program may have settings yet to give. */
    if (!cali_adapter_is_quiet)
        cali_set_uint(cali_create_attribute(JOB_PLACE_NAME, CALI_TYPE_UINT,
                                            CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS |
                                                CALI_ATTR_UNALIGNED | CALI_ATTR_HIDDEN),
                      JOB_PLACE(rank, size));
    tell_collector(JOB_BEGINS);
}

void cali_mpi_before_finalize(void)
{
    tell_collector(JOB_ENDS);
}
