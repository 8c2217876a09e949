#include "tools/recipes/config.h"

#include "tools/recipes/services.h"
#include "tools/recipes/terms.h"

#include <string.h>

CbConfig *cb_config_new(void)
{
    CbConfig *config = g_new0(CbConfig, 1);
    config->specs = cb_specs_new();
    config->group_by = g_ptr_array_new_with_free_func(g_free);
    config->outputs = g_ptr_array_new_with_free_func(cb_config_output_free);
    return config;
}

void cb_config_free(CbConfig *config)
{
    if (!config)
        return;
    g_ptr_array_unref(config->group_by);
    g_ptr_array_unref(config->outputs);
    g_ptr_array_unref(config->specs);
    g_free(config);
}

static gboolean check_settings(const CbChannelSpec *spec, GError **error)
{
    for (const CbSetting *setting = cb_settings; setting->key; setting++) {
        const char *value = cb_spec_text(spec, setting->key, NULL);
        if (value && !cb_text_check_type(setting->key, setting->type, value, error))
            return FALSE;
        if (value && g_str_equal(setting->type, "names") && !cb_terms_check_quotes(value, error)) {
            g_prefix_error(error, "%s: ", setting->key);
            return FALSE;
        }
    }
    return TRUE;
}

gboolean cb_config_add_spec(CbConfig *config, CbChannelSpec *spec, GError **error)
{
    g_ptr_array_add(config->specs, spec);
    if (!check_settings(spec, error))
        return FALSE;
    g_auto(GStrv) services = cb_spec_services(spec);
    for (char **service = services; *service; service++)
        if (!cb_service_is_served(*service))
            cb_spec_note_unserved(spec, *service);
#define SERVICE(name, function, description)                                                       \
    if (cb_spec_has_service(spec, name) && !cb_serve_##function(config, spec, error))              \
        return FALSE;
#include "tools/recipes/services.def"
    return TRUE;
}

GStrv cb_config_warnings(const CbConfig *config)
{
    GPtrArray *lines = g_ptr_array_new();
    for (guint i = 0; i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        for (guint w = 0; w < spec->warnings->len; w++)
            if (!g_ptr_array_find_with_equal_func(lines, spec->warnings->pdata[w], g_str_equal,
                                                  NULL))
                g_ptr_array_add(lines, g_strdup(spec->warnings->pdata[w]));
        g_autoptr(GString) list = g_string_new(NULL);
        for (guint u = 0; u < spec->unserved->len; u++)
            g_string_append_printf(list, "%s%s", u ? ", " : "", (char *)spec->unserved->pdata[u]);
        if (list->len)
            g_ptr_array_add(
                lines,
                g_strdup_printf("%s goes without %s, which cali-bpf does not have",
                                g_str_equal(spec->name, "default") ? "the profile" : spec->name,
                                list->str));
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}

/* ---- Packing: words of the form KIND LENGTH ":" BYTES, since names need not be UTF-8 ---- */

enum {
    VERSION = 'v',
    SPEC = 'c',
    SETTING = 's', /* this and the next are followed by a VALUE */
    METADATA = 'm',
    VALUE = '=',
    UNSERVED = 'u'
};

static void pack_word(GString *out, char kind, const char *word)
{
    g_string_append_printf(out, "%c%zu:", kind, strlen(word));
    g_string_append(out, word);
}

static void pack_setting(gpointer key, gpointer value, gpointer out)
{
    pack_word(out, SETTING, key);
    pack_word(out, VALUE, value);
}

char *cb_config_pack(const CbConfig *config)
{
    GString *out = g_string_new(NULL);
    pack_word(out, VERSION, CALI_BPF_VERSION);
    for (guint i = 0; i < config->specs->len; i++) {
        const CbChannelSpec *spec = config->specs->pdata[i];
        pack_word(out, SPEC, spec->name);
        g_hash_table_foreach(spec->settings, pack_setting, out);
        for (guint m = 0; m < spec->metadata->len; m++)
            pack_word(out, m % 2 ? VALUE : METADATA, spec->metadata->pdata[m]);
        for (guint u = 0; u < spec->unserved->len; u++)
            pack_word(out, UNSERVED, spec->unserved->pdata[u]);
    }
    return g_string_free(out, FALSE);
}

/* NULL if the next word is not of that kind. */
static char *unpack_word(const char **at, char kind)
{
    char *colon = NULL;
    const guint64 length = **at == kind ? g_ascii_strtoull(*at + 1, &colon, 10) : 0;
    if (!colon || *colon != ':' || strnlen(colon + 1, length) < length)
        return NULL;
    *at = colon + 1 + length;
    return g_strndup(colon + 1, length);
}

static gboolean unpack_entry(const char **at, CbChannelSpec *spec)
{
    const char kind = **at;
    if (kind != SETTING && kind != METADATA && kind != UNSERVED)
        return FALSE;
    g_autofree char *key = unpack_word(at, kind);
    g_autofree char *value = unpack_word(at, VALUE);
    if (!key || (!value && kind != UNSERVED))
        return FALSE;
    if (kind == UNSERVED)
        cb_spec_note_unserved(spec, key);
    else
        (kind == SETTING ? cb_spec_set : cb_spec_add_metadata)(spec, key, value);
    return TRUE;
}

CbConfig *cb_config_unpack(const char *text)
{
    g_autofree char *version = unpack_word(&text, VERSION);
    if (g_strcmp0(version, CALI_BPF_VERSION) != 0)
        return NULL;
    g_autoptr(CbConfig) config = cb_config_new();
    while (*text) {
        g_autofree char *name = unpack_word(&text, SPEC);
        if (!name)
            return NULL;
        CbChannelSpec *spec = cb_spec_new(name);
        while (unpack_entry(&text, spec))
            continue;
        if (!cb_config_add_spec(config, spec, NULL))
            return NULL;
    }
    return g_steal_pointer(&config);
}
