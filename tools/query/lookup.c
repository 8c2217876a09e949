#include "tools/query/lookup.h"

#include "tools/query/query.h"

#include <string.h>

CbTerm cb_term_new(CbStore *store, const char *text)
{
    return (CbTerm){cb_store_intern(store, text), strcmp(text, CB_PATH) == 0};
}

CbLookup cb_lookup_new(CbStore *store, const char *name)
{
    return (CbLookup){cb_term_new(store, name), store, g_ptr_array_new()};
}

void cb_lookup_clear(CbLookup *lookup)
{
    g_clear_pointer(&lookup->nearest, g_ptr_array_unref);
}

/* A parent's index is the smaller, so its answer is always there first. */
void cb_lookup_catch_up(CbLookup *lookup, const CbNode *node)
{
    GPtrArray *nearest = lookup->nearest;
    while (nearest->len <= node->index) {
        const CbNode *next = cb_store_get_node(lookup->store, nearest->len);
        if (!cb_term_covers(lookup->name, next->attribute))
            next = next->parent ? nearest->pdata[next->parent->index] : NULL;
        g_ptr_array_add(nearest, (gpointer)next);
    }
}
