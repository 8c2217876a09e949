#include "tools/session/values.h"

#include "loader/base/error.h"
#include "tools/cali/record.h"

#include <math.h>
#include <string.h>

static gboolean refuse(const char *option, const char *kind, const char *text, GError **error)
{
    return *text ? cb_fail_usage(error, "%s takes %s, not '%s'", option, kind, text)
                 : cb_fail_usage(error, "%s takes %s, and was given none", option, kind);
}

gboolean cb_parse_count(const char *option, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count, GError **error)
{
    guint64 value = *count;
    if (!text || g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL)) {
        *count = (uint32_t)value;
        return TRUE;
    }
    g_autofree char *kind = most == UINT32_MAX && strlen(text) < strlen("4294967295")
                                ? g_strdup_printf("a whole number from %u up", least)
                                : g_strdup_printf("a whole number from %u to %u", least, most);
    return refuse(option, kind, text, error);
}

gboolean cb_parse_percent(const char *option, const char *text, double most, double *percent,
                          GError **error)
{
    if (!text)
        return TRUE;
    g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
    CbValue value;
    if (cb_value_parse(CB_TYPE_DOUBLE, number, &value) && value.d >= 0 && value.d <= most) {
        *percent = value.d;
        return TRUE;
    }
    g_autofree char *kind = g_strdup_printf("a percentage from 0 to %g, such as 2.5", most);
    return refuse(option, kind, text, error);
}

gboolean cb_parse_seconds(const char *option, const char *text, double *seconds, GError **error)
{
    if (!text)
        return TRUE;
    char *end = NULL;
    *seconds = g_ascii_strtod(text, &end);
    return (!*end && isfinite(*seconds) && *seconds > 0) ||
           refuse(option, "a number of seconds, such as 10 or 0.5", text, error);
}

static const char *name_at(const void *table, size_t stride, guint index)
{
    return G_STRUCT_MEMBER(const char *, table, stride *index);
}

gboolean cb_parse_choice(const char *option, const char *text, const void *table, size_t stride,
                         guint *index, GError **error)
{
    if (!text)
        return TRUE;
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    for (guint i = 0; (name = name_at(table, stride, i)); i++) {
        if (g_str_equal(text, name)) {
            *index = i;
            return TRUE;
        }
        g_string_append(names, i == 0 ? "" : name_at(table, stride, i + 1) ? ", " : " or ");
        g_string_append(names, name);
    }
    return refuse(option, names->str, text, error);
}
