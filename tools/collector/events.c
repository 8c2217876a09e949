#include "tools/collector/events.h"

#include "tools/collector/perf_rings.h"

#include "loader/tables/polling.h"
#include "loader/tables/resident.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BARE_SAMPLE_BYTES sizeof(struct perf_event_header)
/* A header and a struct cb_reading. The records of throttling are as long. */
#define METER_SAMPLE_BYTES (BARE_SAMPLE_BYTES + sizeof(struct cb_reading))
#define METER_LOOK_BACK 4
#define CLOCK_ERROR 1024 /* one part in so many, at worst */

static gboolean user_only; /* the kernel lets us count no faults of its own */

/* Of the current arena, also once that is blank (platform.h). */
static CbArenaHeader *current_header(void)
{
    return (CbArenaHeader *)((char *)&CONTROL - offsetof(CbArenaHeader, control));
}

/* Only `run` takes perf counters, so a thread has one list of them at most. */
static gboolean has_perf_counters(void)
{
    return is_shared() && current_header()->counters.n_events;
}

static void ask_next_mark(CbThreadEvents *events)
{
    __atomic_store_n(&events->heads, UINT64_MAX, __ATOMIC_RELAXED);
}

/* ---- Opening and closing ---- */

static gboolean open_ring(CbThreadEvents *events, int which, const struct perf_event_attr *attr,
                          pid_t tid)
{
    const struct perf_event_mmap_page *ring = cb_perf_ring_open(attr, tid, &events->refusal);
    events->rings[which] = ring ? (intptr_t)ring - (intptr_t)cb_no_ring : 0;
    events->counts[which] = 0;
    return ring != NULL;
}

void cb_events_close(struct thread_state *state)
{
    CbThreadEvents *events = &state->events;
    events->reopens = state->left && (events->reopens || cb_has_rings(events));
    ask_next_mark(events);
    events->has_usage = FALSE;
    events->log.state = CB_RUNS;
    for (int i = 0; i < CB_RINGS; i++) {
        const CbRingOffset offset = __atomic_exchange_n(&events->rings[i], 0, __ATOMIC_RELAXED);
        if (offset)
            cb_perf_ring_close((const void *)cb_ring_at(&offset));
    }
}

static gboolean open_faults(CbThreadEvents *events, pid_t tid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                   .sample_period = 1,
                                   .exclude_kernel = __atomic_load_n(&user_only, __ATOMIC_RELAXED)};
    if (open_ring(events, CB_RING_FAULTS, &attr, tid))
        return TRUE;
    if (attr.exclude_kernel || events->refusal != EACCES)
        return FALSE;
    __atomic_store_n(&user_only, TRUE, __ATOMIC_RELAXED);
    attr.exclude_kernel = 1;
    return open_ring(events, CB_RING_FAULTS, &attr, tid);
}

static void open_counters(CbThreadEvents *events, pid_t tid)
{
    CbArenaHeader *header = current_header();
    const CbCounterList *list = &header->counters;
    gboolean all = cb_has_rings(events);
    for (unsigned i = 0; i < list->n_events && all; i++) {
        const CbCounterSource source = cb_counter_source(list, i);
        if (source < CB_SOURCE_EACH || events->rings[CB_RING_COUNTERS + i])
            continue;
        struct perf_event_attr attr = list->events[i].attr;
        attr.exclude_kernel |= list->user_only != FALSE;
        attr.sample_period = 1;
        if (source == CB_SOURCE_METER) {
            attr.freq = 1;
            attr.sample_freq = header->counter_hz;
            attr.sample_type = PERF_SAMPLE_READ;
            attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        }
        all = open_ring(events, CB_RING_COUNTERS + (int)i, &attr, tid);
    }
    if (!all) {
        __atomic_add_fetch(&header->events.uncounted_threads, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&header->events.refusal, events->refusal, __ATOMIC_RELAXED);
    }
}

static void open_rings(struct thread_state *state, pid_t tid)
{
    static const struct perf_event_attr switches = {.type = PERF_TYPE_SOFTWARE,
                                                    .config = PERF_COUNT_SW_DUMMY,
                                                    .sample_type = PERF_SAMPLE_TIME,
                                                    .exclude_kernel = 1,
                                                    .sample_id_all = 1,
                                                    .context_switch = 1,
                                                    .use_clockid = 1,
                                                    .clockid = CLOCK_MONOTONIC};
    CbThreadEvents *events = &state->events;
    events->reopens = FALSE;
    /* Where a fork keeps the state, the child would look for rings that it does not have. */
    events->refusal = cb_host.keeps_states ? ENOSYS : cb_perf_refusal();
    if (!events->refusal && cb_perf_clock_differs())
        events->refusal = CB_PERF_OTHER_CLOCK;
    if (!events->refusal && open_faults(events, tid) &&
        open_ring(events, CB_RING_SWITCHES, &switches, tid))
        cb_waits_start(&events->log, &events->rings[CB_RING_SWITCHES]);
    else
        cb_events_close(state);
}

/* ---- I/O ---- */

void cb_events_add_io(CbThreadEvents *events, CbIoKind kind, uint64_t bytes)
{
    __atomic_add_fetch(&events->io[kind].sum_results, bytes, __ATOMIC_RELAXED);
    __atomic_add_fetch(&events->io[kind].count, 1, __ATOMIC_SEQ_CST);
    ask_next_mark(events);
}

static gboolean has_io(const CbThreadEvents *events)
{
    uint64_t calls = 0;
    for (int kind = 0; kind < CB_IO_KINDS; kind++)
        calls |= __atomic_load_n(&events->io[kind].count, __ATOMIC_SEQ_CST);
    return calls != 0;
}

void cb_events_charge_io(struct thread_state *state)
{
    static const uint32_t like[CB_IO_KINDS] = {SYS_read, SYS_write, SYS_sendfile};
    for (int kind = 0; kind < CB_IO_KINDS; kind++) {
        struct cb_calls *pending = &state->events.io[kind];
        if (!__atomic_load_n(&pending->count, __ATOMIC_RELAXED))
            continue;
        const uint64_t count = __atomic_exchange_n(&pending->count, 0, __ATOMIC_ACQUIRE);
        const uint64_t bytes = __atomic_exchange_n(&pending->sum_results, 0, __ATOMIC_RELAXED);
        EACH_SLOT (slot, state->folding) {
            struct cb_thread *thread = enter_slot(state, slot);
            if (!thread || !CONTROL.on || !current_header()->counters.io)
                continue;
            __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
            const uint32_t index =
                find_counter(thread->index, charged(thread), CB_COUNTER_KEY(CB_CALL, like[kind]));
            if (index) {
                node_at(index)->calls.count += count;
                node_at(index)->calls.sum_results += bytes;
            }
            __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
        }
    }
}

/* ---- Charging ---- */

typedef struct {
    CbNewWaits sched;
    uint64_t faults;
    CbReading readings[2];
} News;

static void take_counter(CbThreadEvents *events, unsigned counter, struct cb_thread *thread)
{
    const CbRingOffset *ring = &events->rings[CB_RING_COUNTERS + counter];
    uint64_t *taken = &events->counts[CB_RING_COUNTERS + counter];
    const uint64_t head = cb_ring_head(ring);
    struct cb_reading now = {head / BARE_SAMPLE_BYTES, 0, 0};
    if (cb_counter_source(&current_header()->counters, counter) == CB_SOURCE_METER) {
        now.count = 0;
        for (uint64_t back = 1; back <= MIN(METER_LOOK_BACK, head / METER_SAMPLE_BYTES); back++) {
            const uint64_t at = head - back * METER_SAMPLE_BYTES;
            if ((uint32_t)cb_ring_word(ring, at) != PERF_RECORD_SAMPLE)
                continue;
            now = (struct cb_reading){cb_ring_word(ring, at + 8), cb_ring_word(ring, at + 16),
                                      cb_ring_word(ring, at + 24)};
            break;
        }
    }
    if (now.count <= *taken)
        return;
    const uint64_t before = *taken;
    *taken = now.count;
    now.count -= before;
    if (thread)
        count_events(thread, charged(thread), counter, &now);
}

/* Gives the place in the log of the doubts of the regions that are open. */
static uint32_t find_doubts(struct thread_state *state, const uint32_t nodes[CB_SLOTS])
{
    CbThreadEvents *events = &state->events;
    uint32_t place = 1;
    for (; place < MIN(events->log.n_doubts, CB_MOST_DOUBTS); place++) {
        gboolean same = TRUE;
        EACH_SLOT (slot, state->folding)
            same &= events->doubt_nodes[slot][place] == nodes[slot];
        if (same)
            return place;
    }
    EACH_SLOT (slot, place < CB_MOST_DOUBTS ? state->entered : 0)
        events->doubt_nodes[slot][place] = state->folding >> slot & 1 ? nodes[slot] : 0;
    return place % CB_MOST_DOUBTS;
}

static void correct_waits(const uint32_t nodes[CB_MOST_DOUBTS], const CbNewWaits *sched)
{
    for (uint32_t i = 1; i < MIN(sched->n_settled, CB_MOST_DOUBTS); i++) {
        if (!nodes[i])
            continue;
        struct cb_node *node = node_at(nodes[i]);
        const int64_t moved_ns =
            CLAMP(sched->moved_ns[i], -(int64_t)node->runqueue_ns, (int64_t)node->blocked_ns);
        node->blocked_ns -= (uint64_t)moved_ns;
        node->runqueue_ns += (uint64_t)moved_ns;
    }
    if (sched->sampled_ns)
        __atomic_add_fetch(&current_header()->events.sampled_ns, sched->sampled_ns,
                           __ATOMIC_RELAXED);
}

/* Gives the node that has got it. */
static uint32_t charge_top(struct cb_thread *thread, const News *news)
{
    const uint32_t index = charged(thread);
    struct cb_node *node = node_at(index);
    thread->pending_blocked_ns += news->sched.waits.blocked_ns;
    thread->pending_runqueue_ns += news->sched.waits.runqueue_ns;
    node->context_switches += news->sched.switches;
    node->page_faults += news->faults;
    CbWatch *watch = &cb_here.arena->watches[thread->index];
    if (news->sched.switches)
        watch->charged_last_ns = thread->last_ns;
    if (current_header()->counters.memory) {
        CbReading polled[2];
        const uint64_t before_pages = watch->grown_pages;
        const gboolean has_polled = cb_watch_copy(watch, polled);
        for (int i = 0; i < 2 && has_polled; i++)
            place_resident(thread, watch, &polled[i], news->faults);
        place_resident(thread, watch, &news->readings[1], news->faults);
        note_growth(watch, index, news->faults, before_pages);
        watch->has_marked = 1;
    }
    return index;
}

/* From the reader that has polled last. */
static void find_readings(const struct thread_state *state, CbReading readings[2])
{
    EACH_SLOT (slot, state->folding) {
        const struct cb_thread *thread = enter_slot(state, slot);
        CbReading polled[2];
        if (thread && cb_watch_copy(&cb_here.arena->watches[thread->index], polled) &&
            polled[1].at_ns > readings[1].at_ns)
            memcpy(readings, polled, sizeof polled);
    }
}

/* `fresh` is a reading of our own, or NULL. */
static void take_events(struct thread_state *state, const CbReading *fresh, gboolean is_ours)
{
    CbThreadEvents *events = &state->events;
    News news = {0};
    if (has_io(events))
        cb_events_charge_io(state);
    const CbRingOffset *switches = &events->rings[CB_RING_SWITCHES];
    if (fresh || cb_ring_head(switches) != events->log.read_bytes || events->log.state != CB_RUNS) {
        find_readings(state, news.readings);
        if (fresh)
            news.readings[1] = *fresh;
        cb_waits_take(&events->log, switches, news.readings, &news.sched);
    }
    const uint64_t faults = cb_ring_head(&events->rings[CB_RING_FAULTS]) / BARE_SAMPLE_BYTES;
    news.faults = excess(faults, events->counts[CB_RING_FAULTS]);
    events->counts[CB_RING_FAULTS] = faults;
    events->blocked_ns = news.sched.waits.blocked_ns;
    if (!fresh) /* the size may be of another arena's moment */
        news.readings[1].resident_pages = 0;

    gboolean is_in_region = events->is_counting = FALSE;
    uint32_t nodes[CB_SLOTS] = {0};
    EACH_SLOT (slot, state->entered) {
        struct cb_thread *thread = enter_slot(state, slot);
        if (!thread || !CONTROL.on)
            continue;
        __atomic_store_n(&thread->lock, 1, __ATOMIC_RELAXED);
        correct_waits(events->doubt_nodes[slot], &news.sched);
        const gboolean folds = (state->folding >> slot & 1) != 0;
        const gboolean counts = folds && !is_ours && !thread->paused;
        if (counts) {
            nodes[slot] = charge_top(thread, &news);
            is_in_region = TRUE;
        } else if (folds && fresh) {
            charge_top(thread, &(News){.readings[1] = *fresh});
        }
        for (unsigned i = 0; has_perf_counters() && i < current_header()->counters.n_events; i++)
            take_counter(events, i, counts ? thread : NULL);
        events->is_counting |= folds && (has_perf_counters() || current_header()->counters.memory);
        __atomic_store_n(&thread->lock, 0, __ATOMIC_RELEASE);
    }
    if (news.sched.unsettled.doubts)
        cb_waits_keep(&events->log, is_in_region ? find_doubts(state, nodes) : 0,
                      &news.sched.unsettled);
    __atomic_store_n(&events->heads, events->log.read_bytes + faults * BARE_SAMPLE_BYTES,
                     __ATOMIC_RELAXED);
    if (events->is_counting || events->log.state != CB_RUNS || events->reopens || has_io(events))
        ask_next_mark(events);
}

/* The marks' clock and the kernel's differ by parts in a million, so a long sleep may not quite fit
 * between its marks. The rest is not the next region's. */
void cb_events_trim(const struct thread_state *state)
{
    EACH_SLOT (slot, state->folding) {
        struct cb_thread *thread = state->threads[slot];
        if (thread && thread->pending_blocked_ns < state->events.blocked_ns / CLOCK_ERROR)
            thread->pending_blocked_ns = 0;
    }
}

void cb_events_skip(struct thread_state *state)
{
    if (cb_has_new_events(&state->events))
        take_events(state, NULL, TRUE);
}

/* ---- Readings of our own ---- */

/* An ordinary user's event leaves out the faults that the kernel takes for the thread. */
static void count_kernel_faults(struct thread_state *state)
{
    CbThreadEvents *events = &state->events;
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return;
    const uint64_t unseen = (uint64_t)(usage.ru_minflt + usage.ru_majflt) -
                            cb_ring_head(&events->rings[CB_RING_FAULTS]) / BARE_SAMPLE_BYTES;
    const int64_t more = events->has_usage ? (int64_t)(unseen - events->faults_before) : 0;
    events->faults_before = unseen;
    events->has_usage = TRUE;
    EACH_SLOT (slot, more > 0 && __atomic_load_n(&user_only, __ATOMIC_RELAXED) ? state->folding : 0)
        __atomic_add_fetch(&cb_slots[slot].arena->header->events.kernel_faults, (uint64_t)more,
                           __ATOMIC_RELAXED);
}

/* A program can switch our events off, with PR_TASK_PERF_EVENTS_DISABLE. `head` is the ring's from
 * before the reading, and the count errs low by any switches since. */
static void count_unseen_switches(struct thread_state *state, const CbReading *reading,
                                  uint64_t head)
{
    CbThreadEvents *events = &state->events;
    const uint64_t head_now = cb_ring_head(&events->rings[CB_RING_SWITCHES]);
    const int64_t unseen =
        (int64_t)(reading->runs - (head_now + CB_WAIT_BYTES / 2) / CB_WAIT_BYTES) -
        events->unseen_runs;
    events->unseen_runs = (int64_t)(reading->runs - head / CB_WAIT_BYTES);
    EACH_SLOT (slot, unseen > 0 && events->log.settled_ns ? state->folding : 0)
        state->threads[slot]->lost[CB_LOST_KERNEL_EVENTS] += (uint64_t)unseen;
}

/* Gives whether there was a reading. */
static gboolean take_reading(const struct thread *record, struct thread_state *state,
                             uint32_t slots, CbReading *reading)
{
    const gboolean has_rings = cb_has_rings(&state->events);
    gboolean with_memory = FALSE;
    EACH_SLOT (slot, slots)
        with_memory |= cb_slots[slot].arena->header->counters.memory;
    *reading = (CbReading){0};
    const uint64_t head = cb_ring_head(&state->events.rings[CB_RING_SWITCHES]);
    const gboolean has_read = (has_rings || with_memory) && !cb_is_sandboxed() &&
                              cb_reading_take(reading, 0, (pid_t)tid_of(record), with_memory);
    if (has_rings && reading->runs)
        count_unseen_switches(state, reading, head);
    if (has_read && has_rings && record == cb_here.thread)
        count_kernel_faults(state);
    return has_read;
}

void cb_events_settle(const struct thread *record, struct thread_state *state)
{
    CbReading reading;
    if (state->folding && cb_is_alive(record, state) &&
        take_reading(record, state, state->folding, &reading))
        take_events(state, &reading, FALSE);
}

void cb_events_follow(const struct thread *record, struct thread_state *state, uint32_t slot,
                      gboolean is_new)
{
    CbThreadEvents *events = &state->events;
    const pid_t tid = (pid_t)tid_of(record);
    const struct cb_thread *thread = enter_slot(state, slot);
    CbEventTotals *totals = &current_header()->events;
    CbWatch *watch = &cb_here.arena->watches[thread->index];
    if (!cb_has_rings(events) && !state->is_made_up && (is_new || watch->has_rings))
        open_rings(state, tid);
    const gboolean has_rings = cb_has_rings(events);
    if (is_new || (watch->has_rings && !has_rings)) {
        __atomic_add_fetch(has_rings ? &totals->threads : &totals->refused_threads, 1,
                           __ATOMIC_RELAXED);
        if (!has_rings)
            __atomic_store_n(&totals->refusal, events->refusal, __ATOMIC_RELAXED);
        watch->has_rings = has_rings;
    }
    if (has_perf_counters())
        open_counters(events, tid);
    if (is_new)
        memset(events->doubt_nodes[slot], 0, sizeof events->doubt_nodes[slot]);
    state->entered |= 1U << slot;

    CbReading reading;
    take_reading(record, state, 1U << slot, &reading);
    if (has_rings && !reading.runs)
        __atomic_store_n(&totals->lacks_run_delay, TRUE, __ATOMIC_RELAXED);
    /* What the process has had up to now is no region's. */
    watch->placed_ns = reading.at_ns;
    watch->peak_pages = reading.peak_pages;
    watch->grown_pages = reading.resident_pages;
    watch->grower_faults = watch->grower = watch->riser = 0;
    watch->is_ending = FALSE;
    reading.resident_pages = 0;
    take_events(state, &reading, record == cb_here.thread);
    events->is_counting = FALSE;
    ask_next_mark(events); /* to see what this slot needs */
    enter_slot(state, slot);
}

/* With --counters, every mark comes here. This grows whenever there is anything new for it. */
static uint64_t sum_of_heads(const struct thread_state *state)
{
    const CbThreadEvents *events = &state->events;
    const unsigned counters =
        cb_arena_of_run && cb_arena_of_run->header ? cb_arena_of_run->header->counters.n_events : 0;
    uint64_t sum = 0;
    for (unsigned i = 0; i < CB_RING_COUNTERS + counters; i++)
        sum += cb_ring_head(&events->rings[i]);
    EACH_SLOT (slot, state->folding) {
        const struct cb_thread *thread = enter_slot(state, slot);
        if (thread)
            sum +=
                __atomic_load_n(&cb_here.arena->watches[thread->index].version, __ATOMIC_RELAXED);
    }
    return sum;
}

void cb_events_charge(const struct thread *record, struct thread_state *state)
{
    /* A destructor that runs after ours is marking. */
    if (__builtin_expect(state->events.reopens, 0) && record == cb_here.thread && !cb_here.paused) {
        begin_slow_work();
        EACH_SLOT (slot, state->folding)
            cb_events_follow(record, state, slot, FALSE);
    }
    CbThreadEvents *events = &state->events;
    const uint64_t sum = sum_of_heads(state);
    if (events->is_counting && sum == events->all_heads && events->log.state == CB_RUNS &&
        !has_io(events))
        return;
    take_events(state, NULL, FALSE);
    events->all_heads = sum;
}

/* ---- Forks ---- */

static CbRingOffset forking_rings[CB_RINGS];

void cb_events_before_fork(const struct thread_state *state)
{
    memcpy(forking_rings, state->events.rings, sizeof forking_rings);
}

void cb_events_blank(void)
{
    for (int i = 0; i < CB_RINGS; i++)
        if (forking_rings[i])
            (void)mmap((void *)cb_ring_at(&forking_rings[i]), 2 * (size_t)getpagesize(), PROT_READ,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
