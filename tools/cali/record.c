#include "tools/cali/record.h"
#include "loader/base/memory.h"

#include <string.h>

struct CbStore {
    GPtrArray *nodes;
    GPtrArray *attributes;
    GHashTable *known_nodes;
    GStringChunk *strings; /* interned, so that values compare as their bits */
};

/* The first attributes of every store. Their nodes follow those of the types. */
enum {
    NAME_ATTRIBUTE,
    TYPE_ATTRIBUTE,
    PROPERTIES_ATTRIBUTE,
};

static guint hash_node(gconstpointer key)
{
    const CbNode *node = key;
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = ((uintptr_t)node->parent * odd + (uintptr_t)node->attribute) * odd;
    return (guint)((mixed + node->value.u + (node->value.u >> 32)) * odd >> 32);
}

static gboolean equal_nodes(gconstpointer left, gconstpointer right)
{
    const CbNode *a = left;
    const CbNode *b = right;
    return a->parent == b->parent && a->attribute == b->attribute && a->value.u == b->value.u;
}

static CbNode *add_node(CbStore *store, const CbNode *key)
{
    CbNode *node = cb_memdup(key, sizeof *key);
    node->index = store->nodes->len;
    node->depth = node->parent ? node->parent->depth + 1 : 1;
    g_ptr_array_add(store->nodes, node);
    g_hash_table_add(store->known_nodes, node);
    return node;
}

static CbAttribute *add_attribute(CbStore *store, const char *name, CbType type)
{
    CbAttribute *attribute = g_new0(CbAttribute, 1);
    attribute->name = g_string_chunk_insert_const(store->strings, name);
    attribute->type = type;
    attribute->index = store->attributes->len;
    g_ptr_array_add(store->attributes, attribute);
    return attribute;
}

CbStore *cb_store_new(void)
{
    CbStore *store = g_new0(CbStore, 1);
    store->nodes = g_ptr_array_new_with_free_func(g_free);
    store->attributes = g_ptr_array_new_with_free_func(g_free);
    store->known_nodes = g_hash_table_new(hash_node, equal_nodes);
    store->strings = g_string_chunk_new(4096);

    const CbAttribute *name = add_attribute(store, "cali.attribute.name", CB_TYPE_STRING);
    const CbAttribute *type = add_attribute(store, "cali.attribute.type", CB_TYPE_TYPE);
    add_attribute(store, "cali.attribute.prop", CB_TYPE_INT);
    for (uint64_t t = 0; t < CB_N_TYPES; t++)
        add_node(store, &(CbNode){.attribute = type, .value.u = t});
    for (guint i = 0; i < store->attributes->len; i++) {
        CbAttribute *builtin = store->attributes->pdata[i];
        builtin->node = add_node(store, &(CbNode){.parent = store->nodes->pdata[builtin->type],
                                                  .attribute = name,
                                                  .value.s = builtin->name,
                                                  .declares = builtin});
    }
    return store;
}

void cb_store_free(CbStore *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->known_nodes);
    g_ptr_array_unref(store->nodes);
    g_ptr_array_unref(store->attributes);
    g_string_chunk_free(store->strings);
    g_free(store);
}

const CbNode *cb_node_find(const CbNode *node, const char *attribute_name)
{
    while (node && strcmp(node->attribute->name, attribute_name) != 0)
        node = node->parent;
    return node;
}

gboolean cb_record_find(const CbRecord *record, const char *attribute_name, CbEntry *entry)
{
    for (size_t i = record->n_entries; i-- > 0;) {
        if (strcmp(record->entries[i].attribute->name, attribute_name) == 0) {
            *entry = record->entries[i];
            return TRUE;
        }
    }
    for (size_t i = record->n_refs; i-- > 0;) {
        const CbNode *node = cb_node_find(record->refs[i], attribute_name);
        if (node) {
            *entry = (CbEntry){node->attribute, node->value};
            return TRUE;
        }
    }
    return FALSE;
}

static const CbNode *find_builtin(const CbNode *node, uint32_t attribute_index)
{
    while (node && node->attribute->index != attribute_index)
        node = node->parent;
    return node;
}

const CbNode *cb_store_node(CbStore *store, const CbNode *parent, const CbAttribute *attribute,
                            CbValue value)
{
    if (cb_type_is_text(attribute->type))
        value.s = g_string_chunk_insert_const(store->strings, value.s);
    CbNode key = {.parent = parent, .attribute = attribute, .value = value};
    const CbNode *known = g_hash_table_lookup(store->known_nodes, &key);
    if (known)
        return known;
    if (attribute->index != NAME_ATTRIBUTE)
        return add_node(store, &key);

    const CbNode *type = find_builtin(parent, TYPE_ATTRIBUTE);
    const CbNode *properties = find_builtin(parent, PROPERTIES_ATTRIBUTE);
    if (!type)
        return NULL;
    CbAttribute *declared = add_attribute(store, value.s, (CbType)type->value.u);
    declared->properties = properties ? (uint32_t)properties->value.u : 0;
    key.declares = declared;
    declared->node = add_node(store, &key);
    return declared->node;
}

const CbAttribute *cb_store_attribute(CbStore *store, const char *name, CbType type,
                                      uint32_t properties, const CbEntry *metadata)
{
    return cb_store_declare(store, name, type, properties, metadata, metadata != NULL);
}

const CbAttribute *cb_store_declare(CbStore *store, const char *name, CbType type,
                                    uint32_t properties, const CbEntry *metadata, size_t n_metadata)
{
    const CbNode *node = store->nodes->pdata[type];
    for (size_t i = 0; i < n_metadata; i++)
        node = cb_store_node(store, node, metadata[i].attribute, metadata[i].value);
    node = cb_store_node(store, node, store->attributes->pdata[PROPERTIES_ATTRIBUTE],
                         (CbValue){.u = properties});
    node =
        cb_store_node(store, node, store->attributes->pdata[NAME_ATTRIBUTE], (CbValue){.s = name});
    return node->declares;
}

const char *cb_store_intern(CbStore *store, const char *text)
{
    return g_string_chunk_insert_const(store->strings, text);
}

uint32_t cb_store_n_nodes(const CbStore *store)
{
    return store->nodes->len;
}

const CbNode *cb_store_get_node(const CbStore *store, uint32_t index)
{
    return store->nodes->pdata[index];
}

uint32_t cb_store_n_attributes(const CbStore *store)
{
    return store->attributes->len;
}

const CbAttribute *cb_store_get_attribute(const CbStore *store, uint32_t index)
{
    return store->attributes->pdata[index];
}

CbRecord *cb_record_copy(const CbRecord *record, CbStore *store)
{
    CbRecord *copy = g_malloc(sizeof *copy + record->n_entries * sizeof(CbEntry) +
                              record->n_refs * sizeof(gpointer));
    CbEntry *entries = (CbEntry *)(copy + 1);
    const CbNode **refs = (const CbNode **)(entries + record->n_entries);
    for (size_t i = 0; i < record->n_entries; i++) {
        entries[i] = record->entries[i];
        if (cb_type_is_text(entries[i].attribute->type))
            entries[i].value.s = cb_store_intern(store, entries[i].value.s);
    }
    for (size_t i = 0; i < record->n_refs; i++)
        refs[i] = record->refs[i];
    *copy = (CbRecord){record->kind, record->n_refs, refs, record->n_entries, entries};
    return copy;
}

void cb_record_unfold(const CbRecord *record, GArray *entries)
{
    for (size_t i = 0; i < record->n_refs; i++)
        for (const CbNode *node = record->refs[i]; node; node = node->parent)
            g_array_append_vals(entries, &(CbEntry){node->attribute, node->value}, 1);
    g_array_append_vals(entries, record->entries, (guint)record->n_entries);
}
