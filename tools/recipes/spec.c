#include "tools/recipes/spec.h"

#include "loader/base/error.h"
#include "tools/recipes/terms.h"

#include <math.h>
#include <string.h>

CbChannelSpec *cb_spec_new(const char *name)
{
    CbChannelSpec *spec = g_new(CbChannelSpec, 1);
    *spec = (CbChannelSpec){
        g_strdup(name), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free),
        g_ptr_array_new_with_free_func(g_free)};
    return spec;
}

void cb_spec_free(CbChannelSpec *spec)
{
    if (!spec)
        return;
    g_free(spec->name);
    g_hash_table_unref(spec->settings);
    g_ptr_array_unref(spec->metadata);
    g_ptr_array_unref(spec->unserved);
    g_ptr_array_unref(spec->warnings);
    g_free(spec);
}

GPtrArray *cb_specs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)cb_spec_free);
}

void cb_spec_set(CbChannelSpec *spec, const char *key, const char *value)
{
    g_hash_table_insert(spec->settings, g_strdup(key), g_strdup(value));
}

void cb_spec_add_metadata(CbChannelSpec *spec, const char *key, const char *value)
{
    for (guint i = 0; i < spec->metadata->len; i += 2) {
        if (g_str_equal(spec->metadata->pdata[i], key)) {
            g_ptr_array_remove_range(spec->metadata, i, 2);
            break;
        }
    }
    g_ptr_array_add(spec->metadata, g_strdup(key));
    g_ptr_array_add(spec->metadata, g_strdup(value));
}

void cb_spec_add_service(CbChannelSpec *spec, const char *service)
{
    const char *others = cb_spec_text(spec, CB_SERVICES, NULL);
    if (!cb_spec_has_service(spec, service))
        g_hash_table_insert(spec->settings, g_strdup(CB_SERVICES),
                            others ? g_strconcat(others, ",", service, NULL) : g_strdup(service));
}

void cb_spec_note_unserved(CbChannelSpec *spec, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(spec->unserved, name, g_str_equal, NULL))
        g_ptr_array_add(spec->unserved, g_strdup(name));
}

void cb_spec_warn(CbChannelSpec *spec, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(spec->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

const char *cb_spec_text(const CbChannelSpec *spec, const char *key, const char *otherwise)
{
    const char *text = g_hash_table_lookup(spec->settings, key);
    return text && *text ? text : otherwise;
}

gboolean cb_spec_flag(const CbChannelSpec *spec, const char *key, gboolean otherwise)
{
    gboolean flag = FALSE;
    return cb_text_to_flag(cb_spec_text(spec, key, ""), &flag) ? flag : otherwise;
}

double cb_spec_number(const CbChannelSpec *spec, const char *key, double otherwise)
{
    double number = 0;
    return cb_text_to_number(cb_spec_text(spec, key, ""), &number) ? number : otherwise;
}

GStrv cb_spec_list(const CbChannelSpec *spec, const char *key)
{
    return cb_terms_split(cb_spec_text(spec, key, ""), ",");
}

GStrv cb_spec_services(const CbChannelSpec *spec)
{
    return cb_terms_split(cb_spec_text(spec, CB_SERVICES, ""), ",:");
}

gboolean cb_spec_has_service(const CbChannelSpec *spec, const char *service)
{
    static const char between[] = ",:\" \t\r\n";
    const size_t wanted = strlen(service);
    for (const char *at = cb_spec_text(spec, CB_SERVICES, ""); *(at += strspn(at, between));) {
        const size_t length = strcspn(at, between);
        if (length == wanted && memcmp(at, service, length) == 0)
            return TRUE;
        at += length;
    }
    return FALSE;
}

gboolean cb_text_to_number(const char *text, double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return end != text && !end[strspn(end, " \t")] && isfinite(*number);
}

gboolean cb_text_to_flag(const char *text, gboolean *flag)
{
    *flag = g_ascii_strcasecmp(text, "true") == 0 || g_ascii_strcasecmp(text, "t") == 0;
    if (*flag || g_ascii_strcasecmp(text, "false") == 0 || g_ascii_strcasecmp(text, "f") == 0)
        return TRUE;
    double number = 0;
    const gboolean is_number = cb_text_to_number(text, &number);
    *flag = is_number && number != 0;
    return is_number;
}

gboolean cb_text_check_type(const char *name, const char *type, const char *text, GError **error)
{
    gboolean flag = FALSE;
    double number = 0;
    const char *wanted = NULL;
    if (g_str_equal(type, "bool") && !cb_text_to_flag(text, &flag))
        wanted = "true or false";
    if (g_strv_contains((const char *const[]){"int", "uint", "double", NULL}, type) &&
        !cb_text_to_number(text, &number))
        wanted = "a number";
    return !wanted ||
           cb_fail_usage(error, "Invalid value \"%s\" for %s: it takes %s", text, name, wanted);
}
