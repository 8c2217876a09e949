/*
 * The operations of requests, by handle. What is known at the start is counted at the call that
 * starts one; a receive is counted at the call that completes it, from its status.
 *
 * Only operations that start while somebody records are followed. A persistent request is described
 * even while dormant, since a program makes those once, long before anybody attaches.
 */
#include "usdt/adapters/mpi/messages.h"
#include "usdt/adapters/mpi/objects.h"
#include "usdt/collector.h"

#include <stdlib.h>

#define FIRST_BITS 6
#define REQUESTS_ON_STACK 64

struct request {
    mpi_handle handle; /* 0 in an empty slot */
    uint64_t serial;   /* of its start. It is active if that is at least table.first_active */
    struct operation operation;
};

/* Open addressing. MPI reuses its handles, so entries stay until the table is next rebuilt. */
static struct request no_slots[2];
static struct {
    struct request *slots;
    unsigned bits;
    size_t n_used, most_used;
    uint64_t next_serial, first_active;
} table = {.slots = no_slots, .bits = 1, .next_serial = 1, .first_active = 1};

bool cali_mpi_has_active_requests;

/* Its slot, or an empty one. */
static inline struct request *find(mpi_handle handle)
{
    size_t index = hash_handle(handle, table.bits);
    while (table.slots[index].handle != handle && table.slots[index].handle)
        index = (index + 1) & (((size_t)1 << table.bits) - 1);
    return &table.slots[index];
}

static bool is_active(const struct request *request)
{
    return request->serial >= table.first_active;
}

static __attribute__((noinline)) bool rebuild(void)
{
    struct request *const old = table.slots, *const end = old + ((size_t)1 << table.bits);
    size_t n_kept = 0;
    for (const struct request *at = old; at < end; at++)
        n_kept += at->operation.is_persistent || is_active(at);
    unsigned bits = table.bits > FIRST_BITS ? table.bits : FIRST_BITS;
    while (n_kept > (size_t)1 << (bits - 2))
        bits++;
    OWN_HEAP;
    struct request *slots = calloc((size_t)1 << bits, sizeof *slots);
    if (!slots)
        return false;
    table.slots = slots;
    table.bits = bits;
    table.n_used = n_kept;
    table.most_used = (size_t)1 << (bits - 1);
    for (const struct request *at = old; at < end; at++)
        if (at->operation.is_persistent || is_active(at))
            *find(at->handle) = *at;
    if (old != no_slots)
        free(old);
    return true;
}

static void activate(struct request *request)
{
    request->serial = table.next_serial++;
    __atomic_store_n(&cali_mpi_has_active_requests, true, __ATOMIC_RELAXED);
}

struct operation *cali_mpi_add_request(mpi_handle handle, bool is_started)
{
    struct request *request = find(handle);
    if (__builtin_expect(!request->handle, 0)) {
        if (!handle || (table.n_used >= table.most_used && !rebuild())) {
            cali_mpi_lose_traffic();
            return NULL;
        }
        request = find(handle);
        request->handle = handle;
        table.n_used++;
    }
    request->serial = 0;
    if (is_started)
        activate(request);
    return &request->operation;
}

void cali_mpi_remove_request(mpi_handle handle)
{
    LOCKED;
    struct request *request = find(handle);
    request->serial = 0;
    request->operation.is_persistent = false;
}

void cali_mpi_forget_active_requests(void)
{
    LOCKED;
    table.first_active = table.next_serial;
    __atomic_store_n(&cali_mpi_has_active_requests, false, __ATOMIC_RELAXED);
}

INLINE int count_requests(const struct call *call)
{
    return has(call, N_REQUESTS) ? int_of(call, N_REQUESTS) : 1;
}

INLINE int start(const struct call *call)
{
    const int result = forward_call(call);
    LOCKED;
    for (int i = 0; result == MPI_SUCCESS && i < count_requests(call); i++) {
        struct request *request = find(handle_at(pointer_of(call, REQUESTS), (size_t)i));
        if (request->operation.is_persistent) {
            count_start(call->traffic, &request->operation);
            activate(request);
            if (traces_messages(call))
                cali_mpi_trace_start(&request->operation);
        } else {
            cali_mpi_lose_traffic(); /* it is older than the adapter */
        }
    }
    return result;
}

/* ---- Waiting and testing ---- */

/* MPI overwrites the handles. Once it has, another thread may get the same ones, so with threads
 * the whole entries are copied beforehand. */
struct pending {
    mpi_handle handle;
    struct request *entry; /* NULL if it has yet to be looked up */
    struct request copy;
};

struct completion {
    struct pending *pending;
    struct traffic traffic;
    const struct group *group;
    /* Of the peer so far: a source counts for more than a destination. */
    enum {
        NO_PEER,
        DESTINATION_PEER,
        SOURCE_PEER
    } peer_weight;
};

INLINE void weigh_peer(struct completion *completion, const struct operation *operation, int peer)
{
    const unsigned weight =
        operation->in_status == IN_STATUS_MESSAGE || operation->messages_received
            ? SOURCE_PEER
            : DESTINATION_PEER;
    if (weight > completion->peer_weight) {
        completion->peer_weight = weight;
        completion->traffic.peer = peer;
        completion->group = &operation->group;
    } else if (weight == completion->peer_weight &&
               (peer != completion->traffic.peer ||
                operation->group.handle != completion->group->handle)) {
        completion->traffic.peer = -1;
    }
}

INLINE void finish(const struct call *call, struct completion *completion, int index,
                   const int *status)
{
    static const struct operation unknown = {.kind = CALL_POINT_TO_POINT, .peer = -1};
    struct pending *pending = &completion->pending[index];
    if (pending->handle == cali_mpi_abi.request_null)
        return;
    struct request *request = pending->entry ? pending->entry : find(pending->handle);
    const struct operation *operation = is_active(request) ? &request->operation : &unknown;
    struct request *kept =
        !call->is_alone && request == &pending->copy ? find(pending->handle) : request;
    if (kept->serial == request->serial)
        kept->serial = 0;

    struct traffic *traffic = &completion->traffic;
    const int peer = count_end(traffic, operation, status);
    if (traces_messages(call))
        cali_mpi_trace_end(operation, status);
    traffic->bytes_awaited += operation->bytes_sent + operation->bytes_received;
    if (operation->kind == CALL_COLLECTIVE) {
        traffic->kind = CALL_COLLECTIVE;
        traffic->ranks = operation->ranks;
    } else if (operation->kind == CALL_POINT_TO_POINT) {
        if (traffic->kind == CALL_LOCAL)
            traffic->kind = CALL_POINT_TO_POINT;
        weigh_peer(completion, operation, peer);
    }
}

INLINE void finish_all(const struct call *call, struct pending *pending, int n, int result)
{
    const int *indices = has(call, INDICES) ? pointer_of(call, INDICES) : NULL;
    const bool has_statuses = has(call, N_COMPLETED) || (has(call, N_REQUESTS) && !indices);
    if (result != MPI_SUCCESS &&
        (!has_statuses || cali_mpi_error_class(result) != cali_mpi_abi.err_in_status))
        return;
    const int n_completed = has(call, N_COMPLETED) ? *(const int *)pointer_of(call, N_COMPLETED)
                            : indices              ? 1
                                                   : n;
    if (result == MPI_SUCCESS &&
        (!n_completed || (has(call, FLAG) && !*(const int *)pointer_of(call, FLAG)))) {
        call->traffic->kind = CALL_FRUITLESS;
        return;
    }
    LOCKED_UNLESS(call->is_alone);
    struct completion completion = {
        pending, {.kind = CALL_LOCAL, .peer = -1, .group = call->traffic->group}, NULL, NO_PEER};
    const int *status = pointer_of(call, STATUS);
    for (int i = 0; i < n_completed; i++, status += cali_mpi_abi.status_size / sizeof(int)) {
        const int index = indices ? indices[i] : i;
        if (index >= 0 && index < n &&
            (result == MPI_SUCCESS || status[cali_mpi_abi.error_word] == MPI_SUCCESS))
            finish(call, &completion, index, status);
    }
    *call->traffic = completion.traffic;
    if (completion.group)
        *call->traffic->group = *completion.group;
}

/*
 * Which errors Open MPI's MPI_Waitall reports depends on whether it has statuses to fill in.
 * Without them, version 5 overlooks a request that had failed before the call. So if there is one,
 * the call must go without, and what the other requests received is lost.
 */
static size_t status_offset = SIZE_MAX; /* until it has been looked for */

INLINE bool has_failed(const struct pending *pending, size_t offset)
{
    const volatile struct request_status *status = (const void *)(pending->handle + offset);
    return is_active(pending->entry) && status->completion == 1 && status->error;
}

static __attribute__((noinline)) void lose_others(const struct pending *pending, int n,
                                                  size_t offset)
{
    for (const struct pending *at = pending; at < pending + n; at++)
        if (is_active(at->entry) && at->entry->operation.in_status && !has_failed(at, offset))
            cali_mpi_lose_traffic();
}

INLINE bool has_early_failure(const struct pending *pending, int n)
{
    size_t offset = __atomic_load_n(&status_offset, __ATOMIC_RELAXED);
    if (__builtin_expect(offset == SIZE_MAX, 0))
        __atomic_store_n(&status_offset, offset = cali_mpi_find_request_status(), __ATOMIC_RELAXED);
    for (int i = 0; offset && i < n; i++) {
        if (__builtin_expect(has_failed(&pending[i], offset), 0)) {
            lose_others(pending, n, offset);
            return true;
        }
    }
    return false;
}

/* With statuses it overlooks a persistent request's error, of which the program must still hear. */
INLINE int restore_error(const struct call *call, int n)
{
    const int *error = (const int *)pointer_of(call, STATUS) + cali_mpi_abi.error_word;
    for (int i = 0; i < n; i++, error += cali_mpi_abi.status_size / sizeof(int))
        if (handle_at(pointer_of(call, REQUESTS), (size_t)i) != cali_mpi_abi.request_null && *error)
            return cali_mpi_raise_request_errors(n, pointer_of(call, REQUESTS));
    return MPI_SUCCESS;
}

INLINE int complete(const struct call *call)
{
    struct pending few_requests[REQUESTS_ON_STACK];
    struct mpi_status few_statuses[REQUESTS_ON_STACK];
    const int n = count_requests(call);
    const void *handles = pointer_of(call, REQUESTS);
    if (n <= 0 || !handles)
        return forward_call(call);
    if (traces_messages(call))
        cali_mpi_note_wait();
    struct pending *pending = few_requests;
    void *statuses = few_statuses, *memory = NULL;
    if (n > REQUESTS_ON_STACK) {
        {
            OWN_HEAP;
            memory = malloc((size_t)n * (sizeof *few_requests + sizeof *few_statuses));
        }
        if (!memory) {
            cali_mpi_lose_traffic();
            cali_mpi_forget_active_requests();
            return forward_call(call);
        }
        pending = memory;
        statuses = pending + n;
    }
    {
        LOCKED_UNLESS(call->is_alone);
        /* Where all are going to complete, looking them up now overlaps with MPI's work. */
        const bool is_eager = locked_ || !(has(call, FLAG) || has(call, INDICES));
        for (int i = 0; i < n; i++) {
            pending[i].handle = handle_at(handles, (size_t)i);
            pending[i].entry = is_eager ? find(pending[i].handle) : NULL;
            if (locked_) {
                pending[i].copy = *pending[i].entry;
                pending[i].entry = &pending[i].copy;
            }
        }
    }
    const bool is_ignored = *place_of(call, STATUS) == cali_mpi_abi.status_ignore;
    const bool is_sensitive = is_ignored && cali_mpi_abi.family == MPI_OPEN_MPI &&
                              has(call, N_REQUESTS) && !has(call, INDICES) && !has(call, FLAG);
    int result;
    if (is_sensitive && has_early_failure(pending, n)) {
        result = forward_call(call);
    } else {
        if (is_ignored)
            *place_of(call, STATUS) = (uintptr_t)statuses;
        result = forward_call(call);
        if (is_sensitive && result == MPI_SUCCESS)
            result = restore_error(call, n);
        finish_all(call, pending, n, result);
    }
    if (memory)
        free(memory);
    return result;
}

HANDLER(start_any, start)
HANDLER(complete_any, complete)
SHORTCUT(wait_for_one, complete, "qS", SHAPE_COMPLETE)
SHORTCUT(wait_for_all, complete, "kqS", SHAPE_COMPLETE)

void cali_mpi_prepare_requests(struct function *function)
{
    function->handler = function->shape == SHAPE_START ? start_any : complete_any;
    function->shortcut = strcmp(function->signature, "qS") == 0    ? wait_for_one
                         : strcmp(function->signature, "kqS") == 0 ? wait_for_all
                                                                   : NULL;
}
