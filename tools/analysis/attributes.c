#include "tools/analysis/attributes.h"

#include "loader/base/keys.h"
#include "loader/base/text.h"
#include "tools/cali/foreign_columns.h"

#include <math.h>
#include <string.h>

const char *const cb_quantity_columns[] = {"sum", "min", "max"};

static int depth_of(const CbGroup *group)
{
    int depth = 0;
    for (; group; group = group->parent)
        depth++;
    return depth;
}

static int compare_values(const CbGroup *a, const CbGroup *b)
{
    int order = strcmp(a->attribute, b->attribute);
    order = order ? order : CB_COMPARE(a->type, b->type);
    if (order || cb_type_is_text(a->type))
        return order ? order : strcmp(a->value.s, b->value.s);
    const long double x = cb_number_of(a->type, a->value);
    const long double y = cb_number_of(b->type, b->value);
    return isnan(x) || isnan(y) ? CB_COMPARE(!isnan(y), !isnan(x)) : CB_COMPARE(x, y);
}

int cb_groups_compare(const CbGroup *a, const CbGroup *b)
{
    if (!a || !b)
        return CB_COMPARE(a != NULL, b != NULL);
    const int deeper = CB_COMPARE(depth_of(a), depth_of(b));
    const int order = cb_groups_compare(deeper >= 0 ? a->parent : a, deeper <= 0 ? b->parent : b);
    if (order || deeper)
        return order ? order : deeper;
    return compare_values(a, b);
}

const CbGroup *cb_group_find(const CbGroup *group, const char *attribute)
{
    while (group && strcmp(group->attribute, attribute) != 0)
        group = group->parent;
    return group;
}

char *cb_group_to_text(const CbGroup *group)
{
    GString *text = g_string_new(NULL);
    for (; group; group = group->parent) {
        g_autofree char *value = cb_value_to_text(group->type, group->value);
        g_autofree char *pair =
            g_strconcat(group->parent ? ", " : "", group->attribute, "=", value, NULL);
        g_string_prepend(text, pair);
    }
    return g_string_free(text, FALSE);
}

/* The fewest digits that read back as the same number: 0.1, not 0.10000000000000001. */
static char *double_text(double number)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.15g", number), NULL) != number)
        g_ascii_dtostr(digits, sizeof digits, number);
    return g_strdup(digits);
}

char *cb_value_to_text(CbType type, CbValue value)
{
    if (type == CB_TYPE_DOUBLE)
        return double_text(value.d);
    GString *text = g_string_new(NULL);
    cb_value_append(text, type, value);
    return g_string_free(text, FALSE);
}

/* Two programs may give one name two types. */
CbQuantity cb_quantity_find(const CbMetrics *metrics, const char *attribute)
{
    CbQuantity all = {0};
    for (uint32_t i = 0; i < metrics->n_quantities; i++) {
        const CbQuantity *one = &metrics->quantities[i];
        if (strcmp(one->attribute, attribute) != 0)
            continue;
        all = all.count == 0
                  ? *one
                  : (CbQuantity){
                        attribute,          CB_TYPE_DOUBLE,           all.count + one->count,
                        all.sum + one->sum, fminl(all.min, one->min), fmaxl(all.max, one->max)};
    }
    return all;
}

long double cb_quantity_number(const CbQuantity *quantity, int column)
{
    const long double numbers[] = {quantity->sum, quantity->min, quantity->max};
    return numbers[column];
}

char *cb_quantity_text(const CbMetrics *metrics, const char *attribute, int column,
                       gboolean for_people)
{
    const CbQuantity quantity = cb_quantity_find(metrics, attribute);
    const long double number = cb_quantity_number(&quantity, column);
    const gboolean is_whole = quantity.type != CB_TYPE_DOUBLE;
    if (quantity.count == 0)
        return NULL;
    if (!for_people)
        return is_whole ? g_strdup_printf("%.0Lf", number) : double_text((double)number);
    if (is_whole && fabsl(number) <= UINT64_MAX) {
        g_autofree char *digits = cb_format_count((uint64_t)fabsl(number));
        return g_strconcat(number < 0 ? "-" : "", digits, NULL);
    }
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.6g", (double)number));
}

const char *cb_file_column_title(const char *attribute)
{
    return g_str_has_prefix(attribute, CB_FILE_COLUMN) ? attribute + strlen(CB_FILE_COLUMN) : NULL;
}

CbFileColumn cb_file_column_get(const CbMetrics *metrics, const char *attribute)
{
    const CbQuantity quantity = cb_quantity_find(metrics, attribute);
    const gboolean is_sum = isnan(quantity.min) && isnan(quantity.max);
    CbFileColumn column = {
        .least = (double)(is_sum                ? quantity.sum
                          : isnan(quantity.min) ? quantity.max
                                                : quantity.min),
        .greatest = (double)(is_sum                ? quantity.sum
                             : isnan(quantity.max) ? quantity.min
                                                   : quantity.max),
        .is_of_each = !is_sum && !isnan(quantity.sum) && quantity.count > 1,
    };
    column.is_known = quantity.count > 0 && isfinite(column.least) && isfinite(column.greatest);
    column.is_range = column.is_of_each || column.least != column.greatest;
    return column;
}

static char *number_text(const char *attribute, double number, gboolean for_people)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (!for_people)
        return double_text(number);
    if (number >= 0 && g_str_has_suffix(attribute, CB_IN_SECONDS))
        return cb_format_duration(cb_foreign_round(number * 1e9));
    if (number >= 0 && number < 1e18 && (number >= 1e6 || number == floor(number)))
        return cb_format_count((uint64_t)round(number));
    return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.6g", number));
}

char *cb_file_column_text(const CbMetrics *metrics, const char *attribute, gboolean for_people)
{
    const CbFileColumn column = cb_file_column_get(metrics, attribute);
    if (!column.is_known)
        return NULL;
    g_autofree char *from = number_text(attribute, column.least, for_people);
    if (!column.is_range)
        return g_steal_pointer(&from);
    g_autofree char *to = number_text(attribute, column.greatest, for_people);
    const char *each = column.is_of_each ? " each" : "";
    return g_str_equal(from, to) ? g_strconcat(from, each, NULL)
                                 : g_strconcat(from, " to ", to, each, NULL);
}
