#include "usdt/adapters/mpi/objects.h"

#include "usdt/modules.h"

#define FREES_BITS 12
#define CACHE_BITS 7
#define LAST_STATUS_PLACE 128

struct mpi_abi cali_mpi_abi;
bool cali_mpi_is_threaded = true;
pthread_mutex_t cali_mpi_lock = PTHREAD_MUTEX_INITIALIZER;
struct known_type cali_mpi_types[1 << TYPE_BITS];

/* ---- The functions that we ask with. None of them is wrapped ---- */

// clang-format off
#define QUESTIONS(X) \
    X(Initialized, (int *)) X(Finalized, (int *)) X(Query_thread, (int *)) \
    X(Error_class, (int, int *)) X(Type_size, (mpi_handle, int *)) \
    X(Type_size_x, (mpi_handle, int64_t *)) X(Type_size_c, (mpi_handle, int64_t *)) \
    X(Get_count, (const int *, mpi_handle, int *)) X(Get_count_c, (const int *, mpi_handle, int64_t *)) \
    X(Test_cancelled, (const int *, int *)) \
    X(Comm_rank, (mpi_handle, int *)) X(Comm_size, (mpi_handle, int *)) \
    X(Comm_test_inter, (mpi_handle, int *)) X(Comm_remote_size, (mpi_handle, int *)) \
    X(Comm_group, (mpi_handle, void *)) X(Comm_remote_group, (mpi_handle, void *)) \
    X(Win_get_group, (mpi_handle, void *)) X(Group_size, (mpi_handle, int *)) X(Group_free, (void *)) \
    X(Group_translate_ranks, (mpi_handle, int, const int *, mpi_handle, int *)) \
    X(Topo_test, (mpi_handle, int *)) X(Cartdim_get, (mpi_handle, int *)) \
    X(Cart_shift, (mpi_handle, int, int, int *, int *)) X(Graph_neighbors_count, (mpi_handle, int, int *)) \
    X(Dist_graph_neighbors_count, (mpi_handle, int *, int *, int *))
// clang-format on

static struct {
#define DECLARE(name, parameters) int(*name) parameters; // NOLINT(bugprone-macro-parentheses)
    QUESTIONS(DECLARE)
} pmpi;

/* Whether there is such a function, and it succeeds. */
#define ASK(name, ...) (pmpi.name && pmpi.name(__VA_ARGS__) == MPI_SUCCESS)

/* Of Open MPI's predefined objects: the library's data, and the program's copies of some. */
static struct range {
    uintptr_t start, size;
} static_data[2];

static void find_static_data(const struct module *module, struct range *range)
{
    for (const Elf64_Phdr *at = module->segments; at < module->segments + module->n_segments; at++)
        if (at->p_type == PT_LOAD && at->p_flags & PF_W)
            *range = (struct range){module->base + at->p_vaddr, at->p_memsz};
}

static bool find_in_program(const struct module *module, void *range)
{
    find_static_data(module, range);
    return true;
}

bool cali_mpi_open(void)
{
    if (!mpi_abi_identify(&cali_mpi_abi, cali_modules_find))
        return false;
#define FIND(name, parameters) pmpi.name = cali_modules_find("PMPI_" #name);
    QUESTIONS(FIND)
    struct module library;
    if (cali_module_at((const void *)pmpi.Comm_rank, &library))
        find_static_data(&library, &static_data[0]);
    cali_modules_each(find_in_program, &static_data[1]);
    return true;
}

bool cali_mpi_is_running(void)
{
    int is_initialized = 0, is_finalized = 0;
    return ASK(Initialized, &is_initialized) && is_initialized &&
           !(ASK(Finalized, &is_finalized) && is_finalized);
}

static bool has_sessions;

void cali_mpi_learn_threading(void)
{
    int level = 0;
    if (!__atomic_load_n(&has_sessions, __ATOMIC_RELAXED) && cali_mpi_is_running() &&
        ASK(Query_thread, &level) && level < cali_mpi_abi.thread_multiple)
        __atomic_store_n(&cali_mpi_is_threaded, false, __ATOMIC_RELAXED);
}

void cali_mpi_note_session(void)
{
    __atomic_store_n(&has_sessions, true, __ATOMIC_RELAXED);
    __atomic_store_n(&cali_mpi_is_threaded, true, __ATOMIC_RELAXED);
}

int cali_mpi_error_class(int error)
{
    int class = error;
    return error > 0 && ASK(Error_class, error, &class) ? class : error;
}

int cali_mpi_raise_request_errors(int n, void *requests)
{
    int (*invoke)(int, void *, const char *) = cali_modules_find("ompi_errhandler_request_invoke");
    return invoke && invoke(n, requests, "MPI_Waitall") == MPI_SUCCESS ? MPI_SUCCESS
                                                                       : cali_mpi_abi.err_in_status;
}

/* The place depends on how it was configured, so it is looked for in a request that is known. */
size_t cali_mpi_find_request_status(void)
{
    const struct request_status known = {
        .source = cali_mpi_abi.proc_null, .tag = -1, .completion = 1};
    const char *request = cali_modules_find("ompi_request_empty");
    for (size_t at = sizeof(void *); request && at < LAST_STATUS_PLACE; at += sizeof(void *))
        if (memcmp(request + at, &known, sizeof known) == 0)
            return at;
    return 0;
}

bool cali_mpi_ask_status(const int *status, uint64_t *bytes)
{
    int is_cancelled = 0, small = -1;
    int64_t count = -1;
    if (!ASK(Get_count_c, status, cali_mpi_abi.byte, &count) &&
        ASK(Get_count, status, cali_mpi_abi.byte, &small))
        count = small;
    *bytes = count > 0 ? (uint64_t)count : 0;
    return !(ASK(Test_cancelled, status, &is_cancelled) && is_cancelled);
}

void cali_mpi_lose_traffic(void)
{
    struct thread *thread = is_anybody_recording() ? cali_usdt_thread() : NULL;
    if (thread)
        cali_usdt_mark(thread, CALI_ABI_OP_LOST, CALI_ABI_ATTRIBUTE, CALI_ABI_LOST_TRAFFIC, 0);
}

/* ---- Handles that have gone ---- */

uint32_t cali_mpi_frees;
static pthread_mutex_t frees_lock = PTHREAD_MUTEX_INITIALIZER; /* never held around MPI */
/* By hash: the last handle to go, and cali_mpi_frees after it and after the last other one. */
static struct last_free {
    mpi_handle handle;
    uint32_t own, others;
} last_frees[1 << FREES_BITS];

void cali_mpi_note_free(mpi_handle handle)
{
    struct last_free *last = &last_frees[hash_handle(handle, FREES_BITS)];
    pthread_mutex_lock(&frees_lock);
    *last = (struct last_free){handle, count_frees() + 1,
                               last->handle == handle ? last->others : last->own};
    __atomic_store_n(&cali_mpi_frees, last->own, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&frees_lock);
}

bool cali_mpi_search_frees(mpi_handle handle, uint32_t since)
{
    const struct last_free *last = &last_frees[hash_handle(handle, FREES_BITS)];
    if (handle == cali_mpi_abi.comm_world)
        return false;
    pthread_mutex_lock(&frees_lock);
    const uint32_t when = last->handle == handle ? last->own : last->others;
    const bool is_since = when - since - 1 < count_frees() - since;
    pthread_mutex_unlock(&frees_lock);
    return is_since;
}

/* ---- Datatypes ---- */

static bool is_predefined(mpi_handle type)
{
    if (cali_mpi_abi.family == MPI_OPEN_MPI)
        return type - static_data[0].start < static_data[0].size ||
               type - static_data[1].start < static_data[1].size;
    return cali_mpi_abi.family == MPI_MPICH ? type >> 30 == 1 : type < 1024;
}

uint64_t cali_mpi_ask_type_size(mpi_handle type, uint32_t since)
{
    int64_t size = -1;
    int small = -1;
    if (!is_freed(type, since) && !ASK(Type_size_c, type, &size) &&
        !ASK(Type_size_x, type, &size) && ASK(Type_size, type, &small))
        size = small;
    if (size < 0) {
        cali_mpi_lose_traffic();
        return 0;
    }
    if (is_predefined(type))
        cali_mpi_types[hash_handle(type, TYPE_BITS)] = (struct known_type){type, (uint64_t)size};
    return (uint64_t)size;
}

/* ---- Communicators and windows ---- */

static void ask_members(struct members *members)
{
    const mpi_handle handle = members->group.handle;
    int is_inter = 0;
    mpi_handle group = 0;
    if (members->group.is_window) {
        if (ASK(Win_get_group, handle, &group) && ASK(Group_size, group, &members->size))
            (void)ASK(Group_free, &group);
    } else if (ASK(Comm_rank, handle, &members->rank) && ASK(Comm_size, handle, &members->size)) {
        members->is_inter = ASK(Comm_test_inter, handle, &is_inter) && is_inter;
    }
    if (!members->is_inter || !ASK(Comm_remote_size, handle, &members->n_peers))
        members->n_peers = members->size;
}

struct members *cali_mpi_members(const struct group *group)
{
    static struct members cache[1 << CACHE_BITS];
    if (is_freed(group->handle, group->frees))
        return NULL;
    struct members *members = &cache[hash_handle(group->handle, CACHE_BITS)];
    const uint32_t frees = count_frees();
    if (members->group.handle != group->handle || is_freed(group->handle, members->group.frees)) {
        *members = (struct members){.group = *group};
        ask_members(members);
    }
    members->group.frees = frees;
    return members;
}

static void ask_neighbors(mpi_handle comm, int rank, struct neighbors *neighbors)
{
    int topology = MPI_UNDEFINED, dimensions = 0, is_weighted = 0;
    if (!ASK(Topo_test, comm, &topology))
        return;
    if (topology == cali_mpi_abi.dist_graph)
        (void)ASK(Dist_graph_neighbors_count, comm, &neighbors->n_in, &neighbors->n_out,
                  &is_weighted);
    if (topology == cali_mpi_abi.graph && ASK(Graph_neighbors_count, comm, rank, &neighbors->n_in))
        neighbors->n_out = neighbors->n_in;
    if (topology != cali_mpi_abi.cart || !ASK(Cartdim_get, comm, &dimensions))
        return;
    neighbors->n_in = neighbors->n_out = 2 * dimensions;
    for (int i = 0, sides[2]; i < dimensions && i < 32; i++)
        if (ASK(Cart_shift, comm, i, 1, &sides[0], &sides[1]))
            neighbors->absent |= (uint64_t)((sides[0] < 0) | (sides[1] < 0) << 1) << 2 * i;
}

const struct neighbors *cali_mpi_neighbors(struct members *members)
{
    if (!members->has_neighbors)
        ask_neighbors(members->group.handle, members->rank, &members->neighbors);
    members->has_neighbors = true;
    return &members->neighbors;
}

static int ask_world_rank(const struct members *members, int rank)
{
    const mpi_handle comm = members->group.handle;
    mpi_handle own = 0, world = 0;
    int result = -1;
    if (!cali_mpi_is_running() || /* with sessions there may be no world */
        !(members->is_inter ? ASK(Comm_remote_group, comm, &own) : ASK(Comm_group, comm, &own)))
        return -1;
    if (ASK(Comm_group, cali_mpi_abi.comm_world, &world)) {
        (void)ASK(Group_translate_ranks, own, 1, &rank, world, &result);
        (void)ASK(Group_free, &world);
    }
    (void)ASK(Group_free, &own);
    return result;
}

int cali_mpi_world_rank(struct group *group, int rank)
{
    if (group->handle == cali_mpi_abi.comm_world)
        return rank;
    LOCKED;
    struct members *members = group->handle ? cali_mpi_members(group) : NULL;
    if (!members || rank >= members->n_peers)
        return -1;
    __typeof__(*members->peers) *peer = &members->peers[rank % KNOWN_PEERS];
    if (peer->rank_plus_one != rank + 1) {
        peer->rank_plus_one = rank + 1;
        peer->world_rank = ask_world_rank(members, rank);
    }
    return peer->world_rank;
}
