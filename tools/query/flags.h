/* cali-query's options, which say in other words what CalQL's clauses say. */
#pragma once

#include "tools/query/query.h"

/* As typed; NULL or FALSE if not given. */
typedef struct {
    char *select;
    char *aggregate;
    char *aggregate_key;
    char *print_attributes;
    char *sort_by;
    char *format;
    char *title;
    char *path_attributes;
    gboolean expand;
    gboolean table;
    gboolean tree;
    gboolean json;
    gboolean list_attributes;
    gboolean list_globals;
} CbQueryFlags;

void cb_query_flags_clear(CbQueryFlags *flags);

/* A filter, an order or a format replaces the query's; attributes and aggregations are added. */
gboolean cb_query_apply_flags(CbQuery *query, const CbQueryFlags *flags, GError **error);
