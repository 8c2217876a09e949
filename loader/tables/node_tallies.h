/* Turns the nodes of --counters into a row's tallies. */
#pragma once

#include "bpf/shared.h"
#include "loader/model/profile.h"
#include "loader/tables/options.h"

/* For a path's or slice's node: the counters that are exact, and so are there even when 0. */
void cb_node_add_exact_tallies(const CbCounterList *list, const struct cb_node *node,
                               CbMetrics *metrics);

/* For a node of CB_ROLE_COUNTER. `open_ns` is the time so far of a system call that is under way.
 */
void cb_node_add_tally(const CbCounterList *list, const struct cb_node *node, uint64_t open_ns,
                       CbMetrics *metrics);
