/*
 * The MPI adapter. It is built without MPI, and serves any of the three interfaces of abi.h.
 *
 * functions.def says of each function what its arguments mean. wrappers.c makes two tiny entry
 * points of each row, which put the arguments in an array; all else is shared. A call is marked as
 * a region (calls.h) and forwarded. If somebody records, and once MPI has accepted the arguments,
 * traffic.c works out what was moved. requests.c carries that from the call that starts an
 * operation to the one that completes it, and objects.c asks MPI about types and communicators. For
 * the calls of inner loops, the same code is also compiled with their signatures as constants.
 *
 * There are no Fortran wrappers. Each MPI's Fortran library converts the handles and calls the C
 * function, as MPI_ or as PMPI_, and that call is the one that is redirected. A call that is made
 * within another, by MPI itself or by another tool, is only forwarded.
 */
#pragma once

#include "usdt/adapters/mpi/abi.h"
#include "usdt/adapters/mpi/calls.h"

#pragma GCC visibility push(hidden)

#define INLINE static inline __attribute__((always_inline))

/* Where a function has one count or type for both directions, it is given as the sender's. */
enum role {
    SEND_BUFFER = 'b', /* only where it may be MPI_IN_PLACE */
    SEND_COUNT = 'n',
    SEND_COUNTS = 'v',
    SEND_TYPE = 't',
    SEND_TYPES = 'w',
    RECEIVE_BUFFER = 'B',
    RECEIVE_COUNT = 'N',
    RECEIVE_COUNTS = 'V',
    RECEIVE_TYPE = 'T',
    RECEIVE_TYPES = 'W',
    PARTITIONS = 'p',
    DESTINATION = 'd',
    SOURCE = 's',
    ROOT = 'r',
    OPERATOR = 'o',
    COMMUNICATOR = 'c',
    WINDOW = 'x',
    NEW_HANDLE = 'C', /* of a communicator or window */
    NEW_REQUEST = 'R',
    NEW_PERSISTENT = 'P',
    REQUESTS = 'q',
    N_REQUESTS = 'k',
    N_COMPLETED = 'u',
    INDICES = 'i',
    FLAG = 'f',
    STATUS = 'S',
    FIRST_ROLE = 'A',
    LAST_ROLE = 'z'
};

/* How a function's traffic follows from its arguments. */
enum shape {
    SHAPE_PLAIN, /* it has none */
    SHAPE_MESSAGE,
    SHAPE_MATCHED,
    SHAPE_PARTITIONED,
    SHAPE_PROBE,
    SHAPE_ACCESS,
    SHAPE_FETCH,
    SHAPE_WRITE,
    SHAPE_READ,
    SHAPE_BCAST,
    SHAPE_REDUCE,
    SHAPE_GATHER,
    SHAPE_SCATTER,
    SHAPE_ALLGATHER,
    SHAPE_ALLTOALL,
    SHAPE_ALLREDUCE,
    SHAPE_EXSCAN,
    SHAPE_REDUCE_SCATTER,
    SHAPE_NEIGHBOR_ALLGATHER,
    SHAPE_NEIGHBOR_ALLTOALL,
    SHAPE_START,
    SHAPE_COMPLETE,
    /* From here on they change what we know, even while dormant. */
    SHAPE_FREE_REQUEST,
    SHAPE_FREE,      /* the handle at its one argument */
    SHAPE_FREE_TYPE, /* is a region only with the queries */
    SHAPE_INIT,
    SHAPE_SESSION,
    SHAPE_FINALIZE,
};

#define MAX_ARGUMENTS 13
#define FEW_ARGUMENTS 7

struct function;
/* Forwards a call while somebody records, and fills in its traffic. */
typedef int call_handler(const struct function *function, void *next, uintptr_t *arguments,
                         struct traffic *traffic);

/* Makes the whole of a call, with its marks, while somebody records and MPI has no threads. */
typedef int call_shortcut(const struct function *function, void *next, uintptr_t *arguments);

struct function {
    uint64_t region; /* 0 until its first call, and while the adapter is quiet */
    call_handler *handler;
    call_shortcut *shortcut; /* only those of programs' inner loops have one */
    const char *signature;
    uint8_t shape, kind;
    bool is_large;    /* counts are 64 bits */
    bool is_followed; /* even while dormant */
    bool has_few_arguments;
    uint8_t places[LAST_ROLE - FIRST_ROLE + 1]; /* each role's argument, from 1; 0 if it has none */
};

/* A communicator or window. Another thread may free it, or this one before a request completes. */
struct group {
    mpi_handle handle; /* 0: none */
    uint32_t frees;    /* cali_mpi_frees at a time when it was valid */
    bool is_window;
};

struct call {
    const struct function *function;
    const char *signature; /* these two are the function's, but may be known to the compiler */
    enum shape shape;
    void *next;
    uintptr_t *arguments;
    struct traffic *traffic;
    uint32_t frees; /* cali_mpi_frees before the call */
    bool is_alone;  /* no other thread is in MPI */
};

/* The call that this thread is in. */
extern __thread struct open_call {
    void *const *place; /* of its return address, in the stack; or NULL */
    const void *return_address;
} cali_mpi_open_call __attribute__((tls_model("initial-exec")));

/* A call_handler of an inline `body`, which takes a struct call. */
#define HANDLER(name, body)                                                                        \
    static int name(const struct function *function, void *next, uintptr_t *arguments,             \
                    struct traffic *traffic)                                                       \
    {                                                                                              \
        return body(&(struct call){function, function->signature, function->shape, next,           \
                                   arguments, traffic, count_frees(), false});                     \
    }

/* A call_shortcut of the same. Its signature and shape are constants, so all that they rule out is
 * compiled away, and its traffic stays in registers. */
#define SHORTCUT(name, body, signature, shape)                                                     \
    static int name(const struct function *function, void *next, uintptr_t *arguments)             \
    {                                                                                              \
        const uint64_t region = __atomic_load_n(&function->region, __ATOMIC_RELAXED);              \
        const bool is_marked = call_begin(region, cali_mpi_open_call.return_address);              \
        struct group group = {0};                                                                  \
        struct traffic traffic = {.kind = CALL_LOCAL, .peer = -1, .group = &group};                \
        const int result = body(&(struct call){function, signature, shape, next, arguments,        \
                                               &traffic, count_frees(), true});                    \
        if (is_marked)                                                                             \
            call_end(region, &traffic);                                                            \
        else                                                                                       \
            call_end(region, NULL);                                                                \
        cali_mpi_open_call.place = NULL;                                                           \
        return result;                                                                             \
    }

/* What a call moves, or a request. */
struct operation {
    uint64_t bytes_sent, bytes_received;
    struct group group;
    uint64_t posted_ns; /* see messages.h, for the tag too */
    union {
        uint32_t ranks;
        int tag;
    };
    int peer;
    uint8_t kind, messages_sent, messages_received;
    enum __attribute__((packed)) {
        IN_STATUS_NOTHING,
        IN_STATUS_SOURCE,
        IN_STATUS_MESSAGE, /* its source and size */
        IN_STATUS_FILE_BYTES,
    } in_status;
    bool is_persistent, is_traced;
};

static inline bool is_anybody_recording(void)
{
    const struct cali_abi_thread *thread = cali_self_by_offset_();
    return thread && cali_listeners_(thread) & RECORDER_BITS;
}

INLINE size_t place_number(const struct call *call, enum role role)
{
    const char *letter = __builtin_strchr(call->signature, role);
    const size_t number = letter ? (size_t)(letter - call->signature) + 1 : 0;
    return __builtin_constant_p(number) ? number : call->function->places[role - FIRST_ROLE];
}

INLINE bool has(const struct call *call, enum role role)
{
    return place_number(call, role) != 0;
}

INLINE uintptr_t *place_of(const struct call *call, enum role role)
{
    return &call->arguments[place_number(call, role) - 1];
}

INLINE int int_of(const struct call *call, enum role role)
{
    return (int)*place_of(call, role);
}

INLINE void *pointer_of(const struct call *call, enum role role)
{
    return (void *)*place_of(call, role);
}

INLINE mpi_handle handle_of(const struct call *call, enum role role)
{
    return *place_of(call, role) & cali_mpi_abi.handle_mask;
}

static inline mpi_handle handle_at(const void *array, size_t index)
{
    return cali_mpi_abi.handle_size == sizeof(uint32_t) ? ((const uint32_t *)array)[index]
                                                        : ((const mpi_handle *)array)[index];
}

/* A function ignores the registers and stack words that it has no arguments in. */
INLINE int forward(const struct function *function, void *next, const uintptr_t *a)
{
    typedef uintptr_t w;
    if (__builtin_expect(function->has_few_arguments, 1))
        return ((int (*)(w, w, w, w, w, w, w))next)(a[0], a[1], a[2], a[3], a[4], a[5], a[6]);
    return ((int (*)(w, w, w, w, w, w, w, w, w, w, w, w, w))next)(
        a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
}

INLINE int forward_call(const struct call *call)
{
    typedef uintptr_t w;
    const w *a = call->arguments;
    const size_t n = __builtin_strlen(call->signature);
    if (__builtin_constant_p(n) && n <= 3)
        return ((int (*)(w, w, w))call->next)(a[0], a[1], a[2]);
    if (__builtin_constant_p(n) && n <= FEW_ARGUMENTS)
        return forward(&(struct function){.has_few_arguments = true}, call->next, a);
    return forward(call->function, call->next, a);
}

/* Adds the part of an operation that is known at its start. */
INLINE void count_start(struct traffic *traffic, const struct operation *operation)
{
    traffic->bytes_sent += operation->bytes_sent;
    traffic->bytes_received += operation->bytes_received;
    traffic->messages_sent += operation->messages_sent;
    traffic->messages_received += operation->messages_received;
}

/* traffic.c: sets the handler and shortcut of a function that is given no requests. */
void cali_mpi_prepare_transfer(struct function *function);

/* requests.c: the same for one that starts or completes them. */
void cali_mpi_prepare_requests(struct function *function);
/* Under the lock. Gives the place for its operation, or NULL. */
struct operation *cali_mpi_add_request(mpi_handle request, bool is_started);
void cali_mpi_remove_request(mpi_handle request);
/* A dormant call may complete a request unseen, whose handle MPI then gives to another. */
extern bool cali_mpi_has_active_requests;
void cali_mpi_forget_active_requests(void);

#pragma GCC visibility pop
