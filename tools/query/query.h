/*
 * CalQL, Caliper's query language, over a stream of records. docs/calql.md describes it.
 *
 * A CbQuery is what is asked, as plain data that owns its strings. parser.h fills one from CalQL,
 * and flags.h from cali-query's options. engine.h then takes each record through the clauses:
 *
 *   LET (let.h) -> WHERE (filter.h) -> GROUP BY (aggregate.h, operators.h) -> ORDER BY
 *
 * What comes out is records again. layout.h picks SELECT's columns from them, for printer.h or for
 * the advisor. Afterwards check.h warns of names that no file had.
 *
 * A file may have millions of records but has few nodes. So whatever depends only on a node, such
 * as its group or the nearest value of an attribute (datum.h), is worked out once and kept in an
 * array by node index. A record then costs the same however deep its path is, and memory grows with
 * the nodes and groups, unless ORDER BY or a table has to hold the rows.
 */
#pragma once

#include "tools/cali/record.h"

/* Stands for all the nested attributes together. */
#define CB_PATH "path"

#define CB_MAX_OPERANDS 8

typedef enum {
    CB_LESS = 1,
    CB_EQUAL = 2,
    CB_GREATER = 4,
} CbRelation;

/* Holds if one of the attribute's values stands in one of `relations` to `value`. */
typedef struct {
    const char *attribute; /* NULL: it always holds */
    const char *value;     /* NULL: any value will do */
    unsigned relations;
    gboolean negated;
} CbCondition;

typedef enum {
    CB_NO_FACTOR,
    CB_OPTIONAL_FACTOR,
    CB_REQUIRED_FACTOR,
} CbFactorRule;

/* An operator takes attributes, and then perhaps a number. */
typedef struct {
    const char *name;
    guint min_operands;
    guint max_operands;
    CbFactorRule factor;
    gboolean takes_text;
} CbSignature;

typedef struct {
    const CbSignature *signature; /* the first member of its operator */
    const char *result;
    const char *operands[CB_MAX_OPERANDS];
    guint n_operands;
    double factor; /* 1 unless given */
    const char *factor_text;
    CbCondition condition; /* LET only */
} CbQueryCall;

typedef struct {
    const char *name;
    const char *alias; /* these two may be NULL */
    const char *unit;
} CbSelection;

typedef struct {
    const char *name;
    gboolean descending;
} CbSortKey;

typedef enum {
    CB_QUERY_OF_SNAPSHOTS,
    CB_QUERY_OF_GLOBALS,    /* one row that holds them all, which only SELECT and FORMAT act on */
    CB_QUERY_OF_ATTRIBUTES, /* one record for each */
} CbQuerySource;

typedef struct CbPrinterKind CbPrinterKind;

typedef struct {
    CbQuerySource source;
    GArray *lets;           /* CbQueryCall */
    GArray *conditions;     /* CbCondition */
    GArray *aggregations;   /* CbQueryCall; with none, records pass through one by one */
    GPtrArray *group_by;    /* names; NULL: every attribute that is not immediate */
    gboolean always_groups; /* a GROUP BY holds with no aggregation too, as in mpireport */
    GArray *order;          /* CbSortKey, the weakest first */
    gboolean star;
    GArray *selections;          /* CbSelection */
    GPtrArray *omitted;          /* names that a star leaves out */
    const CbPrinterKind *format; /* NULL if none was named */
    GHashTable *format_options;  /* a flag's value is "true" */
    /* For a recipe's output, which scripts parse: Caliper's padding, cuts and order of columns. */
    gboolean in_calipers_layout;
    gboolean reverses_ties; /* of ORDER BY, as Caliper's trees do */
    GStringChunk *strings;
} CbQuery;

/* The query that passes everything through. */
CbQuery *cb_query_new(void);
void cb_query_free(CbQuery *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbQuery, cb_query_free)

/* A copy that lasts as long as the query. Equal texts give one pointer. */
const char *cb_query_keep(CbQuery *query, const char *text);

/* The same for an attribute's name, with the older spelling of CB_PATH replaced. */
const char *cb_query_keep_name(CbQuery *query, const char *name);

/* Starts an empty GROUP BY list in place of any other. */
void cb_query_reset_groups(CbQuery *query);

gboolean cb_query_selects_all(const CbQuery *query);

/* The last selection of this name, or NULL. */
const CbSelection *cb_query_selection(const CbQuery *query, const char *name);

/* NULL if the format was not given this option. */
const char *cb_query_option(const CbQuery *query, const char *name);
void cb_query_set_option(CbQuery *query, const char *name, const char *value);

/* An immediate attribute for something that the query computes, with its alias and unit. */
const CbAttribute *cb_query_declare(const CbQuery *query, CbStore *store, const char *name,
                                    CbType type, uint32_t properties);

/* The attribute that a key means, which it may name by an alias. */
const char *cb_order_attribute(const CbQuery *query, const CbSortKey *key);
