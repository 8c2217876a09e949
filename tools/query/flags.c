#include "tools/query/flags.h"

#include "loader/base/error.h"
#include "tools/query/parser.h"
#include "tools/query/printer.h"

#include <string.h>

void cb_query_flags_clear(CbQueryFlags *flags)
{
    char *texts[] = {
        flags->select,  flags->aggregate, flags->aggregate_key, flags->print_attributes,
        flags->sort_by, flags->format,    flags->title,         flags->path_attributes};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    *flags = (CbQueryFlags){0};
}

/* [-]ATTRIBUTE[(<|=|>)VALUE] */
static gboolean add_condition(CbQuery *query, const char *item)
{
    CbCondition condition = {.negated = *item == '-'};
    item += condition.negated;
    const char *sign = item + strcspn(item, "<=>");
    g_autofree char *name = g_strndup(item, (size_t)(sign - item));
    condition.attribute = cb_query_keep_name(query, name);
    if (*sign) {
        gboolean or_equal = sign[0] != '=' && sign[1] == '=';
        condition.relations = *sign == '<' ? CB_LESS : *sign == '>' ? CB_GREATER : CB_EQUAL;
        condition.relations |= or_equal ? CB_EQUAL : 0;
        condition.value = cb_query_keep(query, sign + 1 + or_equal);
    }
    g_array_append_val(query->conditions, condition);
    return *name && (!condition.value || *condition.value);
}

static gboolean add_selection(CbQuery *query, const char *item)
{
    CbSelection selection = {.name = cb_query_keep_name(query, item + (*item == '-'))};
    if (*item == '-')
        g_ptr_array_add(query->omitted, (gpointer)selection.name);
    else
        g_array_append_val(query->selections, selection);
    return *selection.name != '\0';
}

static gboolean add_group(CbQuery *query, const char *item)
{
    if (strcmp(item, "none") != 0)
        g_ptr_array_add(query->group_by, (gpointer)cb_query_keep_name(query, item));
    return TRUE;
}

static gboolean add_sort_key(CbQuery *query, const char *item)
{
    CbSortKey key = {.name = cb_query_keep_name(query, item)};
    g_array_append_val(query->order, key);
    return TRUE;
}

static gboolean add_items(CbQuery *query, const char *option, const char *list,
                          gboolean (*add)(CbQuery *, const char *), GError **error)
{
    g_auto(GStrv) items = g_strsplit(list ? list : "", ",", -1);
    for (char **item = items; *item; item++)
        if (**item && !add(query, *item))
            return cb_fail_usage(error, "in %s, '%s' lacks an attribute or a value", option, *item);
    return TRUE;
}

/* Its values are taken as they are, so quotes would make a condition that nothing meets. */
static gboolean check_unquoted(const char *select, GError **error)
{
    return !select || !g_regex_match_simple("[<=>](['\"]).*\\1(,|$)", select, G_REGEX_RAW, 0) ||
           cb_fail_usage(error, "write the values of --select without quotes, or use WHERE in -q");
}

static gboolean apply_aggregation(CbQuery *query, const CbQueryFlags *flags, GError **error)
{
    if (flags->aggregate &&
        !cb_query_parse_aggregations(query, *flags->aggregate ? flags->aggregate : "count",
                                     "--aggregate", error))
        return FALSE;
    if (!flags->aggregate_key)
        return TRUE;
    cb_query_reset_groups(query);
    return add_items(query, "--aggregate-key", flags->aggregate_key, add_group, error);
}

/* As a template, "json" would print that word for each row. Nobody means that. */
static const CbPrinterKind *find_format(const char *name)
{
    const CbPrinterKind *kind;
    for (size_t i = 0; (kind = cb_printer_kind_at(i)); i++)
        if (kind != &cb_template_printer && g_str_equal(name, kind->name))
            break;
    return kind;
}

static gboolean apply_format(CbQuery *query, const CbQueryFlags *flags, GError **error)
{
    const CbPrinterKind *named = flags->format ? find_format(flags->format) : NULL;
    const struct {
        const char *option;
        gboolean given;
        const CbPrinterKind *kind;
    } asked[] = {
        {"--json", flags->json, &cb_json_printer},
        {"--expand", flags->expand, &cb_expand_printer},
        {"--format", flags->format != NULL, named ? named : &cb_template_printer},
        {"--table", flags->table, &cb_table_printer},
        {"--tree", flags->tree, &cb_tree_printer},
    };
    const CbPrinterKind *chosen = NULL;
    const char *option = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(asked); i++) {
        if (!asked[i].given)
            continue;
        if (option)
            return cb_fail_usage(error, "give only one of %s and %s", option, asked[i].option);
        option = asked[i].option;
        chosen = asked[i].kind;
    }
    if (chosen && chosen != query->format) {
        query->format = chosen;
        g_hash_table_remove_all(query->format_options);
    }
    if (flags->format && !named)
        cb_query_set_option(query, "format", flags->format);
    if (flags->title)
        cb_query_set_option(query, "title", flags->title);
    if (flags->path_attributes)
        cb_query_set_option(query, "path-attributes", flags->path_attributes);
    return !query->format || cb_printer_check(query, error);
}

gboolean cb_query_apply_flags(CbQuery *query, const CbQueryFlags *flags, GError **error)
{
    if (flags->list_attributes && flags->list_globals)
        return cb_fail_usage(error, "give only one of --list-attributes and --list-globals");
    if (flags->list_attributes || flags->list_globals)
        query->source = flags->list_globals ? CB_QUERY_OF_GLOBALS : CB_QUERY_OF_ATTRIBUTES;
    if (flags->select)
        g_array_set_size(query->conditions, 0);
    if (flags->sort_by)
        g_array_set_size(query->order, 0);
    if (flags->print_attributes)
        query->star = FALSE;
    return check_unquoted(flags->select, error) &&
           add_items(query, "--select", flags->select, add_condition, error) &&
           add_items(query, "--print-attributes", flags->print_attributes, add_selection, error) &&
           add_items(query, "--sort-by", flags->sort_by, add_sort_key, error) &&
           apply_aggregation(query, flags, error) && apply_format(query, flags, error);
}
