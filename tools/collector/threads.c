#include "tools/collector/threads.h"

#include "loader/base/procfs.h"
#include "tools/collector/gauges.h"
#include "tools/collector/marks.h"
#include "tools/collector/perf_rings.h"
#include "tools/collector/readings.h"
#include "tools/collector/sampling.h"
#include "usdt/ring.h"

#include <sys/syscall.h>
#include <unistd.h>

#define EACH_RECORD(record)                                                                        \
    for (struct thread * (record) =                                                                \
             thread_at(__atomic_load_n(&cb_host.library->abi.threads, __ATOMIC_SEQ_CST));          \
         record; (record) = thread_at((record)->abi.head.next))

#define FORK_NAPS 5000 /* about half a second */

/* Of calls. A fork holds it while the program's own fork handlers run, which may flush or mark. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static __thread unsigned forks_with_lock;

static gboolean hold_from_outside(const struct thread *record, struct thread_state *state)
{
    if (state->held)
        return TRUE;
    if (record != cb_here.thread || holder_of(state) != OWNER)
        return cb_wait_to_hold(state, OUTSIDER, CB_PATIENT_NAPS);
    /* A handler that has interrupted a fold is calling exit. */
    __atomic_store_n(&state->holder, OUTSIDER, __ATOMIC_RELAXED);
    cb_recover(record, state);
    return TRUE;
}

static void release_from_outside(const struct thread *record, struct thread_state *state)
{
    if (state->held)
        return;
    cb_catch_up(record, state);
    unlock_state(state);
}

static void send_all(const struct thread *record, struct thread_state *state, gboolean with_name)
{
    cb_events_settle(record, state);
    EACH_SLOT (slot, cb_reachable_slots(record, state)) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (TRACING && CONTROL.on) {
            publish(&thread->lock, 1);
            unlock_thread(thread);
        }
        if (with_name && !thread->leaving && CONTROL.on)
            cb_note_name(record, thread);
    }
}

/* The kernel counts in the same word, from the bottom. */
static void set_active(uint32_t mask)
{
    uint16_t *semaphore = &cb_host.library->abi.semaphores[CALI_ABI_SELECTED];
    __atomic_store_n(&cb_active_slots, mask, __ATOMIC_SEQ_CST);
    if (mask)
        __atomic_or_fetch(semaphore, COLLECTING, __ATOMIC_SEQ_CST);
    else
        __atomic_and_fetch(semaphore, (uint16_t)~COLLECTING, __ATOMIC_SEQ_CST);
}

int cb_slot_open(CbArena *arena, uint32_t process_index)
{
    for (int slot = 0; slot < CB_SLOTS; slot++) {
        if (!cb_slots[slot].arena) {
            cb_forget_sent_names(); /* an earlier arena may have had this one's address */
            cb_slots[slot].arena = arena;
            cb_slots[slot].process = process_index;
            __atomic_or_fetch(&cb_readings_wanted, arena->header->readings, __ATOMIC_RELAXED);
            if (arena->header->counters.io)
                __atomic_store_n(&cb_host.counts_io, TRUE, __ATOMIC_RELAXED);
            __atomic_or_fetch(&cb_gauges_wanted, arena->header->monitors.gauges, __ATOMIC_RELAXED);
            cb_timed_slots = (cb_timed_slots & ~(1U << slot)) | arena->header->cpu_times << slot;
            cb_slow_slots = (cb_slow_slots & ~(1U << slot)) |
                            (uint32_t)(arena->header->cpu_times || arena->tables.monitors) << slot;
            __atomic_store_n(&cb_every_thread_slots,
                             (cb_every_thread_slots & ~(1U << slot)) | arena->header->every_thread
                                                                           << slot,
                             __ATOMIC_RELAXED);
            return slot;
        }
    }
    return -1;
}

int cb_slot_open_shared(CbArena *arena, uint32_t process_index)
{
    cb_arena_of_run = arena;
    return cb_slot_open(arena, process_index);
}

/* A fork that runs no handlers leaves the parent's other threads listed. */
static gboolean has_thread(const struct thread *record)
{
    return generation_of(record) &&
           !cb_arena_holder_died((const pthread_mutex_t *)record->abi.owner) &&
           (record == cb_here.thread || !cb_host.is_child ||
            syscall(SYS_tgkill, cb_host.pid, (pid_t)tid_of(record), 0) == 0);
}

/* The new slot goes on from the very mark at which the old one stops. */
static void hand_over(const struct thread *record, struct thread_state *state, int old, int slot)
{
    if (state->folding >> slot & 1)
        cb_step_back(record, enter_slot(state, (uint32_t)slot), state->threads[old]->read);
    send_all(record, state, record == cb_here.thread);
    __atomic_and_fetch(&state->folding, ~(1U << old), __ATOMIC_SEQ_CST);
    __atomic_and_fetch(&state->known, ~(1U << old), __ATOMIC_SEQ_CST);
}

void cb_slot_start(int slot, int old)
{
    const uint32_t replaced = old < 0 ? 0 : 1U << old;
    const uint32_t tid = (uint32_t)cb_host_tid();
    set_active((cb_active_slots & ~replaced) | 1U << slot);
    cb_sampling_start((uint32_t)slot);
    if (cb_here.in_first_mark) /* a forked child's first mark, and each thread sees to itself */
        return;
    if (cb_every_thread_slots >> slot & 1)
        cb_marks_own_record();
    EACH_RECORD (record) {
        if (!has_thread(record))
            continue;
        if (tid_of(record) == tid)
            cb_here.thread = record;
        /* Only a thread itself can take the lock by which `run` knows that it lives. */
        struct thread_state *state =
            cb_slots[slot].arena != cb_arena_of_run || record == cb_here.thread
                ? cb_state_of_thread(record)
                : NULL;
        if (!state || !hold_from_outside(record, state))
            continue;
        cb_retire_last_owner(record, state);
        if (!(state->folding >> slot & 1)) {
            cb_bring_up_to_now(record, state);
            cb_start_folding(record, state, (uint32_t)slot);
            cb_skip_cpu_times(record, state);
            if (state->folding & replaced)
                hand_over(record, state, old, slot);
        }
        if (record == cb_here.thread && state->folding >> slot & 1)
            state->threads[slot]->paused = 1; /* the rest of this call is overhead here too */
        release_from_outside(record, state);
    }
}

static gboolean stop(int slot, gboolean for_good)
{
    gboolean all = TRUE;
    cb_sampling_stop((uint32_t)slot);
    set_active(cb_active_slots & ~(1U << slot));
    EACH_RECORD (record) {
        struct thread_state *state = __atomic_load_n(&record->collector_state, __ATOMIC_SEQ_CST);
        if (!state)
            continue;
        const gboolean held = hold_from_outside(record, state);
        if (held) {
            cb_bring_up_to_now(record, state);
            send_all(record, state, record == cb_here.thread);
        }
        __atomic_and_fetch(&state->folding, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&state->checked, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&state->starved, ~(1U << slot), __ATOMIC_SEQ_CST);
        __atomic_and_fetch(&state->known, ~(1U << slot), __ATOMIC_SEQ_CST);
        if (held && for_good) {
            state->threads[slot] = NULL;
            if (!(state->entered &= ~(1U << slot)))
                cb_events_close(state);
        }
        if (held)
            release_from_outside(record, state);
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
    cb_slots[slot].arena = NULL;
    return TRUE;
}

typedef struct {
    const struct thread *record;
    uint64_t generation;
    struct cb_thread *thread;
} Place;

GArray *cb_slot_park(int slot)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    cb_threads_hold();
    gboolean all = TRUE;
    EACH_RECORD (record) {
        const struct thread_state *state =
            __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE);
        all &= !state || state->held;
        if (state && state->held && state->threads[slot])
            g_array_append_val(places, ((Place){record, state->generation, state->threads[slot]}));
    }
    all = all && cb_slot_close(slot);
    cb_threads_release();
    return all ? g_steal_pointer(&places) : NULL;
}

void cb_slot_resume(int slot, GArray *places)
{
    for (guint i = 0; i < places->len; i++) {
        const Place *place = &g_array_index(places, Place, i);
        struct thread_state *state = place->record->collector_state;
        if (!hold_from_outside(place->record, state))
            continue;
        state->threads[slot] = place->thread;
        memset(state->events.doubt_nodes[slot], 0, sizeof state->events.doubt_nodes[slot]);
        if (state->generation != place->generation)
            cb_retire_from_slot(state, (uint32_t)slot);
        release_from_outside(place->record, state);
    }
    g_array_unref(places);
}

/* ---- Forks ---- */

/* The thread that is in a call may be waiting for a lock that the forking one holds: its
 * allocator's, say, taken by an earlier fork handler or by the code that a signal interrupted. */
void cb_threads_before_fork(void)
{
    CB_SHIELDED;
    forks_with_lock <<= 1;
    for (int naps = 0; naps < FORK_NAPS && !(forks_with_lock & 1); naps++) {
        if (pthread_mutex_trylock(&lock) == 0)
            forks_with_lock |= 1;
        else
            cb_nap();
    }
    const struct thread_state *state = cb_here.thread ? cb_here.thread->collector_state : NULL;
    cb_here.forks_in_fold = state && holder_of(state) == OWNER;
    if (cb_here.forks_in_fold)
        cb_events_before_fork(state);
}

void cb_threads_after_fork(void)
{
    CB_SHIELDED;
    if (forks_with_lock & 1)
        pthread_mutex_unlock(&lock);
    forks_with_lock >>= 1;
    cb_here.forks_in_fold = 0;
}

gboolean cb_threads_forget(void)
{
    const gboolean in_fold = cb_here.forks_in_fold;
    cb_here.forks_in_fold = 0;
    if (in_fold)
        cb_events_blank();
    cb_perf_rings_forget();
    cb_sampling_forget();
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    forks_with_lock = 0;
    memset(cb_slots, 0, sizeof cb_slots);
    cb_active_slots = 0;
    cb_arena_of_run = NULL;
    if (cb_here.thread)
        cb_here.thread->abi.head.tid = (uint32_t)cb_own_tid();
    /* Under an emulator, the advice to wipe it may have gone unheeded. */
    if (cb_here.thread && cb_here.thread->collector_state)
        memset(cb_here.thread->collector_state, 0, offsetof(struct thread_state, queue));
    return in_fold;
}

void cb_threads_note_fork(void)
{
    struct thread_state *state = cb_here.thread ? cb_here.thread->collector_state : NULL;
    EACH_SLOT (slot, state ? state->folding : 0)
        state->threads[slot]->forked = 1;
}

/* ---- Calls ---- */

void cb_threads_hold(void)
{
    cb_sampling_count_missed(cb_active_slots);
    EACH_RECORD (record) {
        struct thread_state *state = __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE);
        if (state && (state->held = hold_from_outside(record, state))) {
            cb_bring_up_to_now(record, state);
            send_all(record, state, record == cb_here.thread);
        }
    }
}

void cb_threads_release(void)
{
    EACH_RECORD (record) {
        struct thread_state *state = __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE);
        if (state && state->held) {
            state->held = FALSE;
            release_from_outside(record, state);
        }
    }
}

/* The calling thread's state, held; or NULL. */
static struct thread_state *hold_own(void)
{
    struct thread_state *state = cb_here.thread ? cb_here.thread->collector_state : NULL;
    return state && state->generation == generation_of(cb_here.thread) &&
                   hold_from_outside(cb_here.thread, state)
               ? state
               : NULL;
}

void cb_threads_pause(void)
{
    cb_here.paused = 1;
    struct thread_state *state = hold_own();
    if (!state)
        return;
    cb_bring_up_to_now(cb_here.thread, state);
    EACH_SLOT (slot, state->folding)
        state->threads[slot]->paused = 1;
    unlock_state(state);
}

void cb_threads_resume(void)
{
    struct thread_state *state = hold_own();
    if (state) {
        cb_catch_up(cb_here.thread, state);
        EACH_SLOT (slot, state->folding)
            state->threads[slot]->paused = 0;
        cb_pass_overhead(cb_here.thread, state);
        EACH_SLOT (slot, IS_CHECKED ? state->folding : 0) /* for map_element, if it ends here */
            __atomic_add_fetch(&cb_slots[slot].arena->tables.control->retirements, 0,
                               __ATOMIC_RELEASE);
        unlock_state(state);
    }
    cb_here.paused = 0;
}

/* C's numbers, whatever the program has set. */
static locale_t our_locale(void)
{
    static locale_t locale;
    if (!locale)
        locale = newlocale(LC_ALL_MASK, "C", NULL);
    return locale;
}

CbCallState cb_call_begin(void)
{
    CbCallState call = {.shield = cb_shield_begin()};
    fegetenv(&call.floating_point);
    fesetenv(FE_DFL_ENV);
    return call;
}

void cb_call_lock(CbCallState *call)
{
    pthread_mutex_lock(&lock);
    cb_threads_pause();
    call->locale = uselocale(our_locale());
}

void cb_call_end(CbCallState *call)
{
    uselocale(call->locale);
    fesetenv(&call->floating_point);
    cb_threads_resume();
    pthread_mutex_unlock(&lock);
    cb_shield_end(&call->shield);
}

/* ---- Ends ---- */

static void leave(const struct thread *record, gboolean thread_ends)
{
    struct thread_state *state = __atomic_load_n(&record->collector_state, __ATOMIC_ACQUIRE);
    if (!state || !hold_from_outside(record, state))
        return;
    cb_bring_up_to_now(record, state);
    send_all(record, state, TRUE);
    EACH_SLOT (slot, cb_reachable_slots(record, state))
        state->threads[slot]->leaving = 1;
    state->left |= thread_ends;
    if (thread_ends) {
        cb_events_close(state);
        /* It may have been cancelled within try_lock_own_state. */
        __atomic_store_n(&state->is_locking, 0, __ATOMIC_RELEASE);
    }
    unlock_state(state);
}

void cb_threads_leave(gboolean all)
{
    if (all) {
        EACH_SLOT (slot, cb_active_slots)
            cb_sampling_stop(slot);
        EACH_RECORD (record)
            leave(record, FALSE);
    } else if (cb_here.thread) {
        cb_sampling_leave();
        leave(cb_here.thread, TRUE);
    }
}

/* ---- What a mark costs ---- */

#define ROUNDS 32
#define VISITS 32
#define SOME_NAME 64

/* The least of several rounds, so that none of the program's time is taken for ours. */
static uint64_t time_marks(struct thread *record)
{
    uint64_t least = UINT64_MAX;
    cb_here.paused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t first = arch_counter();
        for (int i = 0; i < 2 * VISITS; i++) {
            ring_put(record, arch_counter(),
                     CALI_ABI_WORD(i % 2 ? CALI_ABI_OP_END : CALI_ABI_OP_BEGIN, 0, SOME_NAME));
            cb_marks_fold(record);
        }
        least = MIN(least, arch_counter() - first);
    }
    cb_here.paused = 1;
    return least / VISITS / 2;
}

/* With a made-up thread, in an arena of its own. 0 if that could not be had. */
static uint64_t measure_ticks(const struct cb_control *like)
{
    static const struct cali_abi_process no_values;
    CbArena arena = {0};
    if (!cb_arena_create(&arena, &(CbRecordOptions){.max_paths = 64, .max_threads = 4}, -1, NULL))
        return 0;
    arena.tables.control->counter_base = like->counter_base;
    arena.tables.control->ns_per_tick = like->ns_per_tick;
    arena.tables.control->on = 1;

    g_autofree struct thread *record = g_new0(struct thread, 1);
    g_autofree struct thread_state *state = record->collector_state = g_malloc0(sizeof *state);
    record->abi.head = (struct cali_abi_head){.semaphores = (uint64_t)&no_values,
                                              .self = (uint64_t)&record->abi,
                                              .tid = (uint32_t)cb_own_tid()};
    state->checked = cb_active_slots;
    state->is_made_up = TRUE;
    uint64_t ticks = 0;
    const int slot = cb_slot_open(&arena, cb_program_enter(&arena));
    if (slot >= 0) {
        ticks = cb_start_folding(record, state, (uint32_t)slot) ? time_marks(record) : 0;
        cb_slots[slot].arena = NULL;
    }
    cb_arena_clear(&arena);
    return ticks;
}

void cb_calibrate_marks(CbArena *arena)
{
    struct cb_control *control = arena->tables.control;
    static uint64_t ticks;
    if (!control->ns_per_tick ||
        __atomic_exchange_n(&arena->header->calibrated, 1, __ATOMIC_RELAXED))
        return;
    if (!ticks)
        ticks = MAX(measure_ticks(control), 1);
    control->mark_cost_ns =
        MAX(control->mark_cost_ns, ticks * control->ns_per_tick >> CB_CLOCK_SHIFT);
}
