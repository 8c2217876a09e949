#include "usdt/adapters/mpi/messages.h"

#include "usdt/adapters/mpi/objects.h"

#include <cali-bpf/async_event.h>
#include <caliper/cali.h>

#define PLAIN (CALI_ATTR_SKIP_EVENTS | CALI_ATTR_SCOPE_THREAD)
#define VALUE (PLAIN | CALI_ATTR_ASVALUE)
#define SUMMED (VALUE | CALI_ATTR_AGGREGATABLE)

bool cali_mpi_traces_messages, cali_mpi_times_gaps;

static __thread uint64_t wait_began_ns __attribute__((tls_model("initial-exec")));

enum field {
    COMM_SIZE,
    IS_WORLD,
    SIZE,
    TO,
    FROM,
    TAG,
    SENDS,
    RECEIVES,
    COLLECTIVE_TYPE,
    COLLECTIVE_ROOT,
    COLLECTIVES,
    FIELDS
};

static const struct {
    const char *name;
    int properties;
} fields[FIELDS] = {
    [COMM_SIZE] = {"mpi.comm.size", PLAIN},
    [IS_WORLD] = {"mpi.comm.is_world", PLAIN},
    [SIZE] = {"mpi.msg.size", SUMMED},
    [TO] = {"mpi.msg.dst", VALUE},
    [FROM] = {"mpi.msg.src", VALUE},
    [TAG] = {"mpi.msg.tag", VALUE},
    [SENDS] = {"mpi.send.count", SUMMED},
    [RECEIVES] = {"mpi.recv.count", SUMMED},
    [COLLECTIVE_TYPE] = {"mpi.coll.type", PLAIN},
    [COLLECTIVE_ROOT] = {"mpi.coll.root", VALUE},
    [COLLECTIVES] = {"mpi.coll.count", SUMMED},
};

/* The values of mpi.coll.type. */
enum collective_type {
    NO_COLLECTIVE,
    BARRIER,
    ALL_TO_ALL,
    ONE_TO_ALL,
    ALL_TO_ONE
};

struct snapshot {
    int count;
    cali_id_t ids[FIELDS];
    cali_variant_t values[FIELDS];
};

static void add(struct snapshot *snapshot, enum field field, int64_t number)
{
    static cali_id_t ids_plus_one[FIELDS];
    if (!ids_plus_one[field])
        ids_plus_one[field] =
            1 + cali_create_attribute(fields[field].name,
                                      field == IS_WORLD ? CALI_TYPE_BOOL : CALI_TYPE_INT,
                                      fields[field].properties);
    snapshot->ids[snapshot->count] = ids_plus_one[field] - 1;
    snapshot->values[snapshot->count++] = cali_make_variant_from_int64(number);
}

static void push(struct snapshot *snapshot, const struct group *group)
{
    const struct members *members = group->handle ? cali_mpi_members(group) : NULL;
    if (members)
        add(snapshot, COMM_SIZE, members->size);
    if (group->handle == cali_mpi_abi.comm_world)
        add(snapshot, IS_WORLD, true);
    cali_push_snapshot(CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS, snapshot->count, snapshot->ids,
                       snapshot->values);
}

/* The size comes first, as the collector's sums for comm regions need. */
static void push_message(const struct operation *operation, bool is_sent, uint64_t bytes, int peer,
                         int tag)
{
    struct snapshot snapshot = {0};
    add(&snapshot, SIZE, (int64_t)bytes);
    add(&snapshot, is_sent ? TO : FROM, peer);
    add(&snapshot, TAG, tag);
    add(&snapshot, is_sent ? SENDS : RECEIVES, 1);
    push(&snapshot, &operation->group);
}

/* Its size is that of this rank's own contribution. */
static enum collective_type classify(const struct call *call, const struct operation *operation,
                                     uint64_t *bytes)
{
    *bytes = operation->bytes_sent;
    switch (call->shape) {
    case SHAPE_PLAIN:
        return strcmp(call->signature, "c") == 0 ? BARRIER : NO_COLLECTIVE;
    case SHAPE_SCATTER:
        *bytes /= has(call, SEND_COUNTS) || !operation->ranks ? 1 : operation->ranks;
        return ONE_TO_ALL;
    case SHAPE_BCAST:
        return ONE_TO_ALL;
    case SHAPE_GATHER:
    case SHAPE_REDUCE:
        *bytes = operation->bytes_received ? 0 : *bytes; /* the root's stays where it is */
        return ALL_TO_ONE;
    case SHAPE_REDUCE_SCATTER:
        *bytes = operation->bytes_received;
        return ALL_TO_ALL;
    case SHAPE_NEIGHBOR_ALLGATHER:
    case SHAPE_NEIGHBOR_ALLTOALL:
        return NO_COLLECTIVE;
    default:
        return ALL_TO_ALL;
    }
}

static void trace_collective(const struct call *call, const struct operation *operation)
{
    uint64_t bytes;
    const enum collective_type type = classify(call, operation, &bytes);
    if (type == NO_COLLECTIVE || has(call, NEW_REQUEST) || has(call, NEW_PERSISTENT))
        return;
    struct snapshot snapshot = {0};
    if (type != BARRIER)
        add(&snapshot, SIZE, (int64_t)bytes);
    add(&snapshot, COLLECTIVE_TYPE, type);
    if (has(call, ROOT))
        add(&snapshot, COLLECTIVE_ROOT, int_of(call, ROOT));
    add(&snapshot, COLLECTIVES, 1);
    push(&snapshot, &operation->group);
}

void cali_mpi_trace_call(const struct call *call, struct operation *operation)
{
    if (operation->kind == CALL_COLLECTIVE) {
        trace_collective(call, operation);
        return;
    }
    if (call->shape != SHAPE_MESSAGE && call->shape != SHAPE_MATCHED)
        return;
    if (operation->messages_sent)
        operation->tag = (int)place_of(call, DESTINATION)[1];
    operation->is_traced = true;
    if (!operation->is_persistent)
        cali_mpi_trace_start(operation);
    if (has(call, STATUS))
        cali_mpi_trace_end(operation, pointer_of(call, STATUS));
    else if (!operation->is_persistent && __atomic_load_n(&cali_mpi_times_gaps, __ATOMIC_RELAXED))
        operation->posted_ns = clock_ns(CLOCK_MONOTONIC);
}

void cali_mpi_trace_start(const struct operation *operation)
{
    if (operation->is_traced && operation->messages_sent)
        push_message(operation, true, operation->bytes_sent, operation->peer, operation->tag);
}

void cali_mpi_note_wait(void)
{
    if (__atomic_load_n(&cali_mpi_times_gaps, __ATOMIC_RELAXED))
        wait_began_ns = clock_ns(CLOCK_MONOTONIC);
}

void cali_mpi_trace_end(const struct operation *operation, const int *status)
{
    uint64_t bytes = 0;
    if (operation->in_status != IN_STATUS_MESSAGE || status[cali_mpi_abi.source_word] < 0 ||
        !read_status(status, &bytes))
        return;
    if (operation->posted_ns && wait_began_ns >= operation->posted_ns)
        cali_bpf_async_end(&(struct cali_bpf_async_event){
            "irecv.req_wait_gap",
            clock_ns(CLOCK_MONOTONIC) - (wait_began_ns - operation->posted_ns)});
    /* In every MPI, MPI_TAG follows MPI_SOURCE. */
    push_message(operation, false, bytes, status[cali_mpi_abi.source_word],
                 status[cali_mpi_abi.source_word + 1]);
}
