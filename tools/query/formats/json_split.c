/* The layout that Hatchet reads: rows as arrays, with nested values as indexes into "nodes". */
#include "tools/query/formats/json_parts.h"
#include "tools/report/cells.h"

typedef struct {
    json_t *list;
    GHashTable *indexes; /* by column, parent and label; each is one more than the index */
} Nodes;

static gboolean is_value(const CbQueryColumn *column)
{
    return column->attribute->properties & CB_PROPERTY_AS_VALUE &&
           !(column->attribute->properties & CB_PROPERTY_NESTED);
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
                cb_json_put_cell(printer, column);
            else
                fprintf(out, "%zu", find_node(nodes, column));
        }
        fputs(" ]", out);
    }
    fputs("\n  ]", out);
}

static gboolean end(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    json_t *titles = json_array();
    json_t *metadata = json_array();
    for (guint c = 0; c < printer->layout->columns->len; c++) {
        CbQueryColumn *column = printer->layout->columns->pdata[c];
        if (!column->attribute)
            continue;
        g_ptr_array_add(columns, column);
        json_array_append_new(titles, cb_json_text(column->title));
        json_t *description = json_pack("{sb}", "is_value", is_value(column));
        if (column->name.text == column->attribute->name)
            cb_json_describe(printer, column->attribute, FALSE, description);
        json_array_append_new(metadata, description);
    }

    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Nodes nodes = {json_array(), indexes};
    put_data(printer, columns, &nodes);

    /* Globals are members beside these, and must not take their places. */
    json_auto_t *members =
        json_pack("{sososo}", "columns", titles, "column_metadata", metadata, "nodes", nodes.list);
    json_auto_t *globals = cb_json_globals(printer);
    json_object_del(globals, "data");
    json_object_update_missing(members, globals);
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        fputs(",\n  ", printer->out);
        cb_json_put(json_string(json_object_iter_key(at)), printer->out);
        fputs(": ", printer->out);
        cb_json_put(json_incref(json_object_iter_value(at)), printer->out);
    }
    fputs("\n}\n", printer->out);
    return TRUE;
}

const CbPrinterKind cb_json_split_printer = {
    .name = "json-split",
    .layout_flags = CB_LAYOUT_JOIN_PATH,
    .row = cb_printer_hold,
    .end = end,
};
