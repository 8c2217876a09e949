/* Folds records into one row for each group. Memory grows with the groups, not with the records. */
#pragma once

#include "tools/query/query.h"

typedef struct CbAggregator CbAggregator;

CbAggregator *cb_aggregator_new(const CbQuery *query, CbStore *store);
void cb_aggregator_free(CbAggregator *aggregator);

void cb_aggregator_add(CbAggregator *aggregator, const CbRecord *record);

/* Once, after the last record. */
void cb_aggregator_finish(CbAggregator *aggregator, CbRecordFunc *sink, void *data);
