#include "tools/query/query.h"

#include <string.h>

CbQuery *cb_query_new(void)
{
    CbQuery *query = g_new0(CbQuery, 1);
    query->lets = g_array_new(FALSE, FALSE, sizeof(CbQueryCall));
    query->conditions = g_array_new(FALSE, FALSE, sizeof(CbCondition));
    query->aggregations = g_array_new(FALSE, FALSE, sizeof(CbQueryCall));
    query->order = g_array_new(FALSE, FALSE, sizeof(CbSortKey));
    query->selections = g_array_new(FALSE, FALSE, sizeof(CbSelection));
    query->omitted = g_ptr_array_new();
    query->format_options = g_hash_table_new(g_str_hash, g_str_equal);
    query->strings = g_string_chunk_new(256);
    return query;
}

void cb_query_free(CbQuery *query)
{
    if (!query)
        return;
    g_array_unref(query->lets);
    g_array_unref(query->conditions);
    g_array_unref(query->aggregations);
    g_array_unref(query->order);
    g_array_unref(query->selections);
    g_ptr_array_unref(query->omitted);
    g_clear_pointer(&query->group_by, g_ptr_array_unref);
    g_hash_table_unref(query->format_options);
    g_string_chunk_free(query->strings);
    g_free(query);
}

const char *cb_query_keep(CbQuery *query, const char *text)
{
    return g_string_chunk_insert_const(query->strings, text);
}

const char *cb_query_keep_name(CbQuery *query, const char *name)
{
    return cb_query_keep(query, strcmp(name, "prop:nested") == 0 ? CB_PATH : name);
}

void cb_query_reset_groups(CbQuery *query)
{
    g_clear_pointer(&query->group_by, g_ptr_array_unref);
    query->group_by = g_ptr_array_new();
}

gboolean cb_query_selects_all(const CbQuery *query)
{
    return query->star || query->selections->len == 0;
}

const CbSelection *cb_query_selection(const CbQuery *query, const char *name)
{
    for (guint i = query->selections->len; i-- > 0;) {
        const CbSelection *selection = &g_array_index(query->selections, CbSelection, i);
        if (strcmp(selection->name, name) == 0)
            return selection;
    }
    return NULL;
}

const char *cb_query_option(const CbQuery *query, const char *name)
{
    return g_hash_table_lookup(query->format_options, name);
}

void cb_query_set_option(CbQuery *query, const char *name, const char *value)
{
    g_hash_table_insert(query->format_options, (gpointer)cb_query_keep(query, name),
                        (gpointer)cb_query_keep(query, value));
}

static void describe(CbStore *store, const char *key, const char *text, CbEntry *metadata,
                     size_t *n_metadata)
{
    if (text)
        metadata[(*n_metadata)++] =
            (CbEntry){cb_store_attribute(store, key, CB_TYPE_STRING, CB_PROPERTY_SKIP_EVENTS, NULL),
                      {.s = text}};
}

const CbAttribute *cb_query_declare(const CbQuery *query, CbStore *store, const char *name,
                                    CbType type, uint32_t properties)
{
    const CbSelection *selection = cb_query_selection(query, name);
    CbEntry metadata[2];
    size_t n_metadata = 0;
    if (selection) {
        describe(store, "attribute.unit", selection->unit, metadata, &n_metadata);
        describe(store, "attribute.alias", selection->alias, metadata, &n_metadata);
    }
    properties |= CB_PROPERTY_AS_VALUE | CB_PROPERTY_SKIP_EVENTS;
    return cb_store_declare(store, name, type, properties, metadata, n_metadata);
}

const char *cb_order_attribute(const CbQuery *query, const CbSortKey *key)
{
    for (guint i = 0; i < query->selections->len; i++) {
        const CbSelection *selection = &g_array_index(query->selections, CbSelection, i);
        if (g_strcmp0(selection->alias, key->name) == 0 && !cb_query_selection(query, key->name))
            return selection->name;
    }
    return key->name;
}
