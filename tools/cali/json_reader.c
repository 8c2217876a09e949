#include "tools/cali/json_reader.h"

#include "loader/base/error.h"
#include "tools/cali/schema.h"

#include <jansson.h>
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
    json_t *document;
    json_t *rows, *nodes, *globals, *attributes; /* within it; all but the first may be NULL */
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

/* ---- Text ---- */

/* Caliper writes names byte for byte, and numbers as printf does: nan and inf too. Python
 * spells those NaN and Infinity. */
static char *mend(const GString *text)
{
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    GString *mended = g_string_sized_new(text->len);
    gboolean in_string = FALSE;
    for (const char *at = valid; *at; at++) {
        const char *word = at + (*at == '-');
        if (!in_string && (g_ascii_strncasecmp(word, "nan", 3) == 0 ||
                           g_ascii_strncasecmp(word, "inf", 3) == 0)) {
            g_string_append(mended, "null");
            at = word + (g_str_has_prefix(word, "Infinity") ? strlen("Infinity") : 3) - 1;
            continue;
        }
        in_string ^= *at == '"';
        if (in_string && *at == '\\' && at[1])
            g_string_append_c(mended, *at++);
        g_string_append_c(mended, *at);
    }
    return g_string_free(mended, FALSE);
}

static json_t *parse(CbLines *lines, GError **error)
{
    g_autoptr(GString) text = cb_lines_rest(lines, CB_MAX_JSON_MIB, error);
    if (!text)
        return NULL;
    json_error_t failure;
    json_t *document = json_loadb(text->str, text->len, 0, &failure);
    if (!document) {
        g_autofree char *mended = mend(text);
        document = json_loads(mended, 0, &failure);
    }
    if (!document)
        cb_fail(error, "%s:%d: this is not a profile in valid JSON: %s at column %d%s",
                cb_lines_name(lines), failure.line, failure.text, failure.column,
                json_error_code(&failure) == json_error_premature_end_of_input
                    ? "; the file was cut short, so copy it again"
                    : "");
    return document;
}

/* Caliper quotes the numbers that were nodes. Only its own two forms count, so that a version such
 * as 2.10 stays text. */
static CbType type_of(const json_t *cell)
{
    if (json_is_number(cell))
        return json_is_integer(cell) ? CB_TYPE_INT : CB_TYPE_DOUBLE;
    const char *text = json_is_string(cell) ? json_string_value(cell) : "";
    text += *text == '-';
    const size_t n_digits = strspn(text, "0123456789");
    const char *rest = text + n_digits;
    if (n_digits == 0 || n_digits > 18 || (*text == '0' && n_digits > 1))
        return CB_TYPE_STRING;
    if (*rest == '.' && strspn(rest + 1, "0123456789") == 6 && !rest[7])
        return CB_TYPE_DOUBLE;
    return *rest ? CB_TYPE_STRING : CB_TYPE_INT;
}

/* `type` is the cell's own, or a wider one. Text is the document's or the store's. */
static CbValue value_of(const CbJsonReader *reader, const json_t *cell, CbType type)
{
    const char *text = json_string_value(cell);
    if (type == CB_TYPE_INT)
        return (CbValue){.i = text ? g_ascii_strtoll(text, NULL, 10) : json_integer_value(cell)};
    if (type == CB_TYPE_DOUBLE)
        return (CbValue){.d = text ? g_ascii_strtod(text, NULL) : json_number_value(cell)};
    if (text)
        return (CbValue){.s = text};
    char *dumped = json_dumps(cell, JSON_ENCODE_ANY | JSON_COMPACT);
    const CbValue value = {.s = cb_store_intern(reader->store, dumped ? dumped : "")};
    free(dumped);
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

static Column *find_column(CbJsonReader *reader, const char *title)
{
    Column *column = g_hash_table_lookup(reader->by_title, title);
    return column ? column : add_column(reader, title, json_object_get(reader->attributes, title));
}

static gboolean list_columns(CbJsonReader *reader, GError **error)
{
    const json_t *titles = json_object_get(reader->document, "columns");
    const json_t *metadata = json_object_get(reader->document, "column_metadata");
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

static void learn_type(Column *column, const json_t *cell)
{
    const CbType type = column->has_text ? CB_TYPE_STRING : type_of(cell);
    column->has_text |= type == CB_TYPE_STRING;
    column->has_real |= type == CB_TYPE_DOUBLE;
}

static gboolean learn_cell(CbJsonReader *reader, Column *column, const json_t *cell, size_t row,
                           GError **error)
{
    if (json_is_null(cell))
        return TRUE;
    if (!column->is_index) {
        learn_type(column, cell);
        return TRUE;
    }
    size_t index = (size_t)json_integer_value(cell);
    if (!json_is_integer(cell) || index >= json_array_size(reader->nodes))
        return refuse(reader, error, "in row %zu, %.80s is no place in \"nodes\"", row,
                      column->title);
    for (; index != NO_NODE && !g_hash_table_contains(reader->made, key_of(reader, column, index));
         index = parent_of(reader, index)) {
        g_hash_table_insert(reader->made, key_of(reader, column, index), NULL);
        learn_type(column, node_member(reader, index, "label"));
    }
    return g_hash_table_size(reader->made) <= MAX_SHARING * json_array_size(reader->nodes) ||
           refuse(reader, error, "its nodes are each in over %d columns", MAX_SHARING);
}

static gboolean learn_row(CbJsonReader *reader, size_t index, GError **error)
{
    json_t *row = json_array_get(reader->rows, index);
    if (!reader->is_split) {
        for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at))
            learn_cell(reader, find_column(reader, json_object_iter_key(at)),
                       json_object_iter_value(at), index, NULL);
        return json_is_object(row) || refuse(reader, error, "row %zu is no object", index);
    }
    if (!json_is_array(row) || json_array_size(row) != reader->columns->len)
        return refuse(reader, error, "row %zu has no value for each of the %u columns", index,
                      reader->columns->len);
    for (guint c = 0; c < reader->columns->len; c++)
        if (!learn_cell(reader, reader->columns->pdata[c], json_array_get(row, c), index, error))
            return FALSE;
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
    json_t *document = reader->document;
    reader->is_split = json_is_array(json_object_get(document, "data"));
    if (reader->is_split) {
        reader->rows = json_object_get(document, "data");
        reader->nodes = json_object_get(document, "nodes");
        reader->globals = document;
    } else {
        reader->rows = json_is_array(document) ? document : json_object_get(document, "records");
        reader->globals = json_object_get(document, "globals");
        reader->attributes = json_object_get(document, "attributes");
    }
    if (!json_is_array(reader->rows))
        return refuse(reader, error, "it has no \"data\" and no \"records\"");
    if (reader->is_split && (!list_columns(reader, error) || !check_nodes(reader, error)))
        return FALSE;
    for (size_t i = 0; i < json_array_size(reader->rows); i++)
        if (!learn_row(reader, i, error))
            return FALSE;
    for (guint c = 0; c < reader->columns->len; c++)
        declare(reader, reader->columns->pdata[c]);
    return TRUE;
}

CbJsonReader *cb_json_reader_new(CbLines *lines, CbStore *store, GError **error)
{
    json_t *document = parse(lines, error);
    if (!document)
        return NULL;
    CbJsonReader *reader = g_new(CbJsonReader, 1);
    *reader = (CbJsonReader){cb_lines_name(lines),
                             store,
                             document,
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
    json_decref(reader->document);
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
        node =
            cb_store_node(reader->store, node, attribute,
                          value_of(reader, node_member(reader, index, "label"), attribute->type));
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

static void add_cell(CbJsonReader *reader, const Column *column, const json_t *cell)
{
    if (json_is_null(cell))
        return;
    const CbAttribute *attribute = column->attribute;
    const CbNode *node = NULL;
    if (column->is_index) {
        node = make_node(reader, column, (size_t)json_integer_value(cell));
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

static void add_row(CbJsonReader *reader, json_t *row)
{
    for (size_t c = 0; c < json_array_size(row); c++)
        add_cell(reader, reader->columns->pdata[c], json_array_get(row, c));
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at))
        add_cell(reader, find_column(reader, json_object_iter_key(at)), json_object_iter_value(at));
}

static void add_globals(CbJsonReader *reader)
{
    static const char *const members[] = {"data", "columns", "column_metadata", "nodes", NULL};
    json_t *all = reader->globals;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *name = json_object_iter_key(at);
        const json_t *cell = json_object_iter_value(at);
        if (json_is_null(cell) || (reader->is_split && g_strv_contains(members, name)))
            continue;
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
    const size_t n_rows = json_array_size(reader->rows), index = reader->next_row;
    if (index > n_rows)
        return NULL;
    reader->next_row++;
    g_ptr_array_set_size(reader->refs, 0);
    g_array_set_size(reader->entries, 0);
    if (index < n_rows)
        add_row(reader, json_array_get(reader->rows, index));
    else
        add_globals(reader);
    reader->record = (CbRecord){index < n_rows ? CB_RECORD_SNAPSHOT : CB_RECORD_GLOBALS,
                                reader->refs->len, (const CbNode *const *)reader->refs->pdata,
                                reader->entries->len, (const CbEntry *)reader->entries->data};
    return &reader->record;
}
