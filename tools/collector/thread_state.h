/* What marks.c and threads.c share: a thread's places in the arenas. The functions need the
 * follower's lock, but for the two that get it. */
#pragma once

#include "loader/tables/clock.h"
#include "tools/collector/cpu_times.h"
#include "tools/collector/platform.h"
#include "tools/collector/threads.h"

#define QUEUE_SIZE 4096

#define EACH_SLOT(slot, mask)                                                                      \
    for (uint32_t slot, rest_ = (mask); rest_ && ((slot) = __builtin_ctz(rest_), 1);               \
         rest_ &= rest_ - 1)

enum holder {
    NOBODY,
    OWNER,
    OUTSIDER
};

struct nested_mark {
    uint64_t stamp, word, operand;
    uint32_t counted; /* the slots that have it as lost, in case the handler never returns */
};

/* A thread record's places in the arenas. Any kind of fork leaves it all zero in the child. */
struct follower {
    uint32_t holder;  /* the lock of all the rest but `queued` */
    uint32_t folding; /* the slots that its marks go to */
    uint32_t met;     /* those that the thread itself has seen to */
    uint32_t starved; /* those of them that had no room for it */
    uint32_t known;   /* those for which `unfolded_from` is set */
    uint32_t queued, dequeued;
    gboolean left; /* its thread is past its destructors, or among them */
    gboolean held; /* by cb_threads_hold */
    uint64_t life; /* the record's, when `threads` were made */
    CbCpuTimes cpu;
    uint64_t cpu_read_ns; /* by the monotonic clock; 0 if never */
    /* Values of the record's head.written. */
    uint64_t caught_up;               /* no mark before this is left in the ring */
    uint64_t unfolded_from[CB_SLOTS]; /* a slot that does not follow it has counted up to here */
    struct cb_thread *threads[CB_SLOTS];
    struct nested_mark queue[QUEUE_SIZE]; /* of handlers that have interrupted a mark */
};

#pragma GCC visibility push(hidden)

extern struct slot {
    CbArena *arena;
    uint32_t process;
} cb_slots[CB_SLOTS];
extern const CbArena *cb_arena_of_run; /* or NULL */
extern uint32_t cb_active_slots,
    cb_timed_slots; /* masks; the second is of those with user and system time */

/* What the thread has used up to now is not the program's. */
void cb_skip_cpu_times(const struct thread *record, struct follower *follower);

/* It falls to the regions that are open. Blocked stands for any time off the CPU here. */
void cb_charge_cpu_times(const struct thread *record, struct follower *follower);

/* The time since the last mark was ours. */
void cb_pass_overhead(const struct thread *record, struct follower *follower);

/* The slots in which the calling thread may touch this one. Once a thread has gone, `cali-bpf run`
 * gives its place to another; and it cannot go during a call unless it has left already. */
uint32_t cb_reachable_slots(const struct thread *record, const struct follower *follower);

/* Folds what the thread has left in its ring, and counts as lost whatever else its record says that
 * it has marked. */
void cb_catch_up(const struct thread *record, struct follower *follower);

/* Has a slot that has just begun to follow the thread fold its ring from `first` on. */
void cb_step_back(const struct thread *record, struct cb_thread *thread, uint64_t first);

/* Marks that no thread of the arena's can be blamed for. Needs no lock. */
void cb_count_lost(uint32_t slots, uint64_t marks);

/* Brings a thread that is followed already up to now. */
void cb_settle(const struct thread *record, struct follower *follower);

void cb_followers_init(void);
struct follower *cb_follower_of(struct thread *record);

gboolean cb_wait_to_hold(struct follower *follower, enum holder holder, int most_naps);

void cb_note_name(const struct thread *record, struct cb_thread *thread);

/* The record has passed to a new thread. `cali-bpf run` sees for itself that the old has gone. */
void cb_retire_last_life(const struct thread *record, struct follower *follower);

gboolean cb_follow(const struct thread *record, struct follower *follower, uint32_t slot);

/* A handler has left a fold for good. Its mark may be half counted, so the stack is read anew. */
void cb_recover(const struct thread *record, struct follower *follower);

#pragma GCC visibility pop

INLINE struct cb_thread *enter_slot(const struct follower *follower, uint32_t slot)
{
    here.arena = cb_slots[slot].arena;
    return follower->threads[slot];
}

INLINE uint64_t now_ns(void)
{
    return cb_clock_now_ns(&TABLES);
}

/* `cali-bpf run` sees for itself that a thread has ended. In other arenas the process retires it.
 */
INLINE gboolean is_shared(void)
{
    return here.arena == cb_arena_of_run;
}

INLINE uint32_t active_slots(void)
{
    return __atomic_load_n(&cb_active_slots, __ATOMIC_SEQ_CST);
}

INLINE uint64_t life_of(const struct thread *record)
{
    return __atomic_load_n(&record->lives, __ATOMIC_RELAXED);
}

INLINE uint32_t tid_of(const struct thread *record)
{
    return __atomic_load_n(&record->abi.head.tid, __ATOMIC_RELAXED);
}

INLINE uint32_t holder_of(const struct follower *follower)
{
    return __atomic_load_n(&follower->holder, __ATOMIC_RELAXED);
}

INLINE gboolean try_hold(struct follower *follower, enum holder holder)
{
    uint32_t nobody = NOBODY;
    return __atomic_compare_exchange_n(&follower->holder, &nobody, holder, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_RELAXED);
}

INLINE void let_go(struct follower *follower)
{
    __atomic_store_n(&follower->holder, NOBODY, __ATOMIC_RELEASE);
}

INLINE struct cali_abi_head head_of(const struct thread *record)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    struct cali_abi_head head;
    glimpse(&head, &record->abi.head, sizeof head);
    head.written = __atomic_load_n(&record->abi.head.written, __ATOMIC_ACQUIRE);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return head;
}
