/* The kernel's statistics of one node, in the profile's terms. The node may be a copy. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/tables.h"

/* Self time and counters. */
CbMetrics cb_node_counters(const CbTables *tables, const struct cb_node *node);

/* Of its whole visits. `stats` must be empty. */
void cb_node_stats(const CbTables *tables, const struct cb_node *node, CbStats *stats);

void cb_node_add_series(const CbTables *tables, const struct cb_node *node, CbMetrics *metrics);
void cb_node_add_quantity(const struct cb_node *node, const char *attribute, CbType type,
                          CbMetrics *metrics);
