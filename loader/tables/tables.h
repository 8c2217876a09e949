/*
 * The fold's tables (bpf/shared.h) as arrays in our address space. They are mmapped BPF maps
 * (attach/kernel.h) or plain memory (arena.h), and their owner fills in the callbacks. reader.h
 * explains how they become a profile.
 *
 * Each array is a pool. The fold takes elements without a lock, from a free list or from the part
 * that has never been used. Only the reader gives them back.
 */
#pragma once

#include "bpf/shared.h"
#include "loader/model/profile.h"
#include "loader/tables/options.h"

typedef struct CbTables CbTables;
struct CbTables {
    struct cb_control *control;
    struct cb_node *nodes;
    struct cb_log2_bucket *buckets;
    struct cb_series *series;
    struct cb_batch *batches; /* NULL unless tracing */
    uint32_t groups;
    struct cb_thread *threads;
    struct cb_process *processes;
    uint32_t *free_lists;
    /* Of an arena with monitors (monitor_log.h); else NULL. The second goes by thread. */
    const CbMonitors *monitors;
    struct CbMonitored *monitored;
    char *monitor_log;
    uint64_t *monitor_log_used; /* bytes; more than there are once it is full */

    /* Gets what the fold sends when it runs on the host, as if it came by the ring buffer. */
    void (*send)(const struct cb_event *event, void *receiver);
    void *receiver;
    /* Takes in what has been sent, or some of it. Gives whether that was all. */
    gboolean (*receive)(CbTables *tables);
    /* Of a cb_process's executable_inode; NULL if it has none. */
    const char *(*build_id)(const CbTables *tables, uint64_t inode);
    /* Adds what only the tables' owner knows, such as the executable of `process`, which may be
     * NULL. */
    void (*describe)(const CbTables *tables, const CbProcess *process, CbProfile *profile);
    uint64_t (*ktime_ns)(const CbTables *tables);

    /* Where the tables are mapped on demand; else NULL. The first gives how many of so many
     * elements can be used. */
    uint32_t (*map_elements)(const CbTables *tables, enum cb_pool_id pool, uint32_t count);
    gboolean (*map_free_entry)(const CbTables *tables, enum cb_pool_id pool, uint32_t place);

    /* For an arena; else NULL. A bit for each CbMetricId that nothing fills in for the thread, and
     * what it has done since its last mark (polling.h). */
    uint32_t (*unmeasured)(const CbTables *tables, const struct cb_thread *thread);
    void (*estimate)(const CbTables *tables, struct cb_thread *thread, struct cb_node *top,
                     uint64_t end_ns);

    /* Returns once the pools have their reserves again. NULL where they need none. */
    void (*grow)(CbTables *tables);

    uint32_t max_paths, max_threads; /* the options', or else the defaults for this machine */
    gboolean paths_are_fixed, threads_are_fixed; /* the user chose them */
    gboolean is_own; /* the tables are of this process, whose names are read in place */

    /* Private. */
    GMutex giving; /* for the next two */
    uint64_t given[CB_POOLS];
    GArray *to_give[CB_POOLS];
};

static inline uint32_t cb_state_of(const uint32_t *state)
{
    return __atomic_load_n(state, __ATOMIC_ACQUIRE);
}

/* Fails if the environment gives a limit that is no number, or out of range. */
gboolean cb_check_limits(const CbRecordOptions *options, GError **error);

/* Chooses tables->max_paths and max_threads, and from them the limits of `pools`, which have no
 * memory yet. Allocates nothing unless it fails. */
gboolean cb_pools_plan(CbTables *tables, const CbRecordOptions *options,
                       struct cb_pool pools[CB_POOLS], GError **error);

/* Puts them and the groups into tables->control. Gives the length of all free lists. */
uint32_t cb_pools_start(CbTables *tables, const CbRecordOptions *options,
                        const struct cb_pool pools[CB_POOLS]);
void cb_pools_clear(CbTables *tables);

/* The first `size` elements have memory now. */
void cb_pool_extend(CbTables *tables, enum cb_pool_id pool, uint32_t size);

size_t cb_pool_element_size(enum cb_pool_id pool);

/* Only the elements below this index have ever been taken, and only those may be read. */
uint32_t cb_pool_used(const CbTables *tables, enum cb_pool_id pool);

/* Zeroes an element and returns it to its pool. */
void cb_pools_give_back(CbTables *tables, enum cb_pool_id pool, uint32_t index,
                        struct cb_process *holder);

/* Puts on the free lists what they had no room for when it was given back. Any thread may. */
void cb_pools_refill(CbTables *tables);

/* If a limit was reached, says in a note what it was. */
void cb_pools_describe(const CbTables *tables, CbProfile *profile);
