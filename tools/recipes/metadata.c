#include "tools/recipes/metadata.h"

#include "tools/recipes/json.h"
#include "tools/recipes/terms.h"

#include <string.h>

/* More would make each addition, which looks for its key, too slow. */
#define MOST_VALUES 10000

/* An object's members become KEY.MEMBER, and a list stays as it was typed. */
// NOLINTNEXTLINE(misc-no-recursion)
static void add_value(CbChannelSpec *spec, const char *key, const CbJson *value)
{
    g_autofree char *list = value->opening == '[' ? g_strndup(value->typed, value->length) : NULL;
    if (value->opening != '{' && spec->metadata->len / 2 < MOST_VALUES)
        cb_spec_add_metadata(spec, key, list ? list : value->text);
    CB_JSON_EACH_MEMBER(member, value)
    {
        g_autofree char *inner = g_strconcat(key, *key ? "." : "", member->key, NULL);
        add_value(spec, inner, member);
    }
}

static const CbJson *find_key(const CbJson *file, const char *key)
{
    const CbJson *value = file;
    g_auto(GStrv) path = g_strsplit(key, ".", -1);
    for (char **part = path; *part; part++)
        value = cb_json_member(value, *part);
    return value ? value : cb_json_member(file, key);
}

static void add_file(CbChannelSpec *spec, const char *path, const char *keys)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CbJsonPool) pool = cb_json_pool_new();
    const CbJson *file = cb_json_read(pool, path, "metadata", &error);
    if (!file || file->opening != '{') {
        cb_spec_warn(spec, "metadata is left out: %s%s", file ? path : error->message,
                     file ? " holds no JSON object" : "");
        return;
    }
    g_auto(GStrv) wanted = cb_terms_split(keys, ",");
    if (!*wanted)
        add_value(spec, "", file);
    for (char **key = wanted; *key; key++) {
        const CbJson *value = find_key(file, *key);
        if (value)
            add_value(spec, *key, value);
        else
            cb_spec_warn(spec, "the metadata in %s has no key %s", path, *key);
    }
    if (spec->metadata->len / 2 >= MOST_VALUES)
        cb_spec_warn(spec, "only %d values of %s are kept; choose them with keys=", MOST_VALUES,
                     path);
}

static const char *value_of(const GPtrArray *terms, const char *name, const char *otherwise)
{
    for (guint i = 0; i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (g_str_equal(term->name, name) && term->value)
            return term->value;
    }
    return otherwise;
}

void cb_metadata_add(CbChannelSpec *spec, const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) terms = cb_terms_parse(text, &error);
    if (!terms) {
        cb_spec_warn(spec, "metadata is left out: %s", error->message);
        return;
    }
    if (value_of(terms, "file", NULL)) {
        add_file(spec, value_of(terms, "file", NULL), value_of(terms, "keys", ""));
        return;
    }
    for (guint i = 0; i < terms->len; i++) {
        const CbConfigTerm *term = terms->pdata[i];
        if (!term->value)
            cb_spec_warn(spec, "the metadata %s has no value; write %s=VALUE", term->name,
                         term->name);
        else if (*term->value)
            cb_spec_add_metadata(spec, term->name, term->value);
    }
}
