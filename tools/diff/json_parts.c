#include "tools/diff/json_parts.h"

#include "loader/base/text.h"
#include "tools/analysis/cell.h"

#include <math.h>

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

json_t *cb_json_meta(const CbProfile *profile)
{
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    json_t *object = json_object();
    for (guint i = 0; i < all->len; i++) {
        const CbMeta *meta = all->pdata[i];
        g_autofree char *key = cb_text_for_json(meta->key);
        json_object_set_new(object, key,
                            meta->text ? cb_json_text(meta->text)
                                       : cb_json_real((double)meta->number));
    }
    return object;
}
