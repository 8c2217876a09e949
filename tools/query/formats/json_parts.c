#include "tools/query/formats/json_parts.h"

#include <math.h>

void cb_json_put(json_t *owned, FILE *out)
{
    json_dumpf(owned, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    json_decref(owned);
}

void cb_json_put_text(const char *text, FILE *out)
{
    cb_json_put(cb_json_text(text), out);
}

void cb_json_put_cell(CbPrinter *printer, const CbQueryColumn *column)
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
        cb_json_put_text(text, printer->out);
}

json_t *cb_json_globals(const CbPrinter *printer)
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

void cb_json_describe(const CbPrinter *printer, const CbAttribute *attribute, gboolean whole,
                      json_t *object)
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
