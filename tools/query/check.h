/*
 * What in a query cannot have done what its author meant, given the attributes of the files. None
 * of it is an error: one query is often run on files that have different attributes.
 */
#pragma once

#include "tools/query/query.h"

/* Sentences, after the query has run. The caller frees the list. */
GStrv cb_query_check(const CbQuery *query, const CbStore *store);
