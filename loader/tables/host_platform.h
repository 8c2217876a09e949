/*
 * The part of the fold's platform layer (see bpf/fold/pool.h) that is the same wherever it runs on
 * the host. The includer defines TABLES, a CbTables, before this, and the rest after it.
 */
#pragma once

#include "loader/tables/tables.h"

#define INLINE static inline
#define SUBPROGRAM static __attribute__((unused, noinline))
#define CONTROL (*TABLES.control)
#define GROUPS (TABLES.groups)
#define TRACING (TABLES.batches != NULL)
#ifndef ELEMENT
#define ELEMENT(array, pool, index) ((index) < CONTROL.pools[pool].size ? (array) + (index) : NULL)
#endif

INLINE struct cb_node *node_at(uint32_t index)
{
    return ELEMENT(TABLES.nodes, CB_POOL_NODES, index);
}

INLINE struct cb_log2_bucket *bucket_at(uint32_t index)
{
    return ELEMENT(TABLES.buckets, CB_POOL_BUCKETS, index);
}

INLINE struct cb_thread *thread_at(uint32_t index)
{
    return ELEMENT(TABLES.threads, CB_POOL_THREADS, index);
}

INLINE struct cb_process *process_at(uint32_t index)
{
    return ELEMENT(TABLES.processes, CB_POOL_PROCESSES, index);
}

INLINE struct cb_series *series_at(uint32_t index)
{
    return ELEMENT(TABLES.series, CB_POOL_SERIES, index);
}

INLINE struct cb_batch *batch_at(uint32_t index)
{
    return ELEMENT(TABLES.batches, CB_POOL_THREADS, index);
}

INLINE int map_element(uint32_t pool, uint32_t index)
{
    /* Another process may have freed it, so this is how ThreadSanitizer learns of the order. */
    (void)__atomic_load_n(&CONTROL.retirements, __ATOMIC_ACQUIRE);
    return !TABLES.map_elements || TABLES.map_elements(&TABLES, pool, index + 1) > index;
}

INLINE uint32_t *free_entry_at(uint32_t pool, uint32_t place)
{
    return !TABLES.map_free_entry || TABLES.map_free_entry(&TABLES, pool, place)
               ? &TABLES.free_lists[CONTROL.pools[pool].list_start + place]
               : NULL;
}

INLINE void ask_for_room(void)
{
    if (TABLES.grow)
        TABLES.grow(&TABLES);
}

INLINE void repeat(uint32_t times, long (*step)(uint32_t, void *), void *context)
{
    for (uint32_t i = 0; i < times && !step(i, context); i++)
        ;
}
