#include "usdt/adapters/mpi/calls.h"

#include <caliper/cali.h>

/* A burst is some 100 microseconds of work or more. After a long one, the packing of messages is no
 * burst by itself: the waits that follow belong with the long one. */
#define LEAST_BURST_TICKS (arch_counter_moment() >> 10)
#define MOST_PACKING_TICKS (arch_counter_moment() >> 6)
#define PACKING_PART 8

/* Each peer has nodes of its own in the fold, so only this many are told apart. */
#define PEER_SLOTS 509
#define PEER_TRIES 4

__thread struct call_times cali_mpi_times;

uint64_t cali_mpi_name(const char *function)
{
    const cali_id_t id = cali_create_attribute("mpi.function", CALI_TYPE_STRING, CALI_ATTR_NESTED);
    struct thread *thread = cali_usdt_thread();
    if (!thread || id == CALI_INV_ID)
        return 0;
    const struct cali_abi_name like = {.kind = CALI_ABI_NESTED,
                                       .attribute = address_of(thread->process->attributes[id])};
    return address_of(cali_usdt_intern_like(thread, &like, function, strlen(function)));
}

/* One more than the peer's rank in the world; or 0. */
static uint32_t peer_of(const struct traffic *traffic)
{
    static uint32_t peers[PEER_SLOTS];
    const int rank = traffic->kind == CALL_POINT_TO_POINT && traffic->peer >= 0
                         ? cali_mpi_world_rank(traffic->group, traffic->peer)
                         : -1;
    for (uint32_t try = 0, peer = (uint32_t)rank + 1; rank >= 0 && try < PEER_TRIES; try++) {
        uint32_t known = 0;
        if (__atomic_compare_exchange_n(&peers[(peer + try) % PEER_SLOTS], &known, peer, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED) ||
            known == peer)
            return peer;
    }
    return 0;
}

/* The same on all ranks: a module is loaded at a whole number of pages. */
static uint64_t site_of(uint64_t name)
{
    const uintptr_t offset = (uintptr_t)cali_mpi_times.return_address % 4096;
    return offset % 509 << 7 | name_at(name)->abi.hash >> 57;
}

static void put_traffic(struct thread *thread, const struct traffic *traffic, uint64_t class)
{
    const uint64_t amounts[CALI_ABI_TRAFFICS] = {traffic->bytes_sent, traffic->bytes_received,
                                                 traffic->messages_sent,
                                                 traffic->messages_received};
    const bool fits = fits_one_entry(traffic);
    for (uint64_t which = 0; which < CALI_ABI_TRAFFICS && !fits; which++)
        ring_put_aside(thread, amounts[which],
                       CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_AMOUNT | which, class));
    put_call(thread, fits ? traffic : &(struct traffic){0}, class);
}

static void put_burst(struct thread *thread, uint64_t name, uint64_t call_ticks)
{
    struct call_times *times = &cali_mpi_times;
    /* So that a rank's late bursts are not summed with those, nearly as long, after which it waits.
     */
    const uint64_t level = (call_ticks > times->work / 64) + (call_ticks > times->work / 8);
    const uint64_t packing = times->work / PACKING_PART < MOST_PACKING_TICKS
                                 ? times->work / PACKING_PART
                                 : MOST_PACKING_TICKS;
    times->next_burst = packing > LEAST_BURST_TICKS ? packing : LEAST_BURST_TICKS;
    times->work = 0;
    times->since = 0;
    times->polls_began = 0;
    ring_put_aside(thread, 0,
                   CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_BURST,
                                 level << CALI_ABI_SITE_BITS | site_of(name)));
}

/* Gives for how long the polls before this call have waited at most. */
static uint64_t end_polling(struct thread *thread)
{
    struct call_times *times = &cali_mpi_times;
    const uint64_t ticks = times->polls_began ? times->began - times->polls_began : 0;
    /* A loop that mostly spins has gaps only for traps and interrupts. Another may work in them. */
    const bool has_gaps = times->poll_gaps > ticks / 2;
    if (ticks >= LONG_CALL_TICKS)
        ring_put_aside(
            thread, has_gaps ? ticks - times->poll_gaps : ticks,
            CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_BURST | CALI_ABI_POLLED, has_gaps));
    times->polls_began = 0;
    return ticks;
}

void cali_mpi_put_entries(struct thread *thread, uint64_t name, const struct traffic *traffic,
                          uint64_t ticks)
{
    const bool is_poll = traffic->kind == CALL_FRUITLESS;
    if (!is_poll && cali_mpi_times.polls_began && name != cali_mpi_times.poll_name) {
        cali_mpi_times.work += cali_mpi_times.poll_gaps; /* it was not waiting for what it polled */
        cali_mpi_times.polls_began = 0;
    }
    if (ends_burst(traffic))
        put_burst(thread, name, is_poll ? UINT64_MAX : ticks >= LONG_CALL_TICKS ? ticks : 0);
    if (!is_poll) {
        ticks += end_polling(thread);
    } else if (!cali_mpi_times.polls_began) {
        cali_mpi_times.polls_began = cali_mpi_times.began;
        cali_mpi_times.poll_gaps = 0;
        cali_mpi_times.poll_name = name;
    }
    const bool is_long = traffic->kind != CALL_LOCAL && !is_poll && ticks >= LONG_CALL_TICKS;
    const uint64_t class = class_of(traffic, is_long ? peer_of(traffic) : 0);
    put_traffic(thread, traffic, class);
    if (is_long) {
        ring_put_aside(thread, 0,
                       CALI_ABI_WORD(CALI_ABI_OP_VALUE, CALI_ABI_CALL_BURST | CALI_ABI_LONG_CALL,
                                     cali_mpi_times.since << CALI_ABI_SITE_BITS | site_of(name)));
        cali_mpi_times.since = 0;
    }
    cali_mpi_times.since |= since_flags(traffic);
}

void cali_mpi_end_slowly(uint64_t name, const struct traffic *traffic)
{
    struct thread *thread = cali_usdt_thread();
    if (!(cali_listeners_(&thread->abi) & RECORDER_BITS)) {
        cali_usdt_pop(name);
        return;
    }
    if (thread->detours & ON_FIBERS ||
        is_far(&thread->abi.stack[(depth_of(thread) - 1) % CALI_ABI_MAX_DEPTH]))
        cali_usdt_follow_fiber(thread, arch_stack_pointer(), name);

    const uint64_t top = depth_of(thread) - 1;
    const uint32_t nested = enter_library(thread);
    const bool is_sent = !nested && top < CALI_ABI_MAX_DEPTH &&
                         thread->abi.stack[top].name == name && ring_prepare(thread);
    if (is_sent)
        cali_mpi_put_entries(thread, name, traffic, arch_counter() - cali_mpi_times.began);
    leave_library(thread, nested);
    if (!is_sent)
        drop_update(thread);
    cali_usdt_pop(name);
    const uint64_t last = (thread->abi.head.written - 1) % CALI_ABI_RING_SIZE;
    cali_mpi_times.ended = thread->abi.ring[last].stamp;
}
