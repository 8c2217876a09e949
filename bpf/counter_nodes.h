/* --counters: the nodes that hold them, and the reading of what only the kernel can see. */
#pragma once

#include "bpf/tasks.h"

/* A bit for each counter that is read from the processor, and not told of event by event. */
const volatile uint32_t metered, cpus, measures_memory;

/* ---- Perf counters ---- */

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t); /* counter * cpus + cpu */
    __type(value, uint32_t);
} perf_counters SEC(".maps");

struct meter {
    uint32_t tid;                            /* whose the events since `last` are; 0 for nobody's */
    uint32_t busy;                           /* an overflow may interrupt the scheduler's hook */
    struct cb_reading last[CB_MAX_COUNTERS]; /* the times are as of the last sample */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct meter);
} meters SEC(".maps");

/* What a thread counts waits in a counter of its root until a sample says where it belongs. */
INLINE struct cb_reading *unplaced_of(struct cb_thread *thread, uint64_t counter)
{
    barrier_var(counter);
    uint32_t *index = &thread->unplaced[counter % CB_MAX_COUNTERS];
    if (!*index && try_lock(thread)) {
        *index =
            find_counter(thread->index, thread->root, CB_COUNTER_KEY(CB_UNPLACED_EVENTS, counter));
        publish(&thread->lock, 0);
    }
    struct cb_node *node = node_at(*index);
    return *index && node ? &node->reading : NULL;
}

/* Not with bpf_perf_event_read_value, which Debian's Linux 6.12 refuses. */
SUBPROGRAM int read_counter(uint32_t thread_index, uint64_t counter)
{
    struct meter *meter = bpf_map_lookup_elem(&meters, &(uint32_t){0});
    struct cb_thread *thread = thread_at(thread_index);
    if (!meter || !thread || counter >= CB_MAX_COUNTERS)
        return 0;
    struct cb_reading *last = &meter->last[counter];
    const int64_t count =
        (int64_t)bpf_perf_event_read(&perf_counters, counter * cpus + bpf_get_smp_processor_id());
    if (count < 0) /* this CPU has no such counter */
        return 0;
    if ((uint64_t)count < last->count) /* it was opened anew */
        last->count = 0;
    struct cb_reading *unplaced = thread_index ? unplaced_of(thread, counter) : NULL;
    if (unplaced)
        *unplaced = (struct cb_reading){unplaced->count + count - last->count, last->enabled_ns,
                                        last->running_ns};
    else if (thread_index)
        thread->lost[CB_LOST_COUNTERS]++;
    last->count = count;
    return 0;
}

INLINE void note_multiplexing(struct bpf_perf_event_data *sample, uint64_t counter)
{
    struct meter *meter = bpf_map_lookup_elem(&meters, &(uint32_t){0});
    struct bpf_perf_event_value now;
    if (!meter || bpf_perf_prog_read_value(sample, &now, sizeof now))
        return;
    barrier_var(counter);
    struct cb_reading *last = &meter->last[counter % CB_MAX_COUNTERS];
    last->enabled_ns = now.enabled;
    last->running_ns = now.running;
}

/* Gives the current task's thread (0: it has none) what this CPU has counted since the last call,
 * and counts for `next_tid` from now on. Gives whether it could. */
SUBPROGRAM int read_counters(uint32_t thread_index, uint32_t next_tid)
{
    struct meter *meter = bpf_map_lookup_elem(&meters, &(uint32_t){0});
    const struct cb_thread *thread = thread_at(thread_index);
    if (!meter || !thread || __atomic_exchange_n(&meter->busy, 1, __ATOMIC_SEQ_CST))
        return 0;
    if (thread->tid != meter->tid || our_time_ns() > control.stop_ns)
        thread_index = 0;
    for (uint32_t counter = 0; counter < CB_MAX_COUNTERS && (thread_index || next_tid); counter++)
        if (metered >> counter & 1)
            read_counter(thread_index, counter);
    meter->tid = next_tid;
    publish(&meter->busy, 0);
    return 1;
}

INLINE void switch_counters(const struct cb_thread *thread, const struct task_struct *next)
{
    if (!metered)
        return;
    /* One that is not tracked yet is counted for too, where that is cheap to tell. */
    const uint32_t tid = tid_of(next);
    const bool wanted =
        control.tracks_all_threads &&
        (find_thread(tid) || is_followed(pid_of(next)) || control.scope == CB_SCOPE_ALL);
    read_counters(thread ? thread->index : 0, wanted ? tid : 0);
}

/* Before the current task's thread ends. */
INLINE void flush_counters(const struct cb_thread *thread)
{
    if (metered && thread)
        read_counters(thread->index, thread->tid);
}

/* ---- Resident memory ---- */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct percpu_counter {
    int64_t count;
};

struct mm_struct___per_cpu {
    struct percpu_counter rss_stat[4];
};

/* Before Linux 6.2. */
struct mm_rss_stat {
    struct {
        int64_t counter;
    } count[4];
};

struct mm_struct___atomic {
    struct mm_rss_stat rss_stat;
};

#pragma clang attribute pop

/* Pages of files, anonymous and shared ones; 2 counts those in swap. 0 if it cannot be read. */
INLINE uint64_t resident_pages(void)
{
    void *mm = bpf_get_current_task_btf()->mm;
    struct mm_struct___atomic *atomic = mm;
    struct mm_struct___per_cpu *per_cpu = mm;
    int64_t pages = 0;
    if (bpf_core_field_exists(atomic->rss_stat.count[0].counter))
        pages = BPF_CORE_READ(atomic, rss_stat.count[0].counter) +
                BPF_CORE_READ(atomic, rss_stat.count[1].counter) +
                BPF_CORE_READ(atomic, rss_stat.count[3].counter);
    else if (bpf_core_field_exists(per_cpu->rss_stat[0].count))
        pages = BPF_CORE_READ(per_cpu, rss_stat[0].count) +
                BPF_CORE_READ(per_cpu, rss_stat[1].count) +
                BPF_CORE_READ(per_cpu, rss_stat[3].count);
    return pages > 0 ? (uint64_t)pages : 0;
}

SUBPROGRAM int note_resident(uint32_t thread_index, uint32_t node)
{
    struct cb_thread *thread = thread_at(thread_index);
    const uint64_t pages = resident_pages();
    const uint32_t index =
        pages ? find_counter(thread_index, node, CB_COUNTER_KEY(CB_RESIDENT, 0)) : 0;
    struct cb_node *counter = node_at(index);
    if (!thread || !index || !counter)
        return 0;
    thread->seen_resident_pages = pages;
    if (pages > counter->max_resident_pages)
        counter->max_resident_pages = pages;
    return 0;
}
