#include "tools/report/cells.h"

#include "loader/base/text.h"
#include "tools/analysis/attributes.h"

#include <math.h>
#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, quoted or not, but not after a '. */
void cb_csv_put_text(const char *text, FILE *out)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    char first = safe[strspn(safe, " ")];
    fputs(first != '\0' && strchr("=+-@'", first) ? "\"'" : "\"", out);
    for (const char *c = safe; *c; c++) {
        if (*c == '"')
            putc_unlocked('"', out);
        putc_unlocked(*c, out);
    }
    putc_unlocked('"', out);
}

json_t *cb_json_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    g_autofree char *valid = cb_text_for_json(bytes);
    return json_string(valid);
}

json_t *cb_json_uint(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

void cb_json_set(json_t *object, const char *key, json_t *value)
{
    g_autofree char *valid = cb_text_for_json(key);
    json_object_set_new(object, valid, value);
}

static json_t *json_number(CbType type, long double number)
{
    if (type != CB_TYPE_DOUBLE && number >= INT64_MIN && number <= INT64_MAX)
        return json_integer((json_int_t)number);
    if (isfinite((double)number))
        return json_real((double)number);
    return json_string(isnan(number) ? "nan" : number < 0 ? "-inf" : "inf");
}

json_t *cb_json_value(CbType type, CbValue value)
{
    if (type == CB_TYPE_BOOL)
        return json_boolean(value.u);
    /* As a real, one beyond Jansson's integers would be taken for its neighbours. */
    if (type == CB_TYPE_INT || type == CB_TYPE_DOUBLE ||
        (type == CB_TYPE_UINT && value.u <= INT64_MAX))
        return json_number(type, cb_number_of(type, value));
    g_autofree char *text = cb_value_to_text(type, value);
    return cb_json_text(text);
}

json_t *cb_json_group(const CbGroup *group)
{
    if (!group)
        return json_object();
    json_t *object = cb_json_group(group->parent);
    cb_json_set(object, group->attribute, cb_json_value(group->type, group->value));
    return object;
}

json_t *cb_json_quantities(const CbMetrics *metrics)
{
    json_t *object = json_object();
    for (uint32_t i = 0; i < metrics->n_quantities; i++) {
        if (cb_file_column_title(metrics->quantities[i].attribute))
            continue;
        const CbQuantity quantity = cb_quantity_find(metrics, metrics->quantities[i].attribute);
        json_t *numbers = json_pack("{so}", "count", json_number(CB_TYPE_UINT, quantity.count));
        for (int c = 0; c < CB_N_QUANTITY_COLUMNS; c++)
            json_object_set_new(numbers, cb_quantity_columns[c],
                                json_number(quantity.type, cb_quantity_number(&quantity, c)));
        cb_json_set(object, metrics->quantities[i].attribute, numbers);
    }
    return object;
}

json_t *cb_json_path(const CbPath *path)
{
    g_autoptr(GPtrArray) levels = cb_path_levels(path);
    json_t *array = json_array();
    for (guint i = 0; i < levels->len; i++)
        json_array_append_new(array, cb_json_text(((const CbPath *)levels->pdata[i])->name));
    return array;
}

json_t *cb_json_texts(char *const *texts, guint n)
{
    json_t *array = json_array();
    for (guint i = 0; i < n; i++)
        json_array_append_new(array, cb_json_text(texts[i]));
    return array;
}

json_t *cb_json_real(double value)
{
    return value == round(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

void cb_json_set_number(json_t *object, const char *key, double value)
{
    if (isfinite(value))
        json_object_set_new(object, key, cb_json_real(value));
}

json_t *cb_json_meta(const CbProfile *profile, GHashTable *omitted_keys)
{
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    json_t *object = json_object();
    for (guint i = 0; i < all->len; i++) {
        const CbMeta *meta = all->pdata[i];
        if (!omitted_keys || !g_hash_table_contains(omitted_keys, meta->key))
            cb_json_set(object, meta->key,
                        meta->text ? cb_json_text(meta->text) : cb_json_uint(meta->number));
    }
    return object;
}

/* ASCII, because Jansson would otherwise pass C1 controls and bidi overrides to a terminal. */
void cb_json_dump(const char *before, json_t *value, FILE *out)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}
