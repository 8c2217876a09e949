/* A value with its type, or the lack of one, and the arithmetic that queries do on it. */
#pragma once

#include "tools/cali/record.h"

/* All zero is no value. It does not own a string. */
typedef struct {
    gboolean present;
    CbType type;
    CbValue value;
} CbDatum;

static inline CbDatum cb_datum_of(const CbAttribute *attribute, CbValue value)
{
    return (CbDatum){TRUE, attribute->type, value};
}

static inline CbDatum cb_datum_uint(uint64_t number)
{
    return (CbDatum){TRUE, CB_TYPE_UINT, {.u = number}};
}

static inline CbDatum cb_datum_double(double number)
{
    return (CbDatum){TRUE, CB_TYPE_DOUBLE, {.d = number}};
}

/* Booleans and addresses count as whole numbers. */
static inline gboolean cb_datum_is_number(CbDatum datum)
{
    return datum.present && !cb_type_is_text(datum.type);
}

/* The types that are shown as numbers. */
static inline gboolean cb_type_is_quantity(CbType type)
{
    return type == CB_TYPE_INT || type == CB_TYPE_UINT || type == CB_TYPE_DOUBLE;
}

/* For a number. */
double cb_datum_to_double(CbDatum number);

/* A whole number if `text` is one, else a double, else no value. */
CbDatum cb_datum_parse_number(const char *text);

/* Anything but a number adds nothing. A whole sum that would overflow goes on as a double. */
void cb_datum_add(CbDatum *sum, CbDatum term);

/* A total order: no value, then NaN, then the numbers whatever their types, then text. */
int cb_datum_compare(CbDatum left, CbDatum right);

/* As cali-query prints it, which gives a double six decimals. */
void cb_datum_append(GString *out, CbDatum datum);

/* ---- Finding an attribute's values by its name, at a cost that does not grow with depth ---- */

/* A name as a query means it: every attribute so named, and for CB_PATH all nested ones too. */
typedef struct {
    const char *text; /* the store's copy */
    gboolean is_path;
} CbTerm;

CbTerm cb_term_new(CbStore *store, const char *text);

static inline gboolean cb_term_covers(CbTerm name, const CbAttribute *attribute)
{
    return attribute->name == name.text ||
           (name.is_path && attribute->properties & CB_PROPERTY_NESTED);
}

typedef struct {
    CbTerm name;
    const CbStore *store;
    GPtrArray *nearest; /* by node index: the answer of cb_lookup_node */
} CbLookup;

CbLookup cb_lookup_new(CbStore *store, const char *name);
/* All zero may be cleared too. */
void cb_lookup_clear(CbLookup *lookup);

void cb_lookup_catch_up(CbLookup *lookup, const CbNode *node);

/* The nearest node of that name from `node` upwards, or NULL. */
static inline const CbNode *cb_lookup_node(CbLookup *lookup, const CbNode *node)
{
    if (!node)
        return NULL;
    if (node->index >= lookup->nearest->len)
        cb_lookup_catch_up(lookup, node);
    return lookup->nearest->pdata[node->index];
}

/* The innermost value. As in Caliper, a record's earlier nodes lie within its later ones. */
static inline CbDatum cb_lookup_value(CbLookup *lookup, const CbRecord *record)
{
    for (size_t i = 0; i < record->n_entries; i++)
        if (cb_term_covers(lookup->name, record->entries[i].attribute))
            return cb_datum_of(record->entries[i].attribute, record->entries[i].value);
    for (size_t i = 0; i < record->n_refs; i++) {
        const CbNode *node = cb_lookup_node(lookup, record->refs[i]);
        if (node)
            return cb_datum_of(node->attribute, node->value);
    }
    return (CbDatum){0};
}
