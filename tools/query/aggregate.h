/* Folds records into one row for each group. Memory grows with the groups, not with the records. */
#pragma once

#include "tools/query/query.h"

typedef struct CbAggregator CbAggregator;

CbAggregator *cb_aggregator_new(const CbQuery *query, CbStore *store);
void cb_aggregator_free(CbAggregator *aggregator);

void cb_aggregator_add(CbAggregator *aggregator, const CbRecord *record);

/* Once, after the last record. */
void cb_aggregator_finish(CbAggregator *aggregator, CbRecordFunc *sink, void *data);

/* In place of that: a record for each group, from which cb_aggregator_merge goes on as if it had
 * seen this one's records. */
void cb_aggregator_dump(CbAggregator *aggregator, CbRecordFunc *sink, void *data);
void cb_aggregator_merge(CbAggregator *aggregator, const CbRecord *dumped);
