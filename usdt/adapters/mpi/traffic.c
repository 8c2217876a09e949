/*
 * What a call moved, from its arguments. A collective's bytes are those of this rank's buffers, its
 * own block included, with or without MPI_IN_PLACE. They do not depend on MPI's algorithm, and it
 * has no messages. An argument that the standard calls insignificant may be garbage.
 */
#include "usdt/adapters/mpi/messages.h"
#include "usdt/adapters/mpi/objects.h"

/* The roles that describe a buffer. */
struct side {
    enum role buffer, count, counts, type, types;
};

static const struct side sent = {SEND_BUFFER, SEND_COUNT, SEND_COUNTS, SEND_TYPE, SEND_TYPES};
static const struct side received = {RECEIVE_BUFFER, RECEIVE_COUNT, RECEIVE_COUNTS, RECEIVE_TYPE,
                                     RECEIVE_TYPES};

INLINE int64_t count_of(const struct call *call, const struct side *side)
{
    const uintptr_t count = *place_of(call, side->count);
    return call->function->is_large ? (int64_t)count : (int)count;
}

static int64_t count_at(const struct call *call, const struct side *side, int index)
{
    if (!has(call, side->counts))
        return count_of(call, side);
    const void *counts = pointer_of(call, side->counts);
    return call->function->is_large ? ((const int64_t *)counts)[index]
                                    : ((const int *)counts)[index];
}

/* With no elements, an MPI may not have looked at the type; and MPICH 5 sends the null one. */
INLINE uint64_t bytes_of(const struct call *call, int64_t count, mpi_handle type)
{
    return count > 0 && type != cali_mpi_abi.datatype_null
               ? (uint64_t)count * type_size(type, call->frees)
               : 0;
}

INLINE uint64_t buffer_bytes(const struct call *call, const struct side *side)
{
    return bytes_of(call, count_of(call, side), handle_of(call, side->type));
}

static uint64_t block_bytes(const struct call *call, const struct side *side, int index)
{
    return bytes_of(call, count_at(call, side, index),
                    has(call, side->types) ? handle_at(pointer_of(call, side->types), (size_t)index)
                                           : handle_of(call, side->type));
}

/* Of the first n blocks, but for those whose bit is set. */
static uint64_t total_bytes(const struct call *call, const struct side *side, int n,
                            uint64_t absent)
{
    if (!has(call, side->counts))
        return bytes_of(call, count_of(call, side) * (n - __builtin_popcountll(absent)),
                        handle_of(call, side->type));
    const bool has_types = has(call, side->types);
    uint64_t sum = 0;
    for (int i = 0; i < n; i++, absent >>= 1)
        if (!(absent & 1))
            sum += has_types ? block_bytes(call, side, i) : (uint64_t)count_at(call, side, i);
    return has_types ? sum : bytes_of(call, (int64_t)sum, handle_of(call, side->type));
}

static bool is_in_place(const struct call *call, const struct side *side)
{
    return has(call, side->buffer) && *place_of(call, side->buffer) == cali_mpi_abi.in_place;
}

/* The block that this rank gives or gets, which may lie in place among the other side's. */
static uint64_t own_bytes(const struct call *call, const struct side *side,
                          const struct side *other, const struct members *members)
{
    return is_in_place(call, side) ? block_bytes(call, other, members->rank)
                                   : buffer_bytes(call, side);
}

/* ---- Collectives ---- */

static void describe_rooted(const struct call *call, const struct members *members,
                            struct operation *operation)
{
    const int root = int_of(call, ROOT);
    const bool is_root = root == (members->is_inter ? cali_mpi_abi.root : members->rank);
    const bool takes_part = root >= 0; /* in an intercommunicator, the root's side does not */
    switch (call->shape) {
    case SHAPE_BCAST:
        if (is_root || takes_part)
            *(is_root ? &operation->bytes_sent : &operation->bytes_received) =
                buffer_bytes(call, &sent);
        break;
    case SHAPE_REDUCE:
        operation->bytes_sent = takes_part ? buffer_bytes(call, &sent) : 0;
        operation->bytes_received = is_root ? buffer_bytes(call, &sent) : 0;
        break;
    case SHAPE_GATHER:
        operation->bytes_sent = !takes_part ? 0
                                : is_root   ? own_bytes(call, &sent, &received, members)
                                            : buffer_bytes(call, &sent);
        operation->bytes_received = is_root ? total_bytes(call, &received, members->n_peers, 0) : 0;
        break;
    default:
        operation->bytes_sent = is_root ? total_bytes(call, &sent, members->n_peers, 0) : 0;
        operation->bytes_received = !takes_part ? 0
                                    : is_root   ? own_bytes(call, &received, &sent, members)
                                                : buffer_bytes(call, &received);
    }
}

static void describe_neighbors(const struct call *call, const struct neighbors *neighbors,
                               struct operation *operation)
{
    operation->bytes_received = total_bytes(call, &received, neighbors->n_in, neighbors->absent);
    if (call->shape == SHAPE_NEIGHBOR_ALLTOALL)
        operation->bytes_sent = total_bytes(call, &sent, neighbors->n_out, neighbors->absent);
    else if (neighbors->n_out > __builtin_popcountll(neighbors->absent))
        operation->bytes_sent = buffer_bytes(call, &sent);
}

static void describe_blocks(const struct call *call, struct members *members,
                            struct operation *operation)
{
    switch (call->shape) {
    case SHAPE_PLAIN:
        break;
    case SHAPE_ALLGATHER:
        operation->bytes_sent = own_bytes(call, &sent, &received, members);
        operation->bytes_received = total_bytes(call, &received, members->n_peers, 0);
        break;
    case SHAPE_ALLTOALL:
        operation->bytes_received = total_bytes(call, &received, members->n_peers, 0);
        operation->bytes_sent = is_in_place(call, &sent)
                                    ? operation->bytes_received
                                    : total_bytes(call, &sent, members->n_peers, 0);
        break;
    case SHAPE_EXSCAN:
        operation->bytes_sent = buffer_bytes(call, &sent);
        operation->bytes_received = members->rank > 0 ? operation->bytes_sent : 0;
        break;
    case SHAPE_REDUCE_SCATTER:
        operation->bytes_sent = total_bytes(call, &received, members->size, 0);
        operation->bytes_received = block_bytes(call, &received, members->rank);
        break;
    case SHAPE_NEIGHBOR_ALLGATHER:
    case SHAPE_NEIGHBOR_ALLTOALL:
        describe_neighbors(call, cali_mpi_neighbors(members), operation);
        break;
    default:
        describe_rooted(call, members, operation);
    }
}

INLINE struct members *count_ranks(const struct call *call, struct operation *operation)
{
    struct members *members = cali_mpi_members(call->traffic->group);
    if (members)
        operation->ranks = (uint32_t)(members->size + (members->is_inter ? members->n_peers : 0));
    else
        cali_mpi_lose_traffic();
    return members;
}

/* ---- The rest ---- */

INLINE bool has_peer(const struct call *call, enum role role)
{
    return has(call, role) && int_of(call, role) != cali_mpi_abi.proc_null;
}

INLINE void describe_message(const struct call *call, struct operation *operation)
{
    if (has_peer(call, DESTINATION)) {
        operation->bytes_sent = buffer_bytes(call, &sent);
        operation->messages_sent = 1;
        operation->peer = int_of(call, DESTINATION);
    }
    if (!has_peer(call, SOURCE)) {
        if (!operation->messages_sent)
            operation->kind = CALL_LOCAL;
    } else if (has(call, DESTINATION) && has(call, NEW_REQUEST) &&
               cali_mpi_abi.family != MPI_OPEN_MPI) {
        /* MPICH, up to 5.0 at least, leaves an earlier request's status in this one. */
        cali_mpi_lose_traffic();
        operation->messages_received = 1;
        operation->peer = int_of(call, SOURCE);
    } else {
        operation->in_status = IN_STATUS_MESSAGE;
    }
}

/* Both sides must give the same size. */
static void describe_partitions(const struct call *call, struct operation *operation)
{
    const uint64_t partitions = (uint64_t)int_of(call, PARTITIONS);
    describe_message(call, operation);
    operation->bytes_sent *= partitions;
    if (operation->in_status == IN_STATUS_NOTHING)
        return;
    operation->in_status = IN_STATUS_NOTHING;
    operation->bytes_received = partitions * buffer_bytes(call, &received);
    operation->messages_received = 1;
    operation->peer = int_of(call, SOURCE);
}

/* A one-sided call. Only its origin knows of it. */
static void describe_access(const struct call *call, struct operation *operation)
{
    if (!has_peer(call, DESTINATION))
        return;
    const bool has_operator = has(call, OPERATOR), is_fetch = call->shape == SHAPE_FETCH;
    operation->messages_sent =
        has(call, SEND_TYPE) && !(has_operator && handle_of(call, OPERATOR) == cali_mpi_abi.no_op);
    operation->messages_received = !has(call, SEND_TYPE) || has_operator || is_fetch;
    if (operation->messages_received)
        operation->bytes_received = is_fetch ? bytes_of(call, 1, handle_of(call, SEND_TYPE))
                                             : buffer_bytes(call, &received);
    /* MPI_Compare_and_swap sends the value to compare with too. */
    if (operation->messages_sent)
        operation->bytes_sent = !is_fetch      ? buffer_bytes(call, &sent)
                                : has_operator ? operation->bytes_received
                                               : 2 * operation->bytes_received;
}

static __attribute__((noinline)) void describe_uncommon(const struct call *call,
                                                        struct operation *operation)
{
    const enum shape shape = call->shape;
    struct members *members =
        operation->kind == CALL_COLLECTIVE ? count_ranks(call, operation) : NULL;
    if (members)
        describe_blocks(call, members, operation);
    else if (shape == SHAPE_MATCHED)
        operation->in_status = IN_STATUS_MESSAGE;
    else if (shape == SHAPE_PROBE)
        operation->in_status = IN_STATUS_SOURCE;
    else if (shape == SHAPE_PARTITIONED)
        describe_partitions(call, operation);
    else if (shape == SHAPE_ACCESS || shape == SHAPE_FETCH)
        describe_access(call, operation);
    else if (shape == SHAPE_WRITE)
        operation->bytes_sent = buffer_bytes(call, &sent);
    else if (shape == SHAPE_READ)
        operation->in_status = IN_STATUS_FILE_BYTES;
}

INLINE void describe(const struct call *call, struct operation *operation)
{
    if (call->shape == SHAPE_MESSAGE) {
        describe_message(call, operation);
    } else if (call->shape != SHAPE_ALLREDUCE) {
        /* A call whose address got out would no longer be a constant to the compiler. */
        const struct call copy = *call;
        describe_uncommon(&copy, operation);
    } else if (count_ranks(call, operation)) {
        operation->bytes_sent = operation->bytes_received = buffer_bytes(call, &sent);
    }
}

INLINE int transfer(const struct call *call)
{
    struct mpi_status own_status;
    if (has(call, STATUS) && *place_of(call, STATUS) == cali_mpi_abi.status_ignore) {
        own_status = (struct mpi_status){0};
        *place_of(call, STATUS) = (uintptr_t)&own_status;
    }
    const int result = forward_call(call);
    if (result != MPI_SUCCESS)
        return result;
    struct traffic *traffic = call->traffic;
    if (has(call, FLAG) && !*(const int *)pointer_of(call, FLAG)) {
        traffic->kind = CALL_FRUITLESS;
        return result;
    }
    const struct group group = {has(call, COMMUNICATOR) ? handle_of(call, COMMUNICATOR)
                                : has(call, WINDOW)     ? handle_of(call, WINDOW)
                                                        : 0,
                                call->frees, has(call, WINDOW)};
    *traffic->group = group;

    LOCKED_UNLESS(call->is_alone);
    const bool is_persistent = has(call, NEW_PERSISTENT);
    struct operation operation = {
        .group = group, .peer = -1, .kind = call->function->kind, .is_persistent = is_persistent};
    describe(call, &operation);
    if (traces_messages(call))
        cali_mpi_trace_call(call, &operation);
    if (!is_persistent)
        count_start(traffic, &operation);
    if (is_persistent || has(call, NEW_REQUEST)) {
        const void *handle =
            is_persistent ? pointer_of(call, NEW_PERSISTENT) : pointer_of(call, NEW_REQUEST);
        struct operation *kept = cali_mpi_add_request(handle_at(handle, 0), !is_persistent);
        if (kept)
            *kept = operation;
        return result;
    }
    traffic->kind = operation.kind;
    traffic->ranks = operation.ranks;
    traffic->peer = has(call, STATUS) ? count_end(traffic, &operation, pointer_of(call, STATUS))
                                      : operation.peer;
    return result;
}

/* Those of programs' inner loops. */
#define COMMON_CALLS(X)                                                                            \
    X(send, "-ntd-c", SHAPE_MESSAGE)                                                               \
    X(start_send, "-ntd-cR", SHAPE_MESSAGE)                                                        \
    X(receive, "-NTs-cS", SHAPE_MESSAGE)                                                           \
    X(start_receive, "-NTs-cR", SHAPE_MESSAGE)                                                     \
    X(exchange, "-ntd--NTs-cS", SHAPE_MESSAGE) X(reduce, "--nt-c", SHAPE_ALLREDUCE)

#define DEFINE(name, signature, shape) SHORTCUT(transfer_##name, transfer, signature, shape)
COMMON_CALLS(DEFINE)
HANDLER(transfer_any, transfer)

void cali_mpi_prepare_transfer(struct function *function)
{
    function->handler = transfer_any;
#define CHOOSE(name, SIGNATURE, SHAPE)                                                             \
    if (function->shape == (SHAPE) && strcmp(function->signature, SIGNATURE) == 0)                 \
        function->shortcut = transfer_##name;
    COMMON_CALLS(CHOOSE)
}
