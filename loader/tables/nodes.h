/* Converts one node of the fold into a row's metrics. The node may be a copy. */
#pragma once

#include "loader/tables/tables.h"

/* Charges the time since a running thread's last mark. Both it and its `top` node are copies. */
void cb_node_advance(CbTables *tables, struct cb_thread *thread, struct cb_node *top,
                     uint64_t now_ns);

/* Self time, and what the scheduler and the fault handler counted. */
CbMetrics cb_node_self_metrics(const CbTables *tables, const struct cb_thread *thread,
                               const struct cb_node *node);

/* Of its whole visits. `stats` must be empty. */
void cb_node_stats(const CbTables *tables, const struct cb_node *node, CbStats *stats);

void cb_node_add_series(const CbTables *tables, const struct cb_node *node, CbMetrics *metrics);
void cb_node_add_quantity(const struct cb_node *node, const char *attribute, CbType type,
                          CbMetrics *metrics);

/* For a path's or slice's node: the counters that are exact, and so are there even when 0.
 * `metrics` has its self metrics already. */
void cb_node_add_exact_counters(const CbCounterList *list, const struct cb_node *node,
                                CbMetrics *metrics);

/* For a node of CB_ROLE_COUNTER. `open_ns` is the time so far of a system call that is under way.
 */
void cb_node_add_counter(const CbCounterList *list, const struct cb_node *node, uint64_t open_ns,
                         CbMetrics *metrics);
