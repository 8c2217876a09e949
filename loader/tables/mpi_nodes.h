/* Turns a thread's nodes of MPI calls and bursts (bpf/fold/calls.h) into its rows' numbers. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/tables.h"

static inline gboolean cb_node_is_of_mpi(const struct cb_node *node)
{
    return node->role >= CB_ROLE_LIKE_CALLS && node->role <= CB_ROLE_SNAPSHOT;
}

/* The numbers of the row that has the time of a path's node, or a slice's, and that row's path. */
typedef CbMetrics *CbFindRow(uint32_t node, const CbPath **path, void *data);

/* `indices` lists the thread's nodes for which cb_node_is_of_mpi holds. */
void cb_mpi_nodes_read(const CbTables *tables, const GArray *indices, CbFindRow *find, void *data);
