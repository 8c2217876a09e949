/* GROUP BY: finds the group of each record, at a cost that does not grow with its depth. */
#pragma once

#include "tools/query/accumulator.h"
#include "tools/query/query.h"

typedef struct {
    const CbNode *path;   /* the nested part of its key, or NULL */
    const CbRecord *rest; /* the other part; equal ones are one pointer */
    CbAccumulator accumulators[];
} CbGroup;

typedef struct CbGroups CbGroups;

CbGroups *cb_groups_new(const CbQuery *query, CbStore *store, size_t n_accumulators);
void cb_groups_free(CbGroups *groups);

/* Both make the group, with empty accumulators, if it is new. An outermost path has no parent. */
CbGroup *cb_groups_find(CbGroups *groups, const CbRecord *record);
CbGroup *cb_groups_parent(CbGroups *groups, const CbGroup *group);

/* CbGroup, in the order in which they were made. */
const GPtrArray *cb_groups_list(const CbGroups *groups);
