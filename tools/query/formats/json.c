/* The formats json and json-split. */
#include "loader/base/keys.h"
#include "tools/query/printer.h"
#include "tools/report/cells.h"

#include <math.h>
#include <string.h>

/* ---- What the two formats share ---- */

/* Prints the value and drops the reference to it. */
static void put_json(json_t *owned, FILE *out)
{
    json_dumpf(owned, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(owned);
}

static void put_text(const char *text, FILE *out)
{
    put_json(cb_json_text(text), out);
}

/* The column's cell in the loaded row: one number or boolean bare, anything else as text. Numbers
 * do not go through Jansson, which has neither 64 unsigned bits nor six fixed decimals. */
static void put_cell(CbPrinter *printer, const CbQueryColumn *column)
{
    CbDatum datum = cb_layout_datum(printer->layout, column);
    const char *text = cb_layout_text(printer->layout, column);
    gboolean is_bare =
        column->values->len == 1 && (cb_type_is_quantity(datum.type) || datum.type == CB_TYPE_BOOL);
    if (!datum.present || (is_bare && datum.type == CB_TYPE_DOUBLE && !isfinite(datum.value.d)))
        fputs("null", printer->out);
    else if (is_bare)
        fputs(text, printer->out);
    else
        put_text(text, printer->out);
}

/* A new object with the text of each global. */
static json_t *make_globals(const CbPrinter *printer)
{
    g_autoptr(CbQuery) everything = cb_query_new();
    g_autoptr(CbLayout) layout = cb_layout_new(printer->store, CB_LAYOUT_EVERYTHING);
    cb_layout_select(layout, everything);
    cb_layout_load(layout, printer->globals);
    json_t *object = json_object();
    for (guint c = 0; c < layout->columns->len; c++) {
        const CbQueryColumn *column = layout->columns->pdata[c];
        cb_json_set(object, column->title, cb_json_text(cb_layout_text(layout, column)));
    }
    return object;
}

/* Adds the attribute's metadata, its alias and its unit; with `whole`, its declaration too. */
static void describe_attribute(const CbPrinter *printer, const CbAttribute *attribute,
                               gboolean whole, json_t *object)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const CbNode *node = attribute->node; node; node = node->parent) {
        if (!whole && (node->attribute->node->index < CB_N_BUILTIN_NODES ||
                       node->attribute->properties & CB_PROPERTY_HIDDEN))
            continue;
        cb_datum_append(g_string_truncate(text, 0), cb_datum_of(node->attribute, node->value));
        cb_json_set(object, node->attribute->name, cb_json_text(text->str));
    }
    const CbSelection *selection = cb_query_selection(printer->query, attribute->name);
    if (selection && selection->alias)
        cb_json_set(object, "attribute.alias", cb_json_text(selection->alias));
    if (selection && selection->unit)
        cb_json_set(object, "attribute.unit", cb_json_text(selection->unit));
}

/* ---- json ---- */

/* An object for each row, printed as it comes. */

static gboolean has(const CbPrinter *printer, const char *option)
{
    return cb_query_option(printer->query, option) != NULL;
}

/* cali-query's rows lack a `path` that is selected beside others, and ours are to equal them. */
static void drop_bare_path(CbPrinter *printer)
{
    const CbSelection *path = cb_query_selection(printer->query, CB_PATH);
    GPtrArray *columns = printer->layout->columns;
    if (!path || path->alias || printer->layout->star)
        return;
    for (guint c = columns->len; c-- > 0 && columns->len > 1;) {
        if (((const CbQueryColumn *)columns->pdata[c])->name.is_path) {
            g_ptr_array_remove_index(columns, c);
            printer->warning = "as in cali-query, JSON leaves out a plain 'path'; select "
                               "'path AS path' or '*' to have it";
        }
    }
}

static void begin(CbPrinter *printer)
{
    if (!has(printer, "separate-nested"))
        printer->layout->flags |= CB_LAYOUT_JOIN_PATH;
    drop_bare_path(printer);
}

/* Not before there is something to print, so that a failure leaves no half of a document. */
static void put_opening(const CbPrinter *printer)
{
    if (!has(printer, "split"))
        fputs(has(printer, "object") && !has(printer, "records") ? "{\n\"records\": [\n" : "[\n",
              printer->out);
}

/* Keys must be unique, and titles need not be. */
static gboolean is_repeated(const GPtrArray *columns, guint index)
{
    const CbQueryColumn *column = columns->pdata[index];
    for (guint c = 0; c < index; c++) {
        const CbQueryColumn *earlier = columns->pdata[c];
        if (earlier->values->len > 0 && strcmp(earlier->title, column->title) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Caliper's order: text before numbers, and each by name. */
static int compare_members(gconstpointer left, gconstpointer right, gpointer quote_all)
{
    const CbQueryColumn *pair[] = {*(const CbQueryColumn *const *)left,
                                   *(const CbQueryColumn *const *)right};
    int is_bare[2];
    for (int i = 0; i < 2; i++)
        is_bare[i] =
            !quote_all && !pair[i]->from_node && !cb_type_is_text(pair[i]->attribute->type);
    return is_bare[0] != is_bare[1] ? is_bare[0] - is_bare[1]
                                    : strcmp(pair[0]->title, pair[1]->title);
}

static void put_row(CbPrinter *printer, const CbRecord *row)
{
    CbLayout *layout = printer->layout;
    FILE *out = printer->out;
    if (!cb_layout_load(layout, row))
        return;
    if (printer->n_printed++ == 0)
        put_opening(printer);
    else
        fputs(",\n", out);

    gboolean pretty = has(printer, "pretty");
    gboolean quote_all = has(printer, "quote-all");
    g_autoptr(GPtrArray) members = g_ptr_array_sized_new(layout->columns->len);
    for (guint c = 0; c < layout->columns->len; c++) {
        CbQueryColumn *column = layout->columns->pdata[c];
        if (column->values->len > 0 && !is_repeated(layout->columns, c))
            g_ptr_array_add(members, column);
    }
    if (printer->query->in_calipers_layout)
        g_ptr_array_sort_with_data(members, compare_members, GINT_TO_POINTER(quote_all));
    for (guint c = 0; c < members->len; c++) {
        const CbQueryColumn *column = members->pdata[c];
        putc_unlocked(c > 0 ? ',' : '{', out);
        fputs(pretty ? "\n\t" : "", out);
        put_text(column->title, out);
        putc_unlocked(':', out);
        /* As in cali-query, the value of a node is text whatever its type. */
        if (column->from_node || quote_all)
            put_text(cb_layout_text(layout, column), out);
        else
            put_cell(printer, column);
    }
    fputs(pretty ? "\n}" : "}", out);
}

static json_t *describe_attributes(const CbPrinter *printer)
{
    json_t *all = json_object();
    for (uint32_t i = 0; i < cb_store_n_attributes(printer->store); i++) {
        const CbAttribute *attribute = cb_store_get_attribute(printer->store, i);
        gboolean nested = (attribute->properties & CB_PROPERTY_NESTED) != 0;
        if (attribute->properties & CB_PROPERTY_HIDDEN ||
            (nested && !has(printer, "separate-nested")) ||
            !(printer->layout->star || cb_query_selection(printer->query, attribute->name)))
            continue;
        json_t *object = json_pack("{sbsb}", "is_global",
                                   attribute->properties & CB_PROPERTY_GLOBAL, "is_nested", nested);
        describe_attribute(printer, attribute, TRUE, object);
        cb_json_set(all, attribute->name, object);
    }
    return all;
}

static gboolean end_json(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    FILE *out = printer->out;
    if (printer->n_printed == 0)
        put_opening(printer);
    if (!has(printer, "split"))
        fputs("\n]", out);
    if (has(printer, "object") && !has(printer, "split") && !has(printer, "records")) {
        fputs(",\n\"globals\": ", out);
        put_json(make_globals(printer), out);
        fputs(",\n\"attributes\": ", out);
        put_json(describe_attributes(printer), out);
        fputs("\n}", out);
    }
    fputs("\n", out);
    return TRUE;
}

const CbPrinterKind cb_json_printer = {
    .name = "json",
    .options = {{"object", CB_OPTION_FLAG},
                {"pretty", CB_OPTION_FLAG},
                {"quote-all", CB_OPTION_FLAG},
                {"separate-nested", CB_OPTION_FLAG},
                {"records", CB_OPTION_FLAG},
                {"split", CB_OPTION_FLAG}},
    .layout_flags = CB_LAYOUT_LAST_VALUE,
    .begin = begin,
    .row = put_row,
    .end = end_json,
};

/* ---- json-split ---- */

/* The layout that Hatchet reads: rows as arrays, with nested values as indexes into "nodes". */

typedef struct {
    json_t *list;
    GHashTable *indexes; /* by column, parent and label; each is one more than the index */
} Nodes;

/* Hatchet needs the rank as a number, and our recordings have it in a node. */
static gboolean is_value(const CbQueryColumn *column)
{
    const CbAttribute *attribute = column->attribute;
    return (attribute->properties & CB_PROPERTY_AS_VALUE ||
            g_str_equal(attribute->name, "mpi.rank")) &&
           !(attribute->properties & CB_PROPERTY_NESTED);
}

/* Caliper's order: as they were declared, and the path last. */
static int compare_columns(gconstpointer left, gconstpointer right)
{
    const CbAttribute *a = (*(const CbQueryColumn *const *)left)->attribute;
    const CbAttribute *b = (*(const CbQueryColumn *const *)right)->attribute;
    const int order =
        CB_COMPARE(a->properties & CB_PROPERTY_NESTED, b->properties & CB_PROPERTY_NESTED);
    return order ? order : CB_COMPARE(a->index, b->index);
}

static size_t find_node(Nodes *nodes, const CbQueryColumn *column)
{
    g_autoptr(GString) label = g_string_new(NULL);
    size_t number = 0;
    for (guint i = 0; i < column->values->len; i++) {
        const CbEntry *entry = &g_array_index(column->values, CbEntry, i);
        cb_datum_append(g_string_truncate(label, 0), cb_datum_of(entry->attribute, entry->value));
        g_autofree char *key =
            g_strdup_printf("%p %zu %s", (const void *)column, number, label->str);
        size_t parent = number;
        number = GPOINTER_TO_SIZE(g_hash_table_lookup(nodes->indexes, key));
        if (number > 0)
            continue;
        json_t *node = json_pack("{soso}", "label", cb_json_text(label->str), "column",
                                 cb_json_text(column->title));
        if (parent > 0)
            json_object_set_new(node, "parent", json_integer((json_int_t)parent - 1));
        json_array_append_new(nodes->list, node);
        number = json_array_size(nodes->list);
        g_hash_table_insert(nodes->indexes, g_steal_pointer(&key), GSIZE_TO_POINTER(number));
    }
    return number - 1;
}

static void put_data(CbPrinter *printer, const GPtrArray *columns, Nodes *nodes)
{
    FILE *out = printer->out;
    fputs("{\n  \"data\": [", out);
    for (guint i = 0; i < printer->held->len; i++) {
        cb_layout_load(printer->layout, printer->held->pdata[i]);
        fputs(i > 0 ? ",\n    [ " : "\n    [ ", out);
        for (guint c = 0; c < columns->len; c++) {
            const CbQueryColumn *column = columns->pdata[c];
            fputs(c > 0 ? ", " : "", out);
            if (is_value(column) || column->values->len == 0)
                put_cell(printer, column);
            else
                fprintf(out, "%zu", find_node(nodes, column));
        }
        fputs(" ]", out);
    }
    fputs("\n  ]", out);
}

static gboolean end_split(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    json_t *titles = json_array();
    json_t *metadata = json_array();
    for (guint c = 0; c < printer->layout->columns->len; c++) {
        CbQueryColumn *column = printer->layout->columns->pdata[c];
        if (column->attribute)
            g_ptr_array_add(columns, column);
    }
    if (printer->query->in_calipers_layout)
        g_ptr_array_sort(columns, compare_columns);
    for (guint c = 0; c < columns->len; c++) {
        const CbQueryColumn *column = columns->pdata[c];
        json_array_append_new(titles, cb_json_text(column->title));
        json_t *description = json_pack("{sb}", "is_value", is_value(column));
        if (column->name.text == column->attribute->name)
            describe_attribute(printer, column->attribute, FALSE, description);
        json_array_append_new(metadata, description);
    }

    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Nodes nodes = {json_array(), indexes};
    put_data(printer, columns, &nodes);

    /* Globals are members beside these, and must not take their places. */
    json_auto_t *members =
        json_pack("{sososo}", "columns", titles, "column_metadata", metadata, "nodes", nodes.list);
    json_auto_t *globals = make_globals(printer);
    json_object_del(globals, "data");
    json_object_update_missing(members, globals);
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        fputs(",\n  ", printer->out);
        put_json(json_string(json_object_iter_key(at)), printer->out);
        fputs(": ", printer->out);
        put_json(json_incref(json_object_iter_value(at)), printer->out);
    }
    fputs("\n}\n", printer->out);
    return TRUE;
}

const CbPrinterKind cb_json_split_printer = {
    .name = "json-split",
    .layout_flags = CB_LAYOUT_JOIN_PATH,
    .row = cb_printer_hold,
    .end = end_split,
};
