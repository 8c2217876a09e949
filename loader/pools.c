#include "loader/pools.h"

#include "loader/blackboard.h"

#include <string.h>

G_STATIC_ASSERT(CB_MAX_GROUP_BY == CB_MAX_GROUPS);

#define OCTAVES_FOR_TWO_NODES 3
#define PATHS_A_SERIES 40

/* Enough for one process to get `wanted` as its fair share. */
static uint32_t pool_size(uint32_t wanted)
{
    return wanted + wanted / CB_FAIR_SHARE + 2;
}

uint32_t cb_pools_plan(CbKernel *kernel, const CbRecordOptions *options)
{
    const uint32_t nodes = pool_size(options->max_paths + options->max_threads); /* with roots */
    const uint32_t threads = pool_size(options->max_threads);
    const uint32_t sizes[CB_POOLS] = {
        [CB_POOL_NODES] = nodes,
        [CB_POOL_OCTAVES] = nodes / 2 * OCTAVES_FOR_TWO_NODES,
        [CB_POOL_THREADS] = threads,
        [CB_POOL_PROCESSES] = threads,
        [CB_POOL_SERIES] = pool_size(options->max_paths / PATHS_A_SERIES + PATHS_A_SERIES),
    };
    uint32_t total = 0;
    for (enum cb_pool_id pool = 0; pool < CB_POOLS; pool++) {
        kernel->control->pools[pool] = (struct cb_pool){.first = total, .size = sizes[pool]};
        total += sizes[pool];
    }
    for (char **attribute = options->group_by; attribute && *attribute; attribute++)
        kernel->control->group_hashes[kernel->groups++] = cb_attribute_hash(*attribute);
    return total;
}

void cb_pools_fill(CbKernel *kernel)
{
    for (enum cb_pool_id id = 0; id < CB_POOLS; id++) {
        struct cb_pool *pool = &kernel->control->pools[id];
        for (uint32_t index = 1; index < pool->size; index++)
            kernel->free_lists[pool->first + index - 1] = index;
        kernel->given[id] = pool->size - 1;
        pool->available = pool->size - 1;
        kernel->to_give[id] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    }
}

void cb_pools_clear(CbKernel *kernel)
{
    for (enum cb_pool_id pool = 0; pool < CB_POOLS; pool++)
        g_clear_pointer(&kernel->to_give[pool], g_array_unref);
}

void *cb_pools_memory(const CbKernel *kernel, enum cb_pool_id pool)
{
    void *const arrays[CB_POOLS] = {
        [CB_POOL_NODES] = kernel->nodes,     [CB_POOL_OCTAVES] = kernel->octaves,
        [CB_POOL_THREADS] = kernel->threads, [CB_POOL_PROCESSES] = kernel->processes,
        [CB_POOL_SERIES] = kernel->series,
    };
    return arrays[pool];
}

static size_t element_size(enum cb_pool_id pool)
{
    static const size_t sizes[CB_POOLS] = {
        [CB_POOL_NODES] = sizeof(struct cb_node),
        [CB_POOL_OCTAVES] = sizeof(struct cb_octave),
        [CB_POOL_THREADS] = sizeof(struct cb_thread),
        [CB_POOL_PROCESSES] = sizeof(struct cb_process),
        [CB_POOL_SERIES] = sizeof(struct cb_series),
    };
    return sizes[pool];
}

void cb_pools_give_back(CbKernel *kernel, enum cb_pool_id id, uint32_t index,
                        struct cb_process *holder)
{
    struct cb_pool *pool = &kernel->control->pools[id];
    const size_t size = element_size(id);
    memset((char *)cb_pools_memory(kernel, id) + index * size, 0, size);
    if (holder)
        __atomic_sub_fetch(&holder->held[id], 1, __ATOMIC_RELAXED);

    /* A taker that was preempted a whole lap ago may not have emptied its entry yet. */
    GArray *waiting = g_array_append_val(kernel->to_give[id], index);
    while (waiting->len) {
        uint64_t *entry = &kernel->free_lists[pool->first + kernel->given[id] % pool->size];
        if (__atomic_load_n(entry, __ATOMIC_ACQUIRE))
            break;
        *entry = g_array_index(waiting, uint32_t, waiting->len - 1);
        g_array_set_size(waiting, waiting->len - 1);
        kernel->given[id]++;
        __atomic_add_fetch(&pool->available, 1, __ATOMIC_SEQ_CST);
    }
}
