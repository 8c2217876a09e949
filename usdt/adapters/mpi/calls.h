/*
 * Marking an MPI call. It is a region of the nested attribute mpi.function. Before its end, one
 * more entry in the ring gives its traffic and its class, by which the fold sums it
 * (bpf/fold/calls.h). Two things are rare, and have further entries: a long call, and one that ends
 * a burst of work (bpf/fold/bursts.h). Both are told from the stamps of the call's own marks, so no
 * clock is read for them, and no rank sends anything to another.
 */
#pragma once

#include "usdt/ring.h"

#pragma GCC visibility push(hidden)

enum call_kind {
    CALL_LOCAL = CALI_ABI_LOCAL,                   /* Isend, Irecv, Put, Init, file I/O */
    CALL_POINT_TO_POINT = CALI_ABI_POINT_TO_POINT, /* also a Wait or Test that completed one */
    CALL_COLLECTIVE = CALI_ABI_COLLECTIVE,         /* likewise; Win_fence, Comm_split */
    CALL_FRUITLESS = CALI_ABI_FRUITLESS,           /* a Test or Iprobe that found nothing */
};

struct group;

struct traffic {
    enum call_kind kind;
    uint64_t bytes_sent, bytes_received, messages_sent, messages_received;
    uint64_t bytes_awaited; /* moved meanwhile, but counted at another call, such as an Isend */
    uint32_t ranks;         /* of a collective's group */
    int peer; /* the one rank of `group` that it could wait for; negative if none or several */
    struct group *group;
};

/* The rank in MPI_COMM_WORLD; negative if that is not known. Asked only after a long call. */
int cali_mpi_world_rank(struct group *group, int rank);

/* A function's name as a region; 0 if there is no memory. */
uint64_t cali_mpi_name(const char *function);

/* In ticks of the cycle counter. */
struct call_times {
    uint64_t began, ended; /* the last call */
    uint64_t work;         /* outside calls, since the last burst ended */
    uint64_t next_burst;   /* how much of that makes one */
    uint64_t polls_began;  /* the first of the fruitless calls just before; 0 if there were none */
    uint64_t poll_gaps;    /* the time between those, where it was too long for a mere loop */
    uint64_t poll_name;
    const void *return_address;
    uint32_t since; /* CALI_ABI_SINCE_ flags */
};

extern __thread struct call_times cali_mpi_times __attribute__((tls_model("initial-exec")));

/* All that goes in the ring before the end of a call that took so long. */
void cali_mpi_put_entries(struct thread *thread, uint64_t name, const struct traffic *traffic,
                          uint64_t ticks);
void cali_mpi_end_slowly(uint64_t name, const struct traffic *traffic);

#pragma GCC visibility pop

#define LONG_CALL_TICKS (arch_counter_moment() >> 11) /* about 50 microseconds */

#define SPIN_TICKS (arch_counter_moment() >> 15)    /* 3 microseconds */
#define POLL_GAP_TICKS (arch_counter_moment() >> 6) /* 1.5 ms: more after a first poll is work */

static inline void note_call_began(uint64_t stamp)
{
    struct call_times *times = &cali_mpi_times;
    const uint64_t gap = stamp - times->ended;
    times->began = stamp;
    /* A loop that is under way may lose its CPU for any time. */
    if (__builtin_expect(!times->polls_began, 1) ||
        (gap >= POLL_GAP_TICKS && times->ended - times->polls_began < LONG_CALL_TICKS))
        times->work += gap;
    else if (gap >= SPIN_TICKS)
        times->poll_gaps += gap;
}

/* Gives whether anybody records. If not, the traffic need not be worked out. */
static inline __attribute__((always_inline)) bool call_begin(uint64_t name,
                                                             const void *return_address)
{
    struct cali_abi_thread *abi = cali_self_by_offset_();
    if (__builtin_expect(!abi || !name, 0)) {
        const struct thread *thread = name ? cali_usdt_thread() : NULL;
        if (!thread)
            return false;
        abi = (struct cali_abi_thread *)&thread->abi;
    }
    const uint64_t written = abi->head.written;
    cali_open_(abi, name);
    if (abi->head.written == written)
        return false;
    note_call_began(abi->ring[(abi->head.written - 1) % CALI_ABI_RING_SIZE].stamp);
    cali_mpi_times.return_address = return_address;
    return true;
}

static inline uint64_t class_of(const struct traffic *traffic, uint32_t peer)
{
    const uint64_t bytes = traffic->bytes_sent + traffic->bytes_received + traffic->bytes_awaited;
    const uint64_t size = bytes % (1ULL << 56) + 1, log = 63 - (uint64_t)__builtin_clzll(size);
    return CALI_ABI_CALL_CLASS(traffic->kind, CALI_ABI_STEP(size, log, CALI_ABI_SIZE_STEP_BITS),
                               traffic->kind == CALL_COLLECTIVE ? traffic->ranks : peer);
}

static inline bool fits_one_entry(const struct traffic *traffic)
{
    return !((traffic->bytes_sent | traffic->bytes_received) >> 32 |
             (traffic->messages_sent | traffic->messages_received) >> CALI_ABI_MESSAGE_BITS);
}

static inline void put_call(struct thread *thread, const struct traffic *traffic, uint64_t class)
{
    const uint64_t messages = traffic->messages_sent | traffic->messages_received
                                                           << CALI_ABI_MESSAGE_BITS;
    ring_put_aside(thread, traffic->bytes_sent | traffic->bytes_received << 32,
                   CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL | messages, class));
}

static inline uint32_t since_flags(const struct traffic *traffic)
{
    return traffic->kind == CALL_COLLECTIVE ? CALI_ABI_SINCE_COLLECTIVE
           : traffic->messages_sent         ? CALI_ABI_SINCE_SEND
                                            : 0;
}

static inline bool ends_burst(const struct traffic *traffic)
{
    return cali_mpi_times.work >= cali_mpi_times.next_burst &&
           (traffic->kind != CALL_LOCAL || !cali_mpi_times.next_burst);
}

/* `traffic` is NULL unless call_begin said that somebody records. */
static inline __attribute__((always_inline)) void call_end(uint64_t name,
                                                           const struct traffic *traffic)
{
    if (!traffic) {
        if (name)
            cali_end_name_(name);
        return;
    }
    struct cali_abi_thread *abi = cali_self_by_offset_();
    if (__builtin_expect(abi != NULL, 1)) {
        struct thread *thread = thread_of(abi);
        const uint64_t listeners = cali_listeners_(abi), position = cali_position_(abi);
        const uint64_t top = (position - 1) & CALI_ABI_DEPTH_MASK;
        if (__builtin_expect(
                top < CALI_ABI_MAX_DEPTH && abi->stack[top].name == name && !thread->detours &&
                    !is_far(&abi->stack[top]) && ring_is_ready(thread, listeners, position) &&
                    fits_one_entry(traffic) && !ends_burst(traffic) &&
                    (traffic->kind == CALL_FRUITLESS) == (cali_mpi_times.polls_began != 0),
                1)) {
            enter_library_afresh(thread);
            const uint64_t stamp = arch_counter();
            if (__builtin_expect(stamp - cali_mpi_times.began < LONG_CALL_TICKS, 1)) {
                cali_mpi_times.ended = stamp;
                cali_mpi_times.since |= since_flags(traffic);
                put_call(thread, traffic, class_of(traffic, 0));
                *(volatile uint64_t *)&abi->head.position = position - 1;
                ring_send(thread, listeners, stamp, CALI_ABI_WORD(CALI_ABI_OP_END, top, name));
                return;
            }
            leave_library(thread, 0);
        }
    }
    const struct traffic copy = *traffic; /* or the caller could not keep its own in registers */
    cali_mpi_end_slowly(name, &copy);
}
