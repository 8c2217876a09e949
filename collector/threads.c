#include "collector/threads.h"

#include "collector/cpu_times.h"
#include "collector/life.h"
#include "collector/surroundings.h"
#include "loader/clock.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define QUEUE_SIZE 4096
#define STEADY_TRIES 8
#define NO_LIMIT_NS (UINT64_MAX / 2)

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
};

/* A thread record's places in the arenas. Any kind of fork leaves it all zero in the child. */
struct follower {
    uint32_t holder;  /* the lock of all the rest but `queued` */
    uint32_t folding; /* the slots that its marks go to */
    uint32_t met;     /* those that the thread itself has seen to */
    uint32_t queued, dequeued;
    uint32_t overflowed;
    gboolean held; /* by cb_threads_hold */
    uint64_t life; /* the record's, when `threads` were made */
    CbCpuTimes cpu;
    uint64_t cpu_read_ns; /* by the monotonic clock; 0 if never */
    struct cb_thread *threads[CB_SLOTS];
    struct nested_mark queue[QUEUE_SIZE]; /* of handlers that have interrupted a mark */
};

static struct process *process;
static struct {
    CbArena *arena;
    uint32_t process;
} slots[CB_SLOTS];
static uint32_t active, timing_cpu; /* masks of slots */

void cb_threads_init(struct process *state)
{
    process = state;
}

static struct cb_thread *enter_slot(const struct follower *follower, uint32_t slot)
{
    here.arena = slots[slot].arena;
    return follower->threads[slot];
}

static uint64_t now_ns(void)
{
    return cb_clock_now_ns(&TABLES);
}

static gboolean is_shared(void)
{
    return !TABLES.is_own;
}

/* ---- User and system time ---- */

static uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* What the thread has used up to now is not the program's. */
static void skip_cpu_times(const struct thread *record, struct follower *follower)
{
    if (!(follower->folding & timing_cpu))
        return;
    cb_cpu_times_read((pid_t)record->abi.head.tid, &follower->cpu);
    follower->cpu_read_ns = monotonic_ns();
}

/* It falls to the regions that are open. Blocked stands for any time off the CPU here. */
static void charge_cpu_times(const struct thread *record, struct follower *follower)
{
    if (!(follower->folding & timing_cpu))
        return;
    const CbCpuTimes before = follower->cpu;
    const uint64_t elapsed_ns = monotonic_ns() - follower->cpu_read_ns;
    skip_cpu_times(record, follower);
    EACH_SLOT (slot, follower->folding & timing_cpu) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread->paused || (is_shared() && !CONTROL.on))
            continue;
        struct cb_node *node = node_at(charged(thread));
        node->user_ticks += (uint32_t)(follower->cpu.user_ms - before.user_ms);
        node->system_ticks += (uint32_t)(follower->cpu.system_ms - before.system_ms);
        thread->owed_blocked_ns = excess(elapsed_ns, follower->cpu.cpu_ns - before.cpu_ns);
    }
}

/* ---- The lock ---- */

static gboolean try_hold(struct follower *follower, enum holder holder)
{
    uint32_t nobody = NOBODY;
    return __atomic_compare_exchange_n(&follower->holder, &nobody, holder, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_RELAXED);
}

static void let_go(struct follower *follower)
{
    __atomic_store_n(&follower->holder, NOBODY, __ATOMIC_RELEASE);
}

static gboolean wait_to_hold(struct follower *follower, enum holder holder)
{
    for (int naps = 0; !try_hold(follower, holder); naps++) {
        if (naps == CB_PATIENT_NAPS)
            return FALSE;
        /* The owner may be waiting for room in a queue, whose reader is waiting for us. */
        EACH_SLOT (slot, holder == OUTSIDER ? follower->folding : 0)
            if (slots[slot].arena->tables.is_own)
                cb_arena_receive(slots[slot].arena);
        cb_nap();
    }
    return TRUE;
}

static struct follower *follower_of(struct thread *record)
{
    struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
    if (follower)
        return follower;
    struct follower *fresh =
        mmap(NULL, sizeof *fresh, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (fresh == MAP_FAILED)
        return NULL;
    madvise(fresh, sizeof *fresh, MADV_WIPEONFORK);
    if (__atomic_compare_exchange_n(&record->follower, &follower, fresh, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_ACQUIRE))
        return fresh;
    munmap(fresh, sizeof *fresh);
    return follower;
}

/* ---- Folding ---- */

static struct cali_abi_head head_of(const struct thread *record)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    const struct cali_abi_head head = record->abi.head;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return head;
}

static __attribute__((noinline)) void fold_queue(const struct follower *follower,
                                                 struct cb_thread *thread, uint32_t queued)
{
    const uint64_t outer_operand = thread->operand;
    for (uint32_t at = follower->dequeued; at != queued; at++) {
        const struct nested_mark *mark = &follower->queue[at % QUEUE_SIZE];
        thread->operand = mark->operand;
        fold_mark(thread, mark->stamp, mark->word, now_ns());
    }
    thread->operand = outer_operand;
    thread->lost[CB_LOST_RING] += follower->overflowed;
}

static __attribute__((noinline)) void fold_slowly(const struct thread *record,
                                                  struct cb_thread *thread)
{
    const struct cali_abi_head head = head_of(record);
    begin_slow_work();
    drain_to(thread, &head, now_ns(), 1);
}

/* The lock of a cb_thread only tells `cali-bpf run` to wait, when it ends the recording. */
INLINE void fold_into_slots(const struct thread *record, struct follower *follower)
{
    const uint32_t queued = __atomic_load_n(&follower->queued, __ATOMIC_RELAXED);
    const uint64_t written = record->abi.head.written;
    if (__builtin_expect(queued != follower->dequeued, 0))
        begin_slow_work();
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (__builtin_expect(CONTROL.on, 1)) {
            if (__builtin_expect(written - thread->read > CB_CHUNK || thread->trace_broken, 0))
                fold_slowly(record, thread);
            const uint64_t limit_ns = CONTROL.ns_a_tick ? NO_LIMIT_NS : now_ns();
            while (thread->read < written) {
                const struct cali_abi_mark *mark =
                    &record->abi.ring[thread->read++ % CALI_ABI_RING_SIZE];
                fold_mark(thread, mark->stamp, mark->word, limit_ns);
            }
            if (__builtin_expect(queued != follower->dequeued, 0))
                fold_queue(follower, thread, queued);
        }
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
    if (__builtin_expect(queued != follower->dequeued, 0)) {
        follower->dequeued = queued;
        follower->overflowed = 0;
    }
}

/* The time since the last mark was ours. */
static void pass_overhead(const struct thread *record, struct follower *follower)
{
    skip_cpu_times(record, follower);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        const uint8_t paused = thread->paused;
        if (!CONTROL.on)
            continue;
        thread->owed_blocked_ns = 0;
        thread->paused = 1;
        pass_time(thread->index, now_ns(), 0);
        thread->paused = paused;
    }
}

/* A handler has left a fold for good. Its mark may be half counted, so the stack is read anew. */
static void recover(const struct thread *record, struct follower *follower)
{
    if (follower->life != record->lives)
        return;
    fold_into_slots(record, follower);
    const struct cali_abi_head head = head_of(record);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (CONTROL.on) {
            thread->lost[CB_LOST_RING]++;
            start_following(thread, &head, thread->last_ns);
        }
    }
}

static __attribute__((noinline)) gboolean hold_slowly(const struct thread *record,
                                                      struct follower *follower)
{
    begin_slow_work();
    if (follower->holder == OWNER)
        recover(record, follower);
    else if (!wait_to_hold(follower, OWNER))
        return FALSE; /* the marks stay in the ring */
    return TRUE;
}

INLINE void fold_and_let_go(const struct thread *record, struct follower *follower)
{
    for (;;) {
        const gboolean timed = (follower->folding & timing_cpu) != 0;
        if (__builtin_expect(timed, 0))
            charge_cpu_times(record, follower);
        fold_into_slots(record, follower);
        if (__builtin_expect(timed | here.slow, 0))
            pass_overhead(record, follower);
        let_go(follower);
        if (__builtin_expect(here.slow, 0))
            end_slow_work();
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        /* A handler may have come since we looked. */
        if (__builtin_expect(follower->queued == follower->dequeued, 1) ||
            !try_hold(follower, OWNER))
            return;
    }
}

/* ---- Starting to follow ---- */

static void note_name(const struct thread *record, struct cb_thread *thread)
{
    if (record == here.thread) {
        prctl(PR_GET_NAME, thread->name);
        return;
    }
    g_autofree char *name = cb_proc_text((pid_t)record->abi.head.tid, "comm");
    if (name)
        g_strlcpy(thread->name, g_strchomp(name), sizeof thread->name);
}

/* The record has passed to a new thread. `cali-bpf run` sees for itself that the old has gone. */
static void retire_last_life(const struct thread *record, struct follower *follower)
{
    if (follower->life == record->lives)
        return;
    EACH_SLOT (slot, UINT32_MAX) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread && !is_shared())
            retire_thread(thread, 0);
        follower->threads[slot] = NULL;
    }
    follower->folding = follower->met = follower->overflowed = 0;
    follower->dequeued = follower->queued;
    follower->cpu = (CbCpuTimes){0};
    follower->life = record->lives;
}

static struct cb_thread *add_thread(const struct thread *record, uint32_t slot)
{
    const uint32_t index = new_thread(slots[slot].process, record->abi.head.tid, now_ns());
    if (!index)
        return NULL;
    struct cb_thread *thread = &TABLES.threads[index];
    if (is_shared()) {
        cb_arena_init_mutex(&here.arena->lives[index]);
        (void)pthread_mutex_trylock(&here.arena->lives[index]);
    }
    thread->whereabouts = CB_ON_CPU;
    thread->lock = 0;
    note_name(record, thread);
    return thread;
}

/* Another thread's stack may change while it is read. One that never holds still is marking, and
 * starts on its own. */
static gboolean read_context_steadily(const struct thread *record, struct cb_thread *thread)
{
    for (int i = 0; i < STEADY_TRIES; i++) {
        const struct cali_abi_head before = head_of(record);
        start_following(thread, &before, now_ns());
        const struct cali_abi_head after = head_of(record);
        if (after.written == before.written && after.position == before.position)
            return TRUE;
    }
    return FALSE;
}

static gboolean follow(const struct thread *record, struct follower *follower, uint32_t slot)
{
    struct cb_thread *thread = enter_slot(follower, slot);
    if (!thread && CONTROL.on)
        thread = follower->threads[slot] = add_thread(record, slot);
    if (!thread || !CONTROL.on)
        return FALSE;
    thread->paused = thread->leaving = 0;
    if (read_context_steadily(record, thread)) {
        charged(thread); /* for a reader, which changes nothing */
        follower->folding |= 1U << slot;
    }
    return TRUE;
}

/* Brings a thread that is followed already up to now. */
static void settle(const struct thread *record, struct follower *follower)
{
    const gboolean alive = !cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner) &&
                           follower->life == record->lives;
    if (alive)
        charge_cpu_times(record, follower);
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        const uint8_t paused = thread->paused;
        if (alive && !thread->leaving && CONTROL.on)
            pass_time(thread->index, now_ns(), 0);
        thread->paused = paused;
    }
}

static void meet(struct thread *record, struct follower *follower)
{
    const uint32_t wanted = __atomic_load_n(&active, __ATOMIC_SEQ_CST);
    retire_last_life(record, follower);
    EACH_SLOT (slot, follower->folding) { /* a mark was under way, unheard, when it was adopted */
        struct cb_thread *thread = enter_slot(follower, slot);
        if (thread->unheard != record->abi.head.position >> CALI_ABI_DEPTH_BITS && CONTROL.on)
            start_following(thread, &record->abi.head, thread->last_ns);
    }
    fold_into_slots(record, follower);
    settle(record, follower);
    EACH_SLOT (slot, wanted & ~follower->folding & ~follower->met)
        if (!follow(record, follower, slot))
            __sync_fetch_and_add(&CONTROL.lost_threads, CONTROL.on);
    follower->met = wanted;
    pass_overhead(record, follower);
}

/* Gives the follower, held; or NULL. */
static __attribute__((noinline)) struct follower *hold_and_meet(struct thread *record)
{
    const int saved_errno = errno;
    here.thread = record;
    cb_life_thread_marks();
    errno = saved_errno;
    begin_slow_work();
    struct follower *follower = follower_of(record);
    if (follower && (try_hold(follower, OWNER) || hold_slowly(record, follower))) {
        meet(record, follower);
        return follower;
    }
    EACH_SLOT (slot, follower ? 0 : active)
        __sync_val_compare_and_swap(&slots[slot].arena->header->control.lost_threads, 0, 1);
    end_slow_work();
    return NULL;
}

void cb_threads_meet(struct thread *thread)
{
    struct follower *follower = here.paused ? NULL : hold_and_meet(thread);
    if (!follower)
        return;
    EACH_SLOT (slot, follower->folding) /* until the library has touched its ring */
        enter_slot(follower, slot)->paused = CONTROL.ns_a_tick != 0;
    let_go(follower);
    end_slow_work();
}

void cb_threads_fold(struct thread *thread)
{
    struct follower *follower = thread->follower;
    if (__builtin_expect(here.paused, 0)) /* the program's own malloc, say, has marks */
        return;
    if (__builtin_expect(!follower || follower->met != active || follower->life != thread->lives,
                         0)) {
        if (!(follower = hold_and_meet(thread)))
            return;
    } else if (__builtin_expect(!try_hold(follower, OWNER), 0) && !hold_slowly(thread, follower)) {
        end_slow_work();
        return;
    }
    fold_and_let_go(thread, follower);
}

void cb_threads_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand)
{
    if (here.paused)
        return;
    CbArena *const interrupted = here.arena;
    struct follower *follower = thread->follower;
    if (!follower || follower->life != thread->lives) { /* it has interrupted the first mark */
        cb_threads_fold(thread);
    } else {
        begin_slow_work();
        if (follower->queued - follower->dequeued < QUEUE_SIZE)
            follower->queue[follower->queued++ % QUEUE_SIZE] =
                (struct nested_mark){stamp, word, operand};
        else
            follower->overflowed++;
        if (follower->holder != OWNER && wait_to_hold(follower, OWNER))
            fold_and_let_go(thread, follower);
        else
            end_slow_work();
    }
    here.arena = interrupted;
}

/* ---- From inside a call ---- */

#define EACH_RECORD(record)                                                                        \
    for (struct thread *record =                                                                   \
             thread_at(__atomic_load_n(&process->abi.threads, __ATOMIC_SEQ_CST));                  \
         record; (record) = thread_at((record)->abi.head.next))

static gboolean hold_from_outside(const struct thread *record, struct follower *follower)
{
    if (record != here.thread || follower->holder != OWNER)
        return wait_to_hold(follower, OUTSIDER);
    follower->holder = OUTSIDER; /* a handler that has interrupted a fold is calling exit */
    recover(record, follower);
    return TRUE;
}

static void send_all(const struct thread *record, struct follower *follower)
{
    EACH_SLOT (slot, follower->folding) {
        struct cb_thread *thread = enter_slot(follower, slot);
        if (TRACING && CONTROL.on)
            flush_trace(thread->index);
        if (record == here.thread && CONTROL.on)
            note_name(record, thread);
    }
}

/* The kernel counts in the same word, from the bottom. */
static void set_active(uint32_t mask)
{
    uint16_t *semaphore = &process->abi.semaphores[CALI_ABI_SELECTED];
    __atomic_store_n(&active, mask, __ATOMIC_SEQ_CST);
    if (mask)
        __atomic_or_fetch(semaphore, COLLECTING, __ATOMIC_SEQ_CST);
    else
        __atomic_and_fetch(semaphore, (uint16_t)~COLLECTING, __ATOMIC_SEQ_CST);
}

int cb_slot_open(CbArena *arena, uint32_t process_index)
{
    for (int slot = 0; slot < CB_SLOTS; slot++) {
        if (!slots[slot].arena) {
            slots[slot].arena = arena;
            slots[slot].process = process_index;
            timing_cpu = (timing_cpu & ~(1U << slot)) | arena->header->cpu_times << slot;
            return slot;
        }
    }
    return -1;
}

void cb_slot_start(int slot)
{
    const uint32_t tid = (uint32_t)gettid();
    set_active(active | 1U << slot);
    EACH_RECORD (record) {
        if (cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner) || !record->lives)
            continue;
        if (record->abi.head.tid == tid)
            here.thread = record;
        /* Only a thread itself can take the lock by which a shared arena knows that it lives. */
        struct follower *follower =
            slots[slot].arena->tables.is_own || record == here.thread ? follower_of(record) : NULL;
        if (!follower || !hold_from_outside(record, follower))
            continue;
        retire_last_life(record, follower);
        if (!(follower->folding >> slot & 1)) {
            settle(record, follower);
            follow(record, follower, (uint32_t)slot);
            skip_cpu_times(record, follower);
        }
        let_go(follower);
    }
}

static gboolean stop(int slot, gboolean for_good)
{
    gboolean all = TRUE;
    set_active(active & ~(1U << slot));
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_SEQ_CST);
        if (!follower)
            continue;
        const gboolean held = hold_from_outside(record, follower);
        if (held) {
            settle(record, follower);
            send_all(record, follower);
        }
        __atomic_and_fetch(&follower->folding, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&follower->met, ~(1U << slot), __ATOMIC_SEQ_CST);
        if (held && for_good)
            follower->threads[slot] = NULL;
        if (held)
            let_go(follower);
        all &= held;
    }
    return all;
}

void cb_slot_stop(int slot)
{
    stop(slot, FALSE);
}

gboolean cb_slot_close(int slot)
{
    if (!stop(slot, TRUE))
        return FALSE;
    slots[slot].arena = NULL;
    return TRUE;
}

void cb_threads_forget(void)
{
    memset(slots, 0, sizeof slots);
    active = 0;
    /* Under an emulator, the advice to wipe it may have gone unheeded. */
    if (here.thread && here.thread->follower)
        memset(here.thread->follower, 0, offsetof(struct follower, queue));
}

void cb_threads_note_fork(void)
{
    struct follower *follower = here.thread ? here.thread->follower : NULL;
    EACH_SLOT (slot, follower ? follower->folding : 0)
        follower->threads[slot]->forked = 1;
}

void cb_threads_hold(void)
{
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
        if (follower && (follower->held = hold_from_outside(record, follower))) {
            settle(record, follower);
            send_all(record, follower);
        }
    }
}

void cb_threads_release(void)
{
    EACH_RECORD (record) {
        struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
        if (follower && follower->held) {
            follower->held = FALSE;
            let_go(follower);
        }
    }
}

/* The calling thread's follower, held; or NULL. */
static struct follower *hold_own(void)
{
    struct follower *follower = here.thread ? here.thread->follower : NULL;
    return follower && follower->life == here.thread->lives &&
                   hold_from_outside(here.thread, follower)
               ? follower
               : NULL;
}

void cb_threads_pause(void)
{
    here.paused = 1;
    struct follower *follower = hold_own();
    if (!follower)
        return;
    settle(here.thread, follower);
    EACH_SLOT (slot, follower->folding)
        follower->threads[slot]->paused = 1;
    let_go(follower);
}

void cb_threads_resume(void)
{
    struct follower *follower = hold_own();
    if (follower) {
        EACH_SLOT (slot, follower->folding)
            follower->threads[slot]->paused = 0;
        pass_overhead(here.thread, follower);
        let_go(follower);
    }
    here.paused = 0;
}

gboolean cb_threads_is_paused(void)
{
    return here.paused;
}

static void leave(const struct thread *record)
{
    struct follower *follower = __atomic_load_n(&record->follower, __ATOMIC_ACQUIRE);
    if (!follower || !hold_from_outside(record, follower))
        return;
    settle(record, follower);
    send_all(record, follower);
    EACH_SLOT (slot, follower->folding)
        follower->threads[slot]->leaving = 1;
    let_go(follower);
}

void cb_threads_leave(gboolean all)
{
    if (all) {
        EACH_RECORD (record)
            leave(record);
    } else if (here.thread) {
        leave(here.thread);
    }
}
