/*
 * Follows each block that a region allocates, for Caliper's allocstats: exactly, with no sampling.
 *
 * malloc and its kin are redirected to wrappers (usdt/adapters/hooks.h). A table of blocks, in
 * memory of its own, tells a free the block's size and which path it counts for. As in Caliper,
 * what is allocated outside every region is not followed. A forked child starts with an empty
 * table.
 */
#pragma once

#pragma GCC visibility push(hidden)

/* After a call, since it takes the dynamic linker's lock: if some slot has asked, and only once. */
void cb_heap_redirect_if_wanted(void);

/* As own_heap in usdt/collector.h. Within a call it is not needed. */
void cb_heap_own(int step);

#pragma GCC visibility pop
