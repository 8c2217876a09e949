#include "loader/tables/polling.h"

#include "loader/base/procfs.h"
#include "loader/base/text.h"
#include "loader/tables/outside_fold.h"
#include "loader/tables/resident.h"
#include "usdt/sanitizers.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define TRIES 3
#define LONGEST_READING_NS 200000 /* if it takes longer, its moment is not known */
/* Polls wait so many times as long as they take. */
#define PAUSE_FACTOR 200
#define MEMORY_PAUSE_FACTOR 50
#define MEMORY_MS 5
#define NOTABLE_NS 50000000
#define NOTABLE_PERCENT 10
#define NOTABLE_FAULTS 1000
#define IDLE_CHILD_NS 100000000

static uint64_t time_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* ---- Readings ---- */

static uint64_t status_pages(const char *directory, const char *field)
{
    char path[80];
    snprintf(path, sizeof path, "%s/status", directory);
    uint64_t kb = 0;
    cb_procfs_numbers(path, field, &kb, 1);
    return kb * 1024 / (uint64_t)getpagesize();
}

gboolean cb_reading_take(CbReading *reading, pid_t pid, pid_t tid, gboolean with_memory)
{
    char directory[48], path[80];
    if (pid)
        snprintf(directory, sizeof directory, "/proc/%d/task/%d", pid, tid);
    else
        snprintf(directory, sizeof directory, "/proc/self/task/%d", tid);
    snprintf(path, sizeof path, "%s/schedstat", directory);
    *reading = (CbReading){0};
    if (with_memory) {
        reading->peak_pages =
            status_pages(directory, "\nVmHWM:"); /* first, or growth would look like a peak */
        reading->resident_pages = status_pages(directory, "\nVmRSS:");
    }
    uint64_t numbers[3] = {0}, before_ns = 0;
    for (int i = 0; i < TRIES && (!i || reading->at_ns - before_ns > LONGEST_READING_NS); i++) {
        before_ns = time_ns(CLOCK_MONOTONIC);
        cb_procfs_numbers(path, "", numbers, G_N_ELEMENTS(numbers));
        reading->at_ns = time_ns(CLOCK_MONOTONIC);
    }
    reading->cpu_ns = numbers[0];
    reading->run_delay_ns = numbers[1];
    reading->runs = numbers[2];
    return reading->runs || reading->resident_pages;
}

gboolean cb_watch_copy(const CbWatch *watch, CbReading readings[2])
{
    const uint32_t version = __atomic_load_n(&watch->version, __ATOMIC_ACQUIRE);
    glimpse(readings, watch->readings, sizeof watch->readings);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return version % 2 == 0 && __atomic_load_n(&watch->version, __ATOMIC_RELAXED) == version;
}

static void poll_thread(const CbArena *arena, const struct cb_thread *thread)
{
    CbWatch *watch = &arena->watches[thread->index];
    const gboolean with_memory = arena->header->counters.memory;
    const pid_t pid = (pid_t)arena->tables.processes[thread->process].pid;
    CbReading reading;
    const uint64_t since_ns = time_ns(CLOCK_MONOTONIC), last_ns = thread->last_ns;
    if (!(watch->has_rings || with_memory) ||
        !cb_reading_take(&reading, pid, (pid_t)thread->tid, with_memory))
        return;
    const gboolean has_marked = thread->last_ns != last_ns;
    if (has_marked && reading.at_ns - since_ns > LONGEST_READING_NS)
        reading.resident_pages = 0; /* it may be of another region */
    reading.has_risen = watch->readings[1].resident_pages &&
                        reading.resident_pages > watch->readings[1].resident_pages;
    __atomic_add_fetch(&watch->version, 1, __ATOMIC_SEQ_CST);
    if (watch->polled_last_ns != thread->last_ns) {
        watch->polled_last_ns = thread->last_ns;
        watch->readings[0] = reading;
    } else {
        reading.resident_pages = MAX(reading.resident_pages, watch->readings[1].resident_pages);
    }
    watch->readings[1] = reading;
    __atomic_add_fetch(&watch->version, 1, __ATOMIC_RELEASE);
}

int cb_polling_work(CbArena *arena, int least_ms, gboolean (*is_ours)(uint32_t process, void *data),
                    void *data)
{
    const CbTables *tables = &arena->tables;
    const gboolean with_memory = arena->header->counters.memory;
    const uint64_t now_ns = time_ns(CLOCK_MONOTONIC);
    if (now_ns >= arena->poll_due_ns) {
        const uint64_t used_ns = time_ns(CLOCK_THREAD_CPUTIME_ID);
        for (uint32_t i = 1, used = cb_pool_used(tables, CB_POOL_THREADS); i < used; i++) {
            const struct cb_thread *thread = &tables->threads[i];
            if (cb_state_of(&thread->state) == CB_LIVE && !thread->leaving &&
                (!is_ours || is_ours(thread->process, data)))
                poll_thread(arena, thread);
        }
        const uint64_t pause_ns = (time_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns) *
                                  (with_memory ? MEMORY_PAUSE_FACTOR : PAUSE_FACTOR);
        arena->poll_due_ns =
            now_ns + MAX(pause_ns, (with_memory ? MEMORY_MS : (uint64_t)least_ms) * 1000000);
    }
    return (int)((arena->poll_due_ns - now_ns + 999999) / 1000000);
}

/* ---- Threads that make no next mark ---- */

static uint64_t scaled(uint64_t part, uint64_t whole, uint64_t new_whole)
{
    return (uint64_t)((__uint128_t)smaller(part, whole) * new_whole / whole);
}

static void estimate(const CbTables *tables, struct cb_thread *thread, struct cb_node *top,
                     uint64_t end_ns)
{
    const CbWatch *watch = &((const CbArena *)tables)->watches[thread->index];
    const CbReading *first = &watch->readings[0], *latest = &watch->readings[1];
    const uint64_t window_ns = excess(latest->at_ns, first->at_ns);
    if (watch->polled_last_ns != thread->last_ns || !window_ns || !first->runs || !latest->runs)
        return;
    const uint64_t rest_ns = excess(smaller(end_ns, tables->control->stop_ns), thread->last_ns);
    const uint64_t off_ns = excess(window_ns, latest->cpu_ns - first->cpu_ns);
    const uint64_t delay_ns = smaller(latest->run_delay_ns - first->run_delay_ns, off_ns);
    thread->pending_runqueue_ns = scaled(delay_ns, window_ns, rest_ns);
    thread->pending_blocked_ns = scaled(off_ns - delay_ns, window_ns, rest_ns);
    if (watch->charged_last_ns != thread->last_ns) /* as at a sample, which is no mark */
        top->context_switches += latest->runs - first->runs;
}

void cb_polling_start(CbArena *arena)
{
    arena->tables.estimate = estimate;
}

static void finish(CbArena *arena, struct cb_thread *thread, uint64_t end_ns)
{
    CbWatch *watch = &arena->watches[thread->index];
    /* A forked child that has not marked is mostly on its way to an exec, and gets no rows. */
    const gboolean has_rows = thread->marks || excess(end_ns, thread->last_ns) >= IDLE_CHILD_NS;
    const gboolean has_events = watch->has_rings || arena->header->cpu_times;
    if (!watch->is_ending) {
        thread->lost[CB_LOST_KERNEL_EVENTS] +=
            has_events &&
            (arena->header->counters.n_events || (thread->top != thread->root && has_rows));
        estimate(&arena->tables, thread, node_at(charged(thread)), end_ns);
    }
    for (int i = 0; i < 2; i++)
        place_resident(thread, watch, &watch->readings[i], 0);
}

void cb_polling_finish(CbArena *arena, CbTexts *texts, struct cb_thread *thread, uint64_t end_ns)
{
    CbWatch *watch = &arena->watches[thread->index];
    here.tables = &arena->tables;
    here.texts = texts;
    if (!thread->leaving)
        finish(arena, thread, end_ns);
    memset(watch->readings, 0, sizeof watch->readings); /* they are not the next thread's */
}

/* ---- Notes ---- */

static void describe_refusal(const CbArenaHeader *header, CbProfile *profile)
{
    const CbEventTotals *totals = &header->events;
    if (!totals->refused_threads)
        return;
    g_autofree char *why = cb_perf_explain_refusal(totals->refusal);
    g_autofree char *some = cb_format_count_of(totals->refused_threads, "thread", "threads");
    cb_profile_add_notef(
        profile,
        "%s or run-queue time, and no count of context switches or page "
        "faults%s%s: %s.%s",
        header->cpu_times ? "There is no blocked" : CB_NOTE_NO_WAITS,
        totals->threads ? ", in the regions of " : "", totals->threads ? some : "", why,
        header->cpu_times ? "" : " For CPU time, use --cpu-times, or a recipe's cpu_times.");
}

static void describe_counters(const CbArenaHeader *header, CbProfile *profile)
{
    const CbCounterList *list = &header->counters;
    cb_counter_list_describe(list, header->counter_hz, "is not counted", profile);
    g_autofree char *in_user_mode =
        cb_counter_list_names(list, 1U << CB_SOURCE_METER | 1U << CB_SOURCE_EACH, ", ");
    if (in_user_mode && list->user_only)
        cb_profile_add_notef(profile,
                             "The counts of %s leave out the kernel, which an ordinary user may "
                             "not count here.",
                             in_user_mode);
    if (list->n_events)
        cb_profile_add_note(profile,
                            "Each program is counted from the moment that the collector is loaded "
                            "into it, so the totals lack its exec and dynamic linking.");
    if (list->io)
        cb_profile_add_note(profile, "I/O is counted at the C library's functions and streams, so "
                                     "system calls that a program makes by itself are missing.");
    if (list->memory)
        cb_profile_add_note(profile, "Peak RSS is placed in regions by sampling, so a short region "
                                     "may have none, or too little. The run's peak is exact.");
    if (list->n_events && header->events.uncounted_threads) {
        g_autofree char *why = cb_perf_explain_refusal(header->events.refusal);
        cb_profile_health(profile)->losses[CB_LOSS_PERF_EVENTS] += header->events.uncounted_threads;
        cb_profile_add_notef(profile, "Some threads went without perf counters: %s.", why);
    }
}

/* A user can do nothing about these, so they are named only where they could mislead. */
static void describe_errors(const CbArenaHeader *header, CbProfile *profile)
{
    const CbEventTotals *totals = &header->events;
    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    uint64_t self_ns = 0, faults = 0;
    for (guint i = 0; i < rows->len; i++) {
        const CbMetrics *metrics = &((const CbRow *)rows->pdata[i])->metrics;
        self_ns += metrics->self_ns;
        faults += metrics->page_faults;
    }
    if (totals->sampled_ns >= MAX(NOTABLE_NS, self_ns / 100 * NOTABLE_PERCENT))
        cb_profile_add_note(profile, CB_NOTE_RUN_QUEUE
                            " as they woke up. How that "
                            "run-queue time divides among regions is an estimate.");
    if (totals->kernel_faults >= MAX(NOTABLE_FAULTS, header->counters.n_events ? 0 : faults))
        cb_profile_add_note(profile, CB_NOTE_FAULTS
                            ", as when read fills new "
                            "memory, are left out: an ordinary user may not count them.");
}

void cb_polling_describe(const CbArena *arena, CbProfile *profile)
{
    const CbEventTotals *totals = &arena->header->events;
    describe_refusal(arena->header, profile);
    describe_counters(arena->header, profile);
    if (totals->lacks_run_delay)
        cb_profile_add_note(profile, CB_NOTE_BLOCKED " the wait for a CPU after a wake-up: "
                                                     "/proc/PID/schedstat could not be read.");
    describe_errors(arena->header, profile);
}
