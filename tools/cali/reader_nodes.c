/* From a file's ids to the store's nodes. */
#include "tools/cali/reader_parts.h"
#include "tools/cali/schema.h"

#include <inttypes.h>
#include <string.h>

#define DENSE_IDS (1 << 20)
#define MAX_FORWARD_REFERENCES 64

static inline const CbNode *known_node(const CbReader *reader, uint64_t id)
{
    if (id < reader->dense->len)
        return reader->dense->pdata[id];
    return g_hash_table_lookup(reader->sparse, &id);
}

static gboolean check_attribute(const CbReader *reader, const CbNode *node, uint64_t id,
                                GError **error)
{
    return node->declares ||
           cb_reader_fail(reader, error, "node %" PRIu64 " is not an attribute", id);
}

static const CbNode *find_node(CbReader *reader, uint64_t id, int depth, GError **error);

static const CbNode *define_node(CbReader *reader, const NodeLine *line, int depth, GError **error)
{
    const CbNode *parent = NULL;
    if (line->parent != NO_ID) {
        parent = find_node(reader, line->parent, depth, error);
        if (!parent)
            return NULL;
    }
    const CbNode *attribute = find_node(reader, line->attribute, depth, error);
    CbValue value = {0};
    if (!attribute || !check_attribute(reader, attribute, line->attribute, error) ||
        !cb_reader_parse_value(reader, attribute->declares, line->data, &value, error))
        return NULL;
    if (parent && parent->depth >= CB_MAX_NODE_DEPTH) {
        cb_reader_fail(reader, error, "nodes are nested more than %d deep", CB_MAX_NODE_DEPTH);
        return NULL;
    }
    const CbNode *node = cb_store_node(reader->store, parent, attribute->declares, value);
    if (!node) {
        cb_reader_fail(reader, error, "attribute %.80s has no type", line->data);
        return NULL;
    }

    if (node->declares && node->declares->properties & CB_PROPERTY_GLOBAL) {
        reader->globals_due = !reader->seen_globals;
        reader->complete_due |= strcmp(node->declares->name, CB_GLOBAL_FORMAT) == 0;
    }
    if (line->id >= DENSE_IDS) {
        g_hash_table_insert(reader->sparse, g_memdup2(&line->id, sizeof line->id), (gpointer)node);
    } else {
        if (line->id >= reader->dense->len)
            g_ptr_array_set_size(reader->dense, (gint)line->id + 1);
        reader->dense->pdata[line->id] = (gpointer)node;
    }
    return node;
}

static const CbNode *find_node(CbReader *reader, uint64_t id, int depth, GError **error)
{
    const CbNode *node = known_node(reader, id);
    if (node)
        return node;

    g_autofree NodeLine *line = NULL;
    if (depth == MAX_FORWARD_REFERENCES ||
        !g_hash_table_steal_extended(reader->deferred, &id, NULL, (gpointer *)&line)) {
        cb_reader_fail(reader, error, "node %" PRIu64 " is used but not defined", id);
        return NULL;
    }
    uint64_t current_line = reader->line.number;
    reader->line.number = line->line;
    node = define_node(reader, line, depth + 1, error);
    reader->line.number = current_line;
    return node;
}

static void defer_node(CbReader *reader, const NodeLine *line)
{
    size_t size = strlen(line->data) + 1;
    NodeLine *copy = g_malloc(sizeof *copy + size);
    *copy = *line;
    copy->data = memcpy(copy + 1, line->data, size);
    g_hash_table_replace(reader->deferred, &copy->id, copy);
}

static int compare_lines(gconstpointer left, gconstpointer right)
{
    uint64_t a = ((const NodeLine *)left)->line;
    uint64_t b = ((const NodeLine *)right)->line;
    return (a > b) - (a < b);
}

gboolean cb_reader_add_node(CbReader *reader, const NodeLine *line, GError **error)
{
    if (line->id < CB_N_BUILTIN_NODES)
        return TRUE;
    if (known_node(reader, line->attribute) &&
        (line->parent == NO_ID || known_node(reader, line->parent)))
        return define_node(reader, line, 0, error) != NULL;
    defer_node(reader, line);
    return TRUE;
}

const CbNode *cb_reader_find_node(CbReader *reader, uint64_t id, gboolean must_be_attribute,
                                  GError **error)
{
    const CbNode *node = find_node(reader, id, 0, error);
    return node && (!must_be_attribute || check_attribute(reader, node, id, error)) ? node : NULL;
}

void cb_reader_define_deferred(CbReader *reader, GError **error)
{
    g_autoptr(GList) lines = g_list_sort(g_hash_table_get_values(reader->deferred), compare_lines);
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (const GList *item = lines; item; item = item->next)
        g_array_append_val(ids, ((NodeLine *)item->data)->id);
    for (guint i = 0; i < ids->len; i++)
        if (!find_node(reader, g_array_index(ids, uint64_t, i), 0, error))
            return;
}
