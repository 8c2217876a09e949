/* The pools that the fold takes its elements from, wherever their memory is. */
#pragma once

#include "loader/attach/kernel.h"

/* Chooses kernel->max_paths and max_threads, and from them the limits of `pools`, which have no
 * memory yet. Allocates nothing unless it fails. */
gboolean cb_pools_plan(CbKernel *kernel, const CbRecordOptions *options,
                       struct cb_pool pools[CB_POOLS], GError **error);

/* Puts them and the groups into kernel->control. Gives the length of all free lists. */
uint32_t cb_pools_start(CbKernel *kernel, const CbRecordOptions *options,
                        const struct cb_pool pools[CB_POOLS]);
void cb_pools_clear(CbKernel *kernel);

/* The first `size` elements have memory now. */
void cb_pool_extend(CbKernel *kernel, enum cb_pool_id pool, uint32_t size);

void *cb_pool_memory(const CbKernel *kernel, enum cb_pool_id pool);
size_t cb_pool_element_size(enum cb_pool_id pool);

/* Only the elements below this index have ever been taken, and only those may be read. */
uint32_t cb_pool_used(const CbKernel *kernel, enum cb_pool_id pool);

/* Zeroes an element and returns it to its pool. */
void cb_pools_give_back(CbKernel *kernel, enum cb_pool_id pool, uint32_t index,
                        struct cb_process *holder);

/* Puts on the free lists what they had no room for when it was given back. Any thread may. */
void cb_pools_refill(CbKernel *kernel);

/* If a limit was reached, says in a note what it was. */
void cb_pools_describe(const CbKernel *kernel, CbProfile *profile);
