/*
 * The named timers of <cali-bpf/self_profile.h>. Each thread's record has a table of them, which
 * passes with the record to a later thread. It is mapped memory, like the record: a leak checker
 * would not find the pointer to anything from malloc.
 */
#pragma once

#include "usdt/state.h"

#include <cali-bpf/self_profile.h>
#include <pthread.h>

#pragma GCC visibility push(hidden)

struct reading {
    uint64_t wall_ns, cpu_ns, system_ns;
};

struct timer {
    const struct name *name; /* NULL in a free slot */
    struct cali_bpf_region_stats own;
    struct cali_bpf_region_stats earlier; /* of the threads that had the table before */
    uint64_t mistakes;
    /* Only the table's thread uses the rest. */
    struct reading since;
    unsigned running;
    bool timed;
};

struct timer_table {
    pthread_mutex_t lock; /* others hold it to read or reset; the owner, to change what they see */
    uint64_t generation;  /* the record's `generation` when its thread took the table */
    pid_t pid;
    uint32_t tid;
    size_t count, capacity;
    struct timer *slots;
    char error[1024];
};

/* Calls `visit` for each table of this process, with its lock held. */
void cali_usdt_each_table(void (*visit)(struct timer_table *table, void *data), void *data);

/* Keeps the message for cali_bpf_self_error, and gives -code. `name` may be NULL. */
int cali_usdt_self_fail(int code, const char *name, const char *problem);

static inline void add_stats(struct cali_bpf_region_stats *sum,
                             const struct cali_bpf_region_stats *more)
{
    sum->occurrences += more->occurrences;
    sum->wall_ns += more->wall_ns;
    sum->user_ns += more->user_ns;
    sum->system_ns += more->system_ns;
}

#pragma GCC visibility pop
