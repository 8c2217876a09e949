/* ORDER BY. */
#pragma once

#include "tools/query/query.h"

/* Sorts rows (CbRecord) in place. Those that tie keep their order. */
void cb_order_rows(const CbQuery *query, CbStore *store, GPtrArray *rows);

/* The attribute that a key means, which it may name by an alias. */
const char *cb_order_attribute(const CbQuery *query, const CbSortKey *key);
