/* Finds an attribute's values in records by its name, at a cost that does not grow with depth. */
#pragma once

#include "tools/query/datum.h"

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
