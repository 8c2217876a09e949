/* A thread's places in the arenas. The functions need the state's lock, but for the two that get
 * it.
 */
#pragma once

#include "loader/tables/clock.h"
#include "tools/collector/platform.h"
#include "tools/collector/waits.h"

#define QUEUE_SIZE 4096

#define EACH_SLOT(slot, mask)                                                                      \
    for (uint32_t slot, rest_ = (mask); rest_ && ((slot) = __builtin_ctz(rest_), 1);               \
         rest_ &= rest_ - 1)

enum holder {
    NOBODY,
    OWNER,
    OUTSIDER
};

/* The kernel's numbering of a thread's clocks. The C library only ever asks for the last. */
typedef enum {
    USER_AND_SYSTEM = 4,
    USER,
    ON_CPU
} CbThreadClock;

/* A `tid` of 0 is the caller. */
static inline clockid_t cb_thread_clock(pid_t tid, CbThreadClock clock)
{
    return (clockid_t)(~(unsigned)tid << 3 | clock);
}

/* The kernel measures the first exactly, and the other two by its timer's ticks. */
typedef struct {
    uint64_t cpu_ns, user_ms, system_ms;
} CbCpuTimes;

struct nested_mark {
    uint64_t stamp, word, operand;
    uint32_t counted; /* the slots that have it as lost, in case the handler never returns */
};

enum {
    CB_RING_SWITCHES,
    CB_RING_FAULTS,
    CB_RING_COUNTERS,
    CB_RINGS = CB_RING_COUNTERS + CB_MOST_COUNTERS
};

typedef enum {
    CB_IO_READ,
    CB_IO_WRITE,
    CB_IO_COPY,
    CB_IO_KINDS
} CbIoKind;

/* events.h */
typedef struct {
    uint64_t heads;       /* the sum of the first two, while a mark has nothing to do */
    gboolean is_counting; /* --counters has other rings or readings, so each mark must look */
    uint64_t all_heads;
    CbRingOffset rings[CB_RINGS];
    uint64_t counts[CB_RINGS];       /* taken so far */
    int refusal;                     /* why it has no rings, or 0 */
    gboolean reopens;                /* they were closed as the thread ended, and it may yet mark */
    gboolean has_usage;              /* `faults_before` is set */
    uint64_t faults_before;          /* getrusage's count, less the ring's */
    int64_t unseen_runs;             /* schedstat's count less the ring's, at most */
    uint64_t blocked_ns;             /* of the last charge */
    struct cb_calls io[CB_IO_KINDS]; /* io.h; yet to be charged */
    CbWaitLog log;
    uint32_t doubt_nodes[CB_SLOTS][CB_MOST_DOUBTS]; /* whose the log's doubts are, or 0 */
} CbThreadEvents;

static inline gboolean cb_has_rings(const CbThreadEvents *events)
{
    return events->rings[CB_RING_SWITCHES] != 0;
}

/* A thread record's places in the arenas. Any kind of fork leaves it all zero in the child. */
struct thread_state {
    uint32_t holder;                /* the lock of all the rest but `queued` */
    uint32_t is_locking, outsiders; /* see try_lock_own_state */
    uint32_t folding;               /* the slots that its marks go to */
    uint32_t checked;               /* those that the thread itself has tried to enter */
    uint32_t starved;               /* those of them that had no room for it */
    uint32_t known;                 /* those for which `unfolded_from` is set */
    uint32_t entered;               /* those that have it in `threads` */
    uint32_t queued, dequeued;
    gboolean left;       /* its thread is past its destructors, or among them */
    gboolean is_made_up; /* to time marks with */
    gboolean held;       /* by cb_threads_hold */
    uint64_t generation; /* the record's, when `threads` were made */
    CbCpuTimes cpu;
    uint64_t cpu_read_ns; /* by the monotonic clock; 0 if never */
    /* Values of the record's head.written. */
    uint64_t caught_up;               /* no mark before this is left in the ring */
    uint64_t unfolded_from[CB_SLOTS]; /* a slot that does not follow it has counted up to here */
    struct cb_thread *threads[CB_SLOTS];
    void *stack_draft;            /* a CbSampleEvent for readings.c, or NULL */
    uint64_t waited_ns[CB_SLOTS]; /* likewise: by the path on top, as of the last mark */
    uint32_t untraced[2]; /* events of I/O and of the heap that could not wait for the lock */
    CbThreadEvents events;
    struct nested_mark queue[QUEUE_SIZE]; /* of handlers that have interrupted a mark */
};

#pragma GCC visibility push(hidden)

extern struct arena_slot {
    CbArena *arena;
    uint32_t process;
} cb_slots[CB_SLOTS];
extern const CbArena *cb_arena_of_run; /* or NULL */
extern uint32_t cb_active_slots,
    cb_timed_slots;                    /* masks; the second is of those with user and system time */
extern uint32_t cb_slow_slots;         /* those, and the ones with monitors */
extern uint32_t cb_every_thread_slots; /* those that also want the threads with no marks */

/* What the thread has used up to now is not the program's. */
void cb_skip_cpu_times(const struct thread *record, struct thread_state *state);

/* It falls to the regions that are open. For a thread with no rings (events.h), blocked stands for
 * any time off the CPU. */
void cb_charge_cpu_times(const struct thread *record, struct thread_state *state);

gboolean cb_is_alive(const struct thread *record, const struct thread_state *state);

/* The slots in which the calling thread may touch this one. Once a thread has gone, `cali-bpf run`
 * gives its place to another; and it cannot go during a call unless it has left already. */
uint32_t cb_reachable_slots(const struct thread *record, const struct thread_state *state);

void cb_thread_states_init(void);
struct thread_state *cb_state_of_thread(struct thread *record);

gboolean cb_wait_to_hold(struct thread_state *state, enum holder holder, int most_naps);

void cb_note_name(const struct thread *record, struct cb_thread *thread);

/* To the slot's arena, which the caller has entered. NULL if there is no room. */
struct cb_thread *cb_add_thread(const struct thread *record, uint32_t slot);

#pragma GCC visibility pop

INLINE struct cb_thread *enter_slot(const struct thread_state *state, uint32_t slot)
{
    cb_here.arena = cb_slots[slot].arena;
    return state->threads[slot];
}

INLINE uint64_t now_ns(void)
{
    return cb_clock_now_ns(&TABLES);
}

/* `cali-bpf run` sees for itself that a thread has ended. In other arenas the process retires it.
 */
INLINE gboolean is_shared(void)
{
    return cb_here.arena == cb_arena_of_run;
}

INLINE uint32_t active_slots(void)
{
    return __atomic_load_n(&cb_active_slots, __ATOMIC_SEQ_CST);
}

INLINE uint64_t generation_of(const struct thread *record)
{
    return __atomic_load_n(&record->generation, __ATOMIC_RELAXED);
}

INLINE uint32_t tid_of(const struct thread *record)
{
    return __atomic_load_n(&record->abi.head.tid, __ATOMIC_RELAXED);
}

INLINE uint32_t holder_of(const struct thread_state *state)
{
    return __atomic_load_n(&state->holder, __ATOMIC_RELAXED);
}

INLINE gboolean try_lock_state(struct thread_state *state, enum holder holder)
{
    uint32_t nobody = NOBODY;
    return __atomic_compare_exchange_n(&state->holder, &nobody, holder, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_RELAXED);
}

/*
 * The same for a mark, without the atomic instruction that would be a fifth of its cost. This is
 * Dekker's algorithm with the barrier left to the other side (cb_wait_to_hold): either we see that
 * an outsider wants the lock, or it sees that we are here.
 */
INLINE gboolean try_lock_own_state(struct thread_state *state)
{
    __atomic_store_n(&state->is_locking, 1, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    const gboolean is_free = !__atomic_load_n(&state->outsiders, __ATOMIC_ACQUIRE) &&
                             __atomic_load_n(&state->holder, __ATOMIC_ACQUIRE) == NOBODY;
    if (__builtin_expect(is_free, 1))
        __atomic_store_n(&state->holder, OWNER, __ATOMIC_RELAXED);
    __atomic_store_n(&state->is_locking, 0, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return is_free;
}

INLINE void unlock_state(struct thread_state *state)
{
    __atomic_store_n(&state->holder, NOBODY, __ATOMIC_RELEASE);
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
