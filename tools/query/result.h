/* A query's answer as values, for a program to read. FORMAT plays no part in it. */
#pragma once

#include "tools/query/datum.h"
#include "tools/query/query.h"

/* Read its members freely; they are the result's, as is all text in them. */
typedef struct {
    GPtrArray *titles; /* of the columns: the alias, or else the name */
    GPtrArray *rows;   /* each an array of CbDatum, one for each column */
    GStrv warnings;    /* those of check.h */
    gboolean truncated;
    CbStore *store;
} CbResult;

/* `paths` ends with NULL. */
CbResult *cb_query_run(const CbQuery *query, const char *const *paths, GError **error);
void cb_result_free(CbResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbResult, cb_result_free)

/* No value if there is no such column. Nested text has "/" between its levels. */
CbDatum cb_result_get(const CbResult *result, guint row, const char *title);
