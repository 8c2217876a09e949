#include "tools/collector/marks.h"

#include "tools/collector/monitor.h"
#include "tools/collector/readings.h"
#include "usdt/collector.h"

#define NO_LIMIT_NS (UINT64_MAX / 2)
#define MOST_LEFT_IN_RING (CALI_ABI_RING_SIZE / 2)

void (*cb_before_first_mark)(void);

static __attribute__((noinline)) void
fold_any_mark(const struct thread *record, struct cb_thread *thread, uint64_t stamp, uint64_t word)
{
    if (TABLES.monitors)
        fold_monitored_mark(record, thread, stamp, word, now_ns());
    else
        fold_mark(thread, stamp, word, now_ns());
}

/* The ring's marks may be from before a handler's, or from after it has jumped out. */
static void fold_ring_until(const struct thread *record, struct cb_thread *thread, uint64_t stamp)
{
    for (uint64_t at = thread->read; at < record->abi.head.written; at++) {
        const struct cali_abi_mark *mark = &record->abi.ring[at % CALI_ABI_RING_SIZE];
        if (CALI_ABI_WORD_OP(mark->word) == CALI_ABI_OP_VALUE)
            continue;
        if (mark->stamp > stamp)
            return;
        while (thread->read <= at) {
            mark = &record->abi.ring[thread->read++ % CALI_ABI_RING_SIZE];
            fold_any_mark(record, thread, mark->stamp, mark->word);
        }
    }
}

static __attribute__((noinline)) void fold_queue(const struct thread *record,
                                                 const struct thread_state *state, uint32_t slot,
                                                 uint32_t queued)
{
    struct cb_thread *thread = state->threads[slot];
    thread->audited = 0; /* a handler's marks are counted one by one, and it may never return */
    for (uint32_t at = state->dequeued; at != queued; at++) {
        const struct nested_mark *mark = &state->queue[at % QUEUE_SIZE];
        fold_ring_until(record, thread, mark->stamp);
        const uint64_t outer_operand = thread->operand;
        thread->operand = mark->operand;
        fold_any_mark(record, thread, mark->stamp, mark->word);
        thread->operand = outer_operand;
        thread->lost[CB_LOST_RING] -= mark->counted >> slot & 1;
    }
}

INLINE gboolean has_queue(const struct thread_state *state)
{
    return __atomic_load_n(&state->queued, __ATOMIC_RELAXED) !=
           __atomic_load_n(&state->dequeued, __ATOMIC_RELAXED);
}

static __attribute__((noinline)) void fold_slowly(const struct thread *record,
                                                  struct cb_thread *thread)
{
    const struct cali_abi_head head = head_of(record);
    begin_slow_work();
    drain_to(thread, &head, now_ns(), 1);
}

/* FALSE if a handler has forked, and this is the child: see platform.h. */
INLINE gboolean fold_up_to(const struct thread *record, struct cb_thread *thread, uint64_t written,
                           uint64_t limit_ns, gboolean is_monitored)
{
    const uint64_t first = __atomic_load_n(&thread->read, __ATOMIC_RELAXED);
    if (__builtin_expect(!first && !thread->record, 0))
        return FALSE;
    for (uint64_t at = first; at < written; at++) {
        const struct cali_abi_mark *mark = &record->abi.ring[at % CALI_ABI_RING_SIZE];
        thread->read = at + 1;
        if (is_monitored)
            fold_monitored_mark(record, thread, mark->stamp, mark->word, limit_ns);
        else
            fold_mark(thread, mark->stamp, mark->word, limit_ns);
    }
    return TRUE;
}

/* The lock of a cb_thread only tells `cali-bpf run` to wait, when it ends the recording. */
INLINE void fold_into_slots(const struct thread *record, struct thread_state *state, uint32_t slots)
{
    uint32_t queued = __atomic_load_n(&state->queued, __ATOMIC_ACQUIRE);
    const uint64_t written = __atomic_load_n(&record->abi.head.written, __ATOMIC_ACQUIRE);
    const gboolean is_queued = queued != state->dequeued;
    if (__builtin_expect(is_queued, 0)) {
        begin_slow_work();
        queued = __atomic_load_n(&state->queued, __ATOMIC_ACQUIRE);
    }
    EACH_SLOT (slot, slots) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (__builtin_expect(!thread, 0)) /* a handler has forked, and this is the child */
            return;
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        if (__builtin_expect(CONTROL.on, 1)) {
            /* Monitors would not see what is folded in chunks. */
            const uint64_t most = TABLES.monitors ? CALI_ABI_RING_SIZE - CB_CHUNK : CB_CHUNK;
            if (__builtin_expect(written - thread->read > most || thread->trace_broken, 0))
                fold_slowly(record, thread);
            if (__builtin_expect(is_queued, 0))
                fold_queue(record, state, slot, queued);
            if (!fold_up_to(record, thread, written, CONTROL.ns_per_tick ? NO_LIMIT_NS : now_ns(),
                            TABLES.monitors != NULL))
                return;
        }
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
    if (__builtin_expect(is_queued, 0))
        __atomic_store_n(&state->dequeued, queued, __ATOMIC_RELEASE);
}

/* ---- Accounting: a record counts its marks, and each must be folded or lost ---- */

static gboolean is_mark(uint64_t word)
{
    return CALI_ABI_IS_MARK(CALI_ABI_WORD_OP(word));
}

/* What has been written over is taken to have been marks, as nearly all is. */
static uint64_t count_marks(const struct thread *record, uint64_t from, uint64_t to)
{
    uint64_t marks = excess(excess(to, from), CALI_ABI_RING_SIZE);
    for (uint64_t at = from + marks; at < to; at++)
        marks += is_mark(record->abi.ring[at % CALI_ABI_RING_SIZE].word);
    return marks;
}

/* Marks that no thread of the arena's can be blamed for. Needs no lock. */
static void count_lost(uint32_t slots, uint64_t marks)
{
    EACH_SLOT (slot, marks ? slots : 0) {
        CbArenaHeader *header = cb_slots[slot].arena->header;
        __atomic_add_fetch(&header->unaccounted, header->control.on ? (int64_t)marks : 0,
                           __ATOMIC_RELAXED);
    }
}

/* In the slots that should have followed the thread, and have not. */
static void count_unfolded(const struct thread *record, struct thread_state *state, uint64_t until)
{
    EACH_SLOT (slot, __atomic_load_n(&state->known, __ATOMIC_ACQUIRE) & ~state->folding) {
        struct cb_control *control = &cb_slots[slot].arena->header->control;
        const uint64_t marks = count_marks(record, state->unfolded_from[slot], until);
        if (!(state->starved >> slot & 1))
            count_lost(1U << slot, marks);
        else if (control->on)
            __atomic_add_fetch(&control->lost_thread_marks, marks, __ATOMIC_RELAXED);
        state->unfolded_from[slot] = MAX(state->unfolded_from[slot], until);
    }
}

/* Marks that never reached the ring. One may have been under way when the thread was adopted. */
static void count_unrecorded(const struct thread *record, const struct thread_state *state)
{
    const struct cali_abi_head head = head_of(record);
    const uint64_t unrecorded = head.position >> CALI_ABI_DEPTH_BITS;
    EACH_SLOT (slot, state->folding & active_slots()) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (thread->unrecorded == unrecorded || !CONTROL.on)
            continue;
        if (head.mask)
            count_lost(1U << slot, excess(unrecorded, thread->unrecorded + !thread->marks));
        else
            thread->lost[CB_LOST_NO_COUNTER] += excess(unrecorded, thread->unrecorded);
        count_lost(1U << slot, count_marks(record, thread->read, head.written));
        start_following(thread, &head, thread->last_ns);
        thread->audited = 0;
    }
}

/* As bpf/fold/audit.h has it, if the thread is between marks. Its first such moment starts the
 * count. */
static void audit_all(const struct thread *record, const struct thread_state *state)
{
    const struct cali_abi_head before = head_of(record);
    EACH_SLOT (slot, before.busy ? 0 : state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        const uint64_t lost = thread->lost[CB_LOST_UNACCOUNTED];
        const uint32_t unfolded = thread->unfolded;
        const uint8_t audited = thread->audited;
        if (!CONTROL.on || thread->past_stop || thread->read != before.written)
            continue;
        if (audited)
            audit(thread->index, thread->read, CB_LOST_UNACCOUNTED);
        else
            start_audit(thread, NO_LOSS);
        const struct cali_abi_head after = head_of(record);
        if (after.busy || after.written != before.written ||
            generation_of(record) != state->generation ||
            __atomic_load_n(&state->queued, __ATOMIC_ACQUIRE) != state->dequeued) {
            thread->lost[CB_LOST_UNACCOUNTED] = lost;
            thread->unfolded = unfolded;
            thread->audited = audited;
        }
    }
}

/* The stack may have been read after the next mark had changed it. A begin takes the place of its
 * own frame, but an end needs its frame back. */
static void reopen_ended(const struct thread *record, struct cb_thread *thread, uint64_t written)
{
    const uint64_t word = record->abi.ring[thread->read % CALI_ABI_RING_SIZE].word;
    if (thread->read >= written || CALI_ABI_WORD_OP(word) != CALI_ABI_OP_END || !CONTROL.on ||
        node_at(thread->top)->depth != CALI_ABI_WORD_LEVEL(word))
        return;
    const uint32_t index =
        open_path(thread->index, CALI_ABI_WORD_LEVEL(word), CALI_ABI_WORD_NAME(word), 0);
    node_at(index)->partial = index != 0;
}

void cb_step_back(const struct thread *record, struct cb_thread *thread, uint64_t first)
{
    for (uint64_t at = thread->read; CONTROL.ns_per_tick && at-- > first;) {
        const struct cali_abi_mark *mark = &record->abi.ring[at % CALI_ABI_RING_SIZE];
        if (CALI_ABI_WORD_OP(mark->word) != CALI_ABI_OP_VALUE)
            thread->last_ns = MIN(thread->last_ns, ticks_to_ns(mark->stamp));
    }
    thread->unfolded -= (uint32_t)count_marks(record, first, thread->read);
    thread->read = first;
}

void cb_catch_up(const struct thread *record, struct thread_state *state)
{
    const uint32_t slots = cb_reachable_slots(record, state);
    const uint64_t written = head_of(record).written;
    if (cb_has_new_events(&state->events) && cb_is_alive(record, state))
        cb_events_charge(record, state);
    EACH_SLOT (slot, slots & ~state->checked)
        reopen_ended(record, enter_slot(state, slot), written);
    fold_into_slots(record, state, slots);
    count_unfolded(record, state, written);
    cb_readings_count_dropped(state, slots);
    __atomic_store_n(&state->caught_up, written, __ATOMIC_RELEASE);
    if (state->generation == generation_of(record) && slots == state->folding) {
        count_unrecorded(record, state);
        audit_all(record, state);
    }
}

void cb_bring_up_to_now(const struct thread *record, struct thread_state *state)
{
    /* First, or the marks that the thread makes meanwhile would be from before its time. */
    uint64_t until_ns[CB_SLOTS] = {0};
    EACH_SLOT (slot, state->folding)
        until_ns[slot] = cb_clock_now_ns(&cb_slots[slot].arena->tables);
    cb_catch_up(record, state);
    if (!cb_is_alive(record, state))
        return;
    cb_charge_cpu_times(record, state);
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        const uint8_t paused = thread->paused;
        if (!thread->leaving && CONTROL.on) {
            take_late_ends(thread->index);
            account_time(thread->index, until_ns[slot], 0);
        }
        thread->paused = paused;
    }
}

void cb_retire_from_slot(struct thread_state *state, uint32_t slot)
{
    struct cb_thread *thread = enter_slot(state, slot);
    if (thread && !is_shared())
        retire_thread(thread, 0);
    state->threads[slot] = NULL;
}

void cb_retire_last_owner(const struct thread *record, struct thread_state *state)
{
    if (state->generation == generation_of(record))
        return;
    cb_catch_up(record, state);
    EACH_SLOT (slot, UINT32_MAX)
        cb_retire_from_slot(state, slot);
    state->folding = state->checked = state->starved = state->known = state->entered = 0;
    state->dequeued = state->queued;
    state->cpu = (CbCpuTimes){0};
    state->left = FALSE;
    cb_events_close(state);
    state->generation = generation_of(record);
}

/* ---- A thread's own marks ---- */

void cb_recover(const struct thread *record, struct thread_state *state)
{
    if (state->generation != generation_of(record))
        return;
    fold_into_slots(record, state, state->folding);
    const struct cali_abi_head head = head_of(record);
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (CONTROL.on) {
            thread->lost[CB_LOST_RING]++;
            thread->audited = 0;
            start_following(thread, &head, thread->last_ns);
        }
    }
}

/* Whoever holds the state may be waiting for malloc, which this mark may have interrupted. So
 * marks stay in the ring while it has room, and the holder folds them as it lets go. */
static __attribute__((noinline)) gboolean hold_slowly(const struct thread *record,
                                                      struct thread_state *state, gboolean must)
{
    begin_slow_work();
    if (holder_of(state) == OWNER) {
        cb_recover(record, state);
        return TRUE;
    }
    for (int naps = 0; !try_lock_state(state, OWNER); naps++) {
        const uint64_t left =
            record->abi.head.written - __atomic_load_n(&state->caught_up, __ATOMIC_ACQUIRE);
        if (naps == CB_PATIENT_NAPS || (!must && left < MOST_LEFT_IN_RING))
            return FALSE;
        cb_nap();
    }
    return TRUE;
}

static __attribute__((noinline)) void fold_and_unlock(const struct thread *record,
                                                      struct thread_state *state)
{
    for (;;) {
        const gboolean timed = (state->folding & cb_timed_slots) != 0;
        const gboolean has_events = cb_has_new_events(&state->events);
        if (__builtin_expect(has_events, 0))
            cb_events_charge(record, state);
        if (__builtin_expect(timed | state->starved, 0)) {
            cb_charge_cpu_times(record, state);
            count_unfolded(record, state, record->abi.head.written);
            cb_readings_take(record, state);
        }
        fold_into_slots(record, state, state->folding);
        if (__builtin_expect(timed, 0))
            cb_readings_send(record, state);
        if (__builtin_expect(has_events, 0))
            cb_events_trim(state);
        if (__builtin_expect(timed | cb_here.slow, 0))
            cb_pass_overhead(record, state);
        unlock_state(state);
        if (__builtin_expect(cb_here.slow, 0))
            end_slow_work();
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        /* A handler may have come since the queue was read. */
        if (!has_queue(state) || !try_lock_state(state, OWNER))
            return;
    }
}

/* Where the newest mark begins in the ring. */
static uint64_t start_of_last_mark(const struct thread *record)
{
    const struct cali_abi_mark *ring = record->abi.ring;
    uint64_t at = record->abi.head.written;
    for (uint32_t op = CALI_ABI_OP_PAUSE;
         at && (op == CALI_ABI_OP_PAUSE || op == CALI_ABI_OP_RESUME);)
        op = CALI_ABI_WORD_OP(ring[--at % CALI_ABI_RING_SIZE].word);
    return at -
           (at && CALI_ABI_WORD_OP(ring[(at - 1) % CALI_ABI_RING_SIZE].word) == CALI_ABI_OP_VALUE);
}

static void enter_slots(struct thread *record, struct thread_state *state, uint32_t wanted,
                        uint64_t first)
{
    wanted &= active_slots();
    count_unfolded(record, state, first);
    EACH_SLOT (slot, wanted & ~state->folding & ~state->checked) {
        if (cb_start_folding(record, state, slot)) {
            start_audit(state->threads[slot], NO_LOSS);
            cb_step_back(record, state->threads[slot], first);
            reopen_ended(record, state->threads[slot], record->abi.head.written);
        } else if (CONTROL.on) {
            __sync_fetch_and_add(&CONTROL.lost_threads, 1); /* which stands for its first mark */
            __atomic_sub_fetch(&CONTROL.lost_thread_marks, 1, __ATOMIC_RELAXED);
            state->starved |= 1U << slot;
        }
    }
    __atomic_store_n(&state->checked, wanted, __ATOMIC_RELAXED);
}

/* From `first` on, the ring's marks are due to the slots that are active now. */
static uint32_t note_due_slots(struct thread_state *state, uint64_t first)
{
    const uint32_t wanted = active_slots();
    EACH_SLOT (slot, wanted & ~__atomic_load_n(&state->known, __ATOMIC_RELAXED))
        state->unfolded_from[slot] = first;
    __atomic_or_fetch(&state->known, wanted, __ATOMIC_RELEASE);
    return wanted;
}

/* Gives the state, held; or NULL. With `has_marked`, a mark is in the ring already. */
static __attribute__((noinline)) struct thread_state *hold_and_enter_slots(struct thread *record,
                                                                           gboolean has_marked)
{
    begin_slow_work();
    cb_here.thread = record;
    cb_here.in_first_mark = 1;
    cb_before_first_mark();
    cb_here.in_first_mark = 0;
    const uint32_t tid = (uint32_t)cb_host_tid();
    if (tid_of(record) != tid) /* after a fork that ran no handlers, or in a vfork */
        record->abi.head.tid = tid;
    const uint64_t first = has_marked ? start_of_last_mark(record) : record->abi.head.written;
    struct thread_state *state = cb_state_of_thread(record);
    if (state && (try_lock_state(state, OWNER) || hold_slowly(record, state, TRUE))) {
        cb_retire_last_owner(record, state);
        if (state->folding)
            cb_bring_up_to_now(record, state);
        enter_slots(record, state, note_due_slots(state, first), first);
        if (!has_marked) /* or that follows its fold */
            cb_pass_overhead(record, state);
        return state;
    }
    if (state)
        note_due_slots(state, first);
    else
        count_lost(active_slots(), has_marked);
    end_slow_work();
    return NULL;
}

/* The library takes a thread's first record for a mark, after which settings are refused. So that
 * is held off when we ask for one, and made up for at the first true mark. */
static bool has_marked_yet;

static void initialize_library(void)
{
    struct process *library = cb_host.library;
    __atomic_store_n(&has_marked_yet, true, __ATOMIC_SEQ_CST);
    if (!__atomic_exchange_n(&library->initialized, true, __ATOMIC_SEQ_CST) &&
        (library->presets || library->settings))
        library->collector->configure();
}

struct thread *cb_marks_own_record(void)
{
    struct process *library = cb_host.library;
    const bool was_initialized = __atomic_exchange_n(&library->initialized, true, __ATOMIC_SEQ_CST);
    struct thread *record =
        library->counting_thread ? library->counting_thread() : library->this_thread();
    if (!was_initialized)
        __atomic_store_n(&library->initialized, false, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&has_marked_yet, __ATOMIC_SEQ_CST))
        __atomic_store_n(&library->initialized, true, __ATOMIC_SEQ_CST);
    return record;
}

/* The thread's own count lacks these, so the audit is told. */
static void fold_pushed(const struct thread *record, struct thread_state *state, int slot,
                        const struct cali_abi_mark *marks, size_t count)
{
    fold_into_slots(record, state, state->folding);
    struct cb_thread *thread = state->folding >> slot & 1 ? enter_slot(state, slot) : NULL;
    if (!thread || !CONTROL.on)
        return;
    const uint64_t operand = thread->operand;
    for (size_t i = 0; i < count; i++) {
        thread->operand = marks[i].stamp;
        fold_any_mark(record, thread, arch_counter(), marks[i].word);
        thread->unfolded--;
    }
    thread->operand = operand;
}

static gboolean enter_and_push(int slot, const struct cali_abi_mark *marks, size_t count)
{
    const int saved_errno = errno;
    struct thread *record = cb_marks_own_record();
    errno = saved_errno;
    if (!record || record->abi.head.busy)
        return FALSE;
    enter_library_afresh(record);
    struct thread_state *state = hold_and_enter_slots(record, FALSE);
    if (state && count)
        fold_pushed(record, state, slot, marks, count);
    if (state) {
        unlock_state(state);
        end_slow_work();
    }
    leave_library(record, 0);
    return state != NULL;
}

gboolean cb_marks_enter(void)
{
    return enter_and_push(0, NULL, 0);
}

void cb_marks_push(int slot, const struct cali_abi_mark *marks, size_t count)
{
    if (!enter_and_push(slot, marks, count))
        count_lost(1U << slot, count);
}

void cb_marks_prepare(struct thread *thread)
{
    initialize_library();
    struct thread_state *state = cb_here.paused ? NULL : hold_and_enter_slots(thread, FALSE);
    if (!state)
        return;
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *entered = enter_slot(state, slot);
        entered->paused = CONTROL.ns_per_tick != 0; /* until the library has touched its ring */
        if (!thread->abi.head.mask) { /* this mark is told of now, in case no exit comes */
            entered->lost[CB_LOST_NO_COUNTER]++;
            entered->unrecorded++;
        }
    }
    unlock_state(state);
    end_slow_work();
}

/* fold_and_unlock for one recording, with nothing to do but fold the newest marks. Gives whether
 * that was all; if not, the state is still held. */
INLINE gboolean fold_usual_case(const struct thread *record, struct thread_state *state,
                                gboolean is_monitored)
{
    const uint32_t slots = state->folding;
    if (__builtin_expect(
            !slots || slots & (slots - 1) ||
                slots & (is_monitored ? cb_timed_slots | ~cb_slow_slots : cb_slow_slots) ||
                state->starved || has_queue(state) || cb_has_new_events(&state->events),
            0))
        return FALSE;
    const uint64_t written = __atomic_load_n(&record->abi.head.written, __ATOMIC_ACQUIRE);
    struct cb_thread *thread = enter_slot(state, __builtin_ctz(slots));
    if (__builtin_expect(!thread, 0))
        return FALSE;
    __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
    const gboolean is_usual = CONTROL.on && CONTROL.ns_per_tick && !thread->trace_broken &&
                              written - thread->read <= CB_CHUNK;
    if (__builtin_expect(is_usual, 1) &&
        !fold_up_to(record, thread, written, NO_LIMIT_NS, is_monitored))
        return FALSE;
    __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    if (__builtin_expect(is_usual && cb_here.slow, 0)) /* or its faults would go to the new top */
        cb_pass_overhead(record, state);
    if (__builtin_expect(!is_usual || cb_here.slow, 0))
        return FALSE;
    unlock_state(state);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return __builtin_expect(!has_queue(state), 1) || !try_lock_state(state, OWNER);
}

static __attribute__((flatten, noinline)) void fold_other_cases(const struct thread *record,
                                                                struct thread_state *state)
{
    if (!fold_usual_case(record, state, TRUE))
        fold_and_unlock(record, state);
}

__attribute__((flatten)) void cb_marks_fold(struct thread *thread)
{
    struct thread_state *state = __atomic_load_n(&thread->collector_state, __ATOMIC_ACQUIRE);
    /* The program's own malloc, say, has marks. They wait in the ring until the call ends. */
    if (__builtin_expect(cb_here.paused, 0))
        return;
    if (__builtin_expect(!state ||
                             __atomic_load_n(&state->checked, __ATOMIC_RELAXED) !=
                                 __atomic_load_n(&cb_active_slots, __ATOMIC_RELAXED) ||
                             state->generation != generation_of(thread),
                         0)) {
        if (!(state = hold_and_enter_slots(thread, TRUE)))
            return;
    } else if (__builtin_expect(!try_lock_own_state(state), 0) &&
               !hold_slowly(thread, state, FALSE)) {
        end_slow_work();
        return;
    }
    if (__builtin_expect(!fold_usual_case(thread, state, FALSE), 0))
        fold_other_cases(thread, state);
}

void cb_marks_fold_nested(struct thread *thread, uint64_t stamp, uint64_t word, uint64_t operand)
{
    /* Signals are blocked in both, so this mark is in code that the collector itself has called. */
    if (cb_here.paused || cb_here.slow) {
        count_lost(active_slots(), is_mark(word));
        return;
    }
    CbArena *const interrupted = cb_here.arena;
    struct thread_state *state = __atomic_load_n(&thread->collector_state, __ATOMIC_ACQUIRE);
    const gboolean is_first = !state || state->generation != generation_of(thread);
    if (is_first && !(state = hold_and_enter_slots(thread, FALSE))) {
        count_lost(active_slots(), is_mark(word));
        return;
    }
    begin_slow_work();
    const gboolean interrupts_fold = !is_first && holder_of(state) == OWNER;
    const uint32_t counted = interrupts_fold ? state->folding : 0;
    EACH_SLOT (slot, counted)
        state->threads[slot]->lost[CB_LOST_RING]++;
    const uint32_t queued = state->queued;
    const uint32_t waiting = queued - __atomic_load_n(&state->dequeued, __ATOMIC_ACQUIRE);
    if (waiting < QUEUE_SIZE) {
        state->queue[queued % QUEUE_SIZE] = (struct nested_mark){stamp, word, operand, counted};
        __atomic_store_n(&state->queued, queued + 1, __ATOMIC_RELEASE);
    }
    count_lost(active_slots() & ~counted &
                   (waiting < QUEUE_SIZE ? ~__atomic_load_n(&state->folding, __ATOMIC_RELAXED)
                                         : UINT32_MAX),
               is_mark(word));
    if (is_first || (!interrupts_fold &&
                     cb_wait_to_hold(state, OWNER, waiting < QUEUE_SIZE / 2 ? 0 : CB_PATIENT_NAPS)))
        fold_and_unlock(thread, state);
    else
        end_slow_work();
    cb_here.arena = interrupted;
}
