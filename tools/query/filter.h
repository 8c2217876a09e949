/* Tests records against the conditions of WHERE and IF. */
#pragma once

#include "tools/query/query.h"

typedef struct CbFilter CbFilter;

/* The conditions and the store must outlive the filter. */
CbFilter *cb_filter_new(const CbCondition *conditions, size_t n_conditions, CbStore *store);
void cb_filter_free(CbFilter *filter);

/* Whether all the conditions hold. */
gboolean cb_filter_passes(CbFilter *filter, const CbRecord *record);

/* Whether a value of this type can be compared with the condition's at all. */
gboolean cb_condition_suits(const CbCondition *condition, CbType type);
