/*
 * Where a thread's nodes belong, when that is not where they were opened. Two things put a region
 * below another that it was never in: a skipped end, and another fiber's open region.
 *
 * What came after a skipped end cannot be told from what came before it, except by its name. So
 * below such a region, a name that is also known beside it goes there, and so does one that was in
 * no visit that ended. The region keeps only the time of the visits that did.
 */
#pragma once

#include "loader/tables/tables.h"

typedef struct CbPlacement CbPlacement;

/* `indices` are the thread's nodes, newest first. NULL if all are in their place. */
CbPlacement *cb_placement_new(const CbTables *tables, const struct cb_thread *thread,
                              const GArray *indices);
void cb_placement_free(CbPlacement *placement);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPlacement, cb_placement_free)

/* Whether the node stands for levels past the limit of depth that skipped ends have filled. It then
 * has no row, and the begins that it counted are visits without a time. */
gboolean cb_placement_dissolves(const CbPlacement *placement, uint32_t index);

/* Gives `node`, a copy of the one at `index`, its true parent. If ends of it were skipped, gives
 * TRUE, and moves the time and counters that are not its own to `surplus`, whose parent is the path
 * that they belong to, and, which is `partial` if the node's open visit is one of them. */
gboolean cb_placement_correct(const CbPlacement *placement, uint32_t index, struct cb_node *node,
                              struct cb_node *surplus);
