/* The pools that the fold takes its elements from, wherever their memory is. */
#pragma once

#include "loader/kernel.h"

/* Sets the pools' sizes and the groups in kernel->control. Gives the length of the free lists. */
uint32_t cb_pools_plan(CbKernel *kernel, const CbRecordOptions *options);

/* Makes every element available, once the arrays are there. */
void cb_pools_fill(CbKernel *kernel);
void cb_pools_clear(CbKernel *kernel);

void *cb_pools_memory(const CbKernel *kernel, enum cb_pool_id pool);

/* Zeroes an element and returns it to its pool. */
void cb_pools_give_back(CbKernel *kernel, enum cb_pool_id pool, uint32_t index,
                        struct cb_process *holder);
