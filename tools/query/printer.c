#include "tools/query/printer.h"

#include "loader/base/error.h"
#include "loader/base/text.h"

#include <string.h>

static const CbPrinterKind *const kinds[] = {
    &cb_table_printer, &cb_tree_printer,   &cb_json_printer, &cb_json_split_printer,
    &cb_csv_printer,   &cb_expand_printer, &cb_cali_printer, &cb_template_printer,
};

const CbPrinterKind *cb_printer_kind_at(size_t index)
{
    return index < G_N_ELEMENTS(kinds) ? kinds[index] : NULL;
}

static gboolean set_option(CbQuery *query, const CbPrinterOption *option, const char *value,
                           GError **error)
{
    CbValue parsed;
    if (option->type == CB_OPTION_FLAG) {
        if (value && !cb_value_parse(CB_TYPE_BOOL, value, &parsed))
            return cb_fail_usage(error, "%s takes true or false, not '%.40s'", option->name, value);
        if (!value || parsed.u)
            cb_query_set_option(query, option->name, "true");
        return TRUE;
    }
    if (!value)
        return cb_fail_usage(error, "%s needs a value, as in %s=VALUE", option->name, option->name);
    if (option->type == CB_OPTION_WIDTH && !cb_value_parse(CB_TYPE_INT, value, &parsed))
        return cb_fail_usage(error, "%s takes a whole number, not '%.40s'", option->name, value);
    cb_query_set_option(query, option->name, value);
    return TRUE;
}

gboolean cb_printer_take_argument(CbQuery *query, const char *argument, size_t position,
                                  GError **error)
{
    const CbPrinterOption *options = query->format->options;
    size_t length = strcspn(argument, "=");
    const char *value = argument[length] ? argument + length + 1 : NULL;
    g_autoptr(GString) known = g_string_new(NULL);
    size_t n_options = 0;
    for (; options[n_options].name; n_options++) {
        const char *name = options[n_options].name;
        if (strlen(name) == length && strncmp(name, argument, length) == 0)
            return set_option(query, &options[n_options], value, error);
        g_string_append_printf(known, "%s%s", n_options > 0 ? ", " : "", name);
    }
    /* Of the values that go by position, only a template has any use for an equals sign. */
    if (position < n_options && options[position].type != CB_OPTION_FLAG &&
        (!value || query->format == &cb_template_printer))
        return set_option(query, &options[position], argument, error);
    return cb_fail_usage(error, "'%.40s' is not an option of %s, which has %s", argument,
                         query->format->name, n_options > 0 ? known->str : "none");
}

gboolean cb_printer_check(const CbQuery *query, GError **error)
{
    return !query->format->check || query->format->check(query, error);
}

CbPrinter *cb_printer_new(const CbQuery *query, CbStore *store, FILE *out, const char *out_name)
{
    const CbPrinterKind *kind = query->format ? query->format : &cb_cali_printer;
    CbPrinter *printer = g_new(CbPrinter, 1);
    *printer = (CbPrinter){
        .query = query,
        .kind = kind,
        .store = store,
        .out = out,
        .out_name = out_name,
        .layout = cb_layout_new(store, kind->layout_flags),
        .held = g_ptr_array_new_with_free_func(g_free),
    };
    cb_layout_select(printer->layout, query);
    if (kind->begin)
        kind->begin(printer);
    return printer;
}

void cb_printer_free(CbPrinter *printer)
{
    if (!printer)
        return;
    if (printer->state)
        printer->kind->free_state(printer->state);
    cb_layout_free(printer->layout);
    g_ptr_array_unref(printer->held);
    g_free(printer);
}

void cb_printer_add(const CbRecord *record, void *printer)
{
    const CbPrinterKind *kind = ((CbPrinter *)printer)->kind;
    if (record->kind == CB_RECORD_SNAPSHOT || kind->takes_globals)
        kind->row(printer, record);
}

gboolean cb_printer_finish(CbPrinter *printer, const CbRecord *globals, GError **error)
{
    printer->globals = globals;
    return !printer->kind->end || printer->kind->end(printer, error);
}

void cb_printer_hold(CbPrinter *printer, const CbRecord *row)
{
    cb_layout_load(printer->layout, row);
    g_ptr_array_add(printer->held, cb_record_copy(row, printer->store));
}

void cb_printer_put(CbPrinter *printer, const char *text)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    fputs_unlocked(safe, printer->out);
}
