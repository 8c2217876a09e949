#include "tools/cali/json_reader.h"

#include "loader/base/error.h"
#include "tools/cali/json_table.h"
#include "tools/cali/schema.h"

#include <string.h>

#define MAX_DEPTH 16384
#define MAX_SHARING 64
#define NO_NODE SIZE_MAX
#define CALL_PATH "source.function#callpath.address"

typedef struct {
    const char *title;
    guint index;
    json_t *metadata;  /* may be NULL */
    gboolean is_index; /* its cells are places in "nodes" */
    gboolean is_nested, is_joined;
    gboolean has_text, has_real;
    const CbAttribute *attribute;
} Column;

struct CbJsonReader {
    const char *name;
    CbStore *store;
    CbJsonTable *table;
    json_t *nodes, *globals, *attributes; /* of its members; each may be NULL */
    gboolean is_split;
    GPtrArray *columns;
    GHashTable *by_title;
    GHashTable *made; /* CbNode or NULL, by key_of: columns share the nodes that are equal */
    size_t next_row;
    GPtrArray *refs, *unmade;
    GArray *entries;
    CbRecord record;
};

G_GNUC_PRINTF(3, 4)
static gboolean refuse(const CbJsonReader *reader, GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    return cb_fail(error, "%s is not a profile in one of Caliper's JSON layouts: %s", reader->name,
                   what);
}

/* ---- Cells ---- */

/* Caliper quotes the numbers that were nodes. Only its own forms count, so that a version such
 * as 2.10 stays text. */
static CbType type_of(CbJsonCell cell)
{
    if (cell.type != CB_TYPE_STRING)
        return cell.type;
    const char *text = cell.value.s;
    text += *text == '-';
    if (g_str_equal(text, "nan") || g_str_equal(text, "inf"))
        return CB_TYPE_DOUBLE;
    const size_t n_digits = strspn(text, "0123456789");
    const char *rest = text + n_digits;
    if (n_digits == 0 || n_digits > 18 || (*text == '0' && n_digits > 1))
        return CB_TYPE_STRING;
    if (*rest == '.' && strspn(rest + 1, "0123456789") == 6 && !rest[7])
        return CB_TYPE_DOUBLE;
    return *rest ? CB_TYPE_STRING : CB_TYPE_INT;
}

/* `type` is the cell's own, or a wider one. Text is the store's. */
static CbValue value_of(const CbJsonReader *reader, CbJsonCell cell, CbType type)
{
    CbValue value = cell.value;
    if (cell.type == type)
        return value;
    if (type == CB_TYPE_STRING) {
        g_autoptr(GString) text = g_string_new(NULL);
        cb_value_append(text, cell.type, value);
        value.s = cb_store_intern(reader->store, text->str);
    } else if (cell.type == CB_TYPE_STRING) {
        cb_value_parse(type, cell.value.s, &value);
    } else {
        value.d = (double)cell.value.i;
    }
    return value;
}

/* ---- Columns ---- */

static Column *add_column(CbJsonReader *reader, const char *title, json_t *metadata)
{
    Column *column = g_new(Column, 1);
    *column = (Column){title, reader->columns->len, .metadata = metadata};
    g_ptr_array_add(reader->columns, column);
    g_hash_table_insert(reader->by_title, (gpointer)title, column);
    return column;
}

static gboolean list_columns(CbJsonReader *reader, GError **error)
{
    const json_t *titles = json_object_get(reader->table->members, "columns");
    const json_t *metadata = json_object_get(reader->table->members, "column_metadata");
    if (!json_is_array(titles) || !json_is_array(metadata) ||
        json_array_size(titles) != json_array_size(metadata))
        return refuse(reader, error, "it needs \"columns\", and \"column_metadata\" for each");
    for (size_t c = 0; c < json_array_size(titles); c++) {
        const char *title = json_string_value(json_array_get(titles, c));
        json_t *own = json_array_get(metadata, c);
        const json_t *is_value = json_object_get(own, "is_value");
        if (!title || !json_is_boolean(is_value))
            return refuse(reader, error, "column %zu has no name or no \"is_value\"", c);
        add_column(reader, title, own)->is_index = json_is_false(is_value);
    }
    return TRUE;
}

static const json_t *node_member(const CbJsonReader *reader, size_t index, const char *member)
{
    const json_t *value = json_object_get(json_array_get(reader->nodes, index), member);
    return json_is_null(value) ? NULL : value;
}

static CbJsonCell label_of(const CbJsonReader *reader, size_t index)
{
    return cb_json_cell_of(node_member(reader, index, "label"), reader->store);
}

static size_t parent_of(const CbJsonReader *reader, size_t index)
{
    const json_t *parent = node_member(reader, index, "parent");
    return parent ? (size_t)json_integer_value(parent) : NO_NODE;
}

static gpointer key_of(const CbJsonReader *reader, const Column *column, size_t index)
{
    return GSIZE_TO_POINTER(column->index * json_array_size(reader->nodes) + index);
}

static gboolean check_nodes(CbJsonReader *reader, GError **error)
{
    g_autofree guint *depths = g_new(guint, json_array_size(reader->nodes));
    for (size_t i = 0; i < json_array_size(reader->nodes); i++) {
        const json_t *parent = node_member(reader, i, "parent");
        const size_t above = (size_t)json_integer_value(parent);
        if (!node_member(reader, i, "label"))
            return refuse(reader, error, "node %zu has no \"label\"", i);
        if (parent && (!json_is_integer(parent) || above >= i))
            return refuse(reader, error, "the parent of node %zu is no earlier node", i);
        depths[i] = parent ? depths[above] + 1 : 1;
        if (depths[i] > MAX_DEPTH)
            return refuse(reader, error, "nodes are nested more than %d deep", MAX_DEPTH);
    }
    return TRUE;
}

static void learn_type(Column *column, CbJsonCell cell)
{
    const CbType type = column->has_text ? CB_TYPE_STRING : type_of(cell);
    column->has_text |= type == CB_TYPE_STRING;
    column->has_real |= type == CB_TYPE_DOUBLE;
}

static gboolean learn_cell(CbJsonReader *reader, Column *column, CbJsonCell cell, size_t row,
                           GError **error)
{
    if (cell.type == CB_JSON_NULL)
        return TRUE;
    if (!column->is_index) {
        learn_type(column, cell);
        return TRUE;
    }
    size_t index = (size_t)cell.value.i;
    if (cell.type != CB_TYPE_INT || index >= json_array_size(reader->nodes))
        return refuse(reader, error, "in row %zu, %.80s is no place in \"nodes\"", row,
                      column->title);
    for (; index != NO_NODE && !g_hash_table_contains(reader->made, key_of(reader, column, index));
         index = parent_of(reader, index)) {
        g_hash_table_insert(reader->made, key_of(reader, column, index), NULL);
        learn_type(column, label_of(reader, index));
    }
    return g_hash_table_size(reader->made) <= MAX_SHARING * json_array_size(reader->nodes) ||
           refuse(reader, error, "its nodes are each in over %d columns", MAX_SHARING);
}

/* The row's cell at a place, and its column. */
static CbJsonCell cell_at(const CbJsonReader *reader, const CbJsonRow *row, guint place,
                          Column **column)
{
    const CbJsonCell cell = g_array_index(reader->table->cells, CbJsonCell, row->first + place);
    *column = reader->columns->pdata[reader->is_split ? place : cell.key];
    return cell;
}

static gboolean learn_row(CbJsonReader *reader, size_t index, GError **error)
{
    const CbJsonRow *row = &g_array_index(reader->table->rows, CbJsonRow, index);
    if (!reader->is_split && row->opening != '{')
        return refuse(reader, error, "row %zu is no object", index);
    if (reader->is_split && (row->opening != '[' || row->n_cells != reader->columns->len))
        return refuse(reader, error, "row %zu has no value for each of the %u columns", index,
                      reader->columns->len);
    for (guint c = 0; c < row->n_cells; c++) {
        Column *column = NULL;
        const CbJsonCell cell = cell_at(reader, row, c, &column);
        if (!learn_cell(reader, column, cell, index, error))
            return FALSE;
    }
    return TRUE;
}

/* Nested attributes are joined in "path", unless a query has selected them by name. */
static gboolean is_nested(const CbJsonReader *reader, const Column *column)
{
    static const char *const usual[] = {"region", "function",    "annotation",   "phase",
                                        "loop",   "comm.region", "mpi.function", NULL};
    if (g_hash_table_contains(reader->by_title, "path"))
        return g_str_equal(column->title, "path");
    return json_is_true(json_object_get(column->metadata, "is_nested")) ||
           g_strv_contains(usual, column->title) ||
           (g_str_equal(column->title, "Function") && /* of mpi-report */
            g_hash_table_contains(reader->by_title, "Time (avg)"));
}

static void declare(const CbJsonReader *reader, Column *column)
{
    static const char *const kept[] = {"attribute.alias", "attribute.unit", "time.unit"};
    column->is_nested = is_nested(reader, column);
    const gboolean is_path = column->is_nested || g_str_equal(column->title, CALL_PATH);
    column->is_joined = is_path && !column->is_index;
    const CbType type = column->has_text || is_path ? CB_TYPE_STRING
                        : column->has_real          ? CB_TYPE_DOUBLE
                                                    : CB_TYPE_INT;
    const gboolean is_value = reader->is_split ? !column->is_index : type != CB_TYPE_STRING;
    const uint32_t properties = column->is_nested ? CB_PROPERTY_THREAD_SCOPE | CB_PROPERTY_NESTED
                                : is_value        ? CB_PROPERTIES_QUIET | CB_PROPERTY_AS_VALUE
                                                  : CB_PROPERTIES_QUIET;
    CbEntry metadata[G_N_ELEMENTS(kept)];
    size_t n = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++) {
        const char *text = json_string_value(json_object_get(column->metadata, kept[i]));
        if (text)
            metadata[n++] = (CbEntry){cb_store_attribute(reader->store, kept[i], CB_TYPE_STRING,
                                                         CB_PROPERTY_SKIP_EVENTS, NULL),
                                      {.s = text}};
    }
    column->attribute =
        cb_store_declare(reader->store, column->title, type, properties, metadata, n);
}

static gboolean learn_layout(CbJsonReader *reader, GError **error)
{
    const CbJsonTable *table = reader->table;
    reader->is_split = table->is_data;
    if (reader->is_split) {
        reader->nodes = json_object_get(table->members, "nodes");
        reader->globals = table->members;
    } else {
        reader->globals = json_object_get(table->members, "globals");
        reader->attributes = json_object_get(table->members, "attributes");
    }
    if (!table->rows)
        return refuse(reader, error, "it has no \"data\" and no \"records\"");
    if (reader->is_split && (!list_columns(reader, error) || !check_nodes(reader, error)))
        return FALSE;
    for (guint k = 0; !reader->is_split && k < table->keys->len; k++)
        add_column(reader, table->keys->pdata[k],
                   json_object_get(reader->attributes, table->keys->pdata[k]));
    for (size_t i = 0; i < table->rows->len; i++)
        if (!learn_row(reader, i, error))
            return FALSE;
    for (guint c = 0; c < reader->columns->len; c++)
        declare(reader, reader->columns->pdata[c]);
    return TRUE;
}

CbJsonReader *cb_json_reader_new(CbLines *lines, CbStore *store, GError **error)
{
    CbJsonTable *table = cb_json_table_read(lines, store, error);
    if (!table)
        return NULL;
    CbJsonReader *reader = g_new(CbJsonReader, 1);
    *reader = (CbJsonReader){cb_lines_name(lines),
                             store,
                             table,
                             .columns = g_ptr_array_new_with_free_func(g_free),
                             .by_title = g_hash_table_new(g_str_hash, g_str_equal),
                             .made = g_hash_table_new(NULL, NULL),
                             .refs = g_ptr_array_new(),
                             .unmade = g_ptr_array_new(),
                             .entries = g_array_new(FALSE, FALSE, sizeof(CbEntry))};
    if (!learn_layout(reader, error))
        g_clear_pointer(&reader, cb_json_reader_free);
    return reader;
}

void cb_json_reader_free(CbJsonReader *reader)
{
    if (!reader)
        return;
    g_ptr_array_unref(reader->columns);
    g_hash_table_unref(reader->by_title);
    g_ptr_array_unref(reader->refs);
    g_ptr_array_unref(reader->unmade);
    g_array_unref(reader->entries);
    g_hash_table_unref(reader->made);
    cb_json_table_free(reader->table);
    g_free(reader);
}

/* ---- Records ---- */

static const CbNode *make_node(CbJsonReader *reader, const Column *column, size_t index)
{
    const CbNode *node = NULL;
    for (; index != NO_NODE &&
           !(node = g_hash_table_lookup(reader->made, key_of(reader, column, index)));
         index = parent_of(reader, index))
        g_ptr_array_add(reader->unmade, GSIZE_TO_POINTER(index));
    const CbAttribute *attribute = column->attribute;
    for (guint i = reader->unmade->len; i-- > 0;) {
        index = GPOINTER_TO_SIZE(reader->unmade->pdata[i]);
        node = cb_store_node(reader->store, node, attribute,
                             value_of(reader, label_of(reader, index), attribute->type));
        g_hash_table_insert(reader->made, key_of(reader, column, index), (gpointer)node);
    }
    g_ptr_array_set_size(reader->unmade, 0);
    return node;
}

/* Such a layout does not tell a slash in a name from one between names. */
static const CbNode *split_path(const CbJsonReader *reader, const CbAttribute *attribute,
                                const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", MAX_DEPTH);
    const CbNode *node = NULL;
    for (char **name = names; *name; name++)
        node = cb_store_node(reader->store, node, attribute, (CbValue){.s = *name});
    return node;
}

static void add_cell(CbJsonReader *reader, const Column *column, CbJsonCell cell)
{
    if (cell.type == CB_JSON_NULL)
        return;
    const CbAttribute *attribute = column->attribute;
    const CbNode *node = NULL;
    if (column->is_index) {
        node = make_node(reader, column, (size_t)cell.value.i);
    } else {
        const CbEntry entry = {attribute, value_of(reader, cell, attribute->type)};
        if (column->is_joined)
            node = split_path(reader, attribute, entry.value.s);
        else if (attribute->properties & CB_PROPERTY_AS_VALUE)
            g_array_append_val(reader->entries, entry);
        else
            node = cb_store_node(reader->store, NULL, attribute, entry.value);
    }
    if (node)
        g_ptr_array_add(reader->refs, (gpointer)node);
}

static void add_row(CbJsonReader *reader, const CbJsonRow *row)
{
    for (guint c = 0; c < row->n_cells; c++) {
        Column *column = NULL;
        const CbJsonCell cell = cell_at(reader, row, c, &column);
        add_cell(reader, column, cell);
    }
}

static void add_globals(CbJsonReader *reader)
{
    static const char *const members[] = {"columns", "column_metadata", "nodes", NULL};
    json_t *all = reader->globals;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *member = json_object_iter_value(at);
        if (json_is_null(member) || (reader->is_split && g_strv_contains(members, name)))
            continue;
        const CbJsonCell cell = cb_json_cell_of(member, reader->store);
        CbType type = type_of(cell);
        CbValue value = value_of(reader, cell, type);
        if (type == CB_TYPE_STRING &&
            (g_strcmp0(value.s, "true") == 0 || g_strcmp0(value.s, "false") == 0)) {
            type = CB_TYPE_BOOL;
            value = (CbValue){.u = g_strcmp0(value.s, "true") == 0};
        }
        const CbAttribute *attribute =
            cb_store_attribute(reader->store, name, type, CB_PROPERTIES_GLOBAL, NULL);
        g_ptr_array_add(reader->refs,
                        (gpointer)cb_store_node(reader->store, NULL, attribute, value));
    }
}

const CbRecord *cb_json_reader_next(CbJsonReader *reader)
{
    const size_t n_rows = reader->table->rows->len, index = reader->next_row;
    if (index > n_rows)
        return NULL;
    reader->next_row++;
    g_ptr_array_set_size(reader->refs, 0);
    g_array_set_size(reader->entries, 0);
    if (index < n_rows)
        add_row(reader, &g_array_index(reader->table->rows, CbJsonRow, index));
    else
        add_globals(reader);
    reader->record = (CbRecord){index < n_rows ? CB_RECORD_SNAPSHOT : CB_RECORD_GLOBALS,
                                reader->refs->len, (const CbNode *const *)reader->refs->pdata,
                                reader->entries->len, (const CbEntry *)reader->entries->data};
    return &reader->record;
}
