/* The kernel's statistics of one node, in the profile's terms. The node may be a copy. */
#pragma once

#include "loader/attach/kernel.h"
#include "loader/model/profile.h"

/* Self time and counters. */
CbMetrics cb_node_counters(const CbKernel *kernel, const struct cb_node *node);

/* Of its whole visits. `stats` must be empty. */
void cb_node_stats(const CbKernel *kernel, const struct cb_node *node, CbStats *stats);

void cb_node_add_series(const CbKernel *kernel, const struct cb_node *node, CbMetrics *metrics);
void cb_node_add_quantity(const struct cb_node *node, const char *attribute, CbType type,
                          CbMetrics *metrics);
