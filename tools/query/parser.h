/* From CalQL to a query. docs/calql.md describes the language. */
#pragma once

#include "tools/query/query.h"

#define CB_MAX_QUERY_KIB 64

/* An error names `origin` and the column, and sets *error_offset, if given, to that place in
 * `text`.
 */
CbQuery *cb_query_parse(const char *text, const char *origin, size_t *error_offset, GError **error);

/* Adds a list such as "count,sum(x)" to the query's aggregations. */
gboolean cb_query_parse_aggregations(CbQuery *query, const char *text, const char *origin,
                                     GError **error);

/* A query file's text, with plain line ends and no byte-order mark. The caller frees it. */
char *cb_query_read_file(const char *path, GError **error);
