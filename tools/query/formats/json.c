/* An object for each row, printed as it comes. */
#include "tools/query/formats/json_parts.h"

#include <string.h>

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
            printer->remark = "as in cali-query, JSON leaves out a plain 'path'; select "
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
    char before = '{';
    for (guint c = 0; c < layout->columns->len; c++) {
        const CbQueryColumn *column = layout->columns->pdata[c];
        if (column->values->len == 0 || is_repeated(layout->columns, c))
            continue;
        putc_unlocked(before, out);
        fputs(pretty ? "\n\t" : "", out);
        cb_json_put_text(column->title, out);
        putc_unlocked(':', out);
        /* As in cali-query, the value of a node is text whatever its type. */
        if (column->from_node || quote_all)
            cb_json_put_text(cb_layout_text(layout, column), out);
        else
            cb_json_put_cell(printer, column);
        before = ',';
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
        cb_json_describe(printer, attribute, TRUE, object);
        cb_json_set(all, attribute->name, object);
    }
    return all;
}

static gboolean end(CbPrinter *printer, GError **error G_GNUC_UNUSED)
{
    FILE *out = printer->out;
    if (printer->n_printed == 0)
        put_opening(printer);
    if (!has(printer, "split"))
        fputs("\n]", out);
    if (has(printer, "object") && !has(printer, "split") && !has(printer, "records")) {
        fputs(",\n\"globals\": ", out);
        cb_json_put(cb_json_globals(printer), out);
        fputs(",\n\"attributes\": ", out);
        cb_json_put(describe_attributes(printer), out);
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
    .end = end,
};
