#include "loader/model/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *cb_type_name(CbType type)
{
    static const char *const names[CB_N_TYPES] = {"usr",  "int",    "uint", "string",
                                                  "addr", "double", "bool", "type"};
    return names[type];
}

static gboolean parse_type(const char *text, uint64_t *type)
{
    for (*type = 0; *type < CB_N_TYPES; ++*type)
        if (strcmp(text, cb_type_name((CbType)*type)) == 0)
            return TRUE;
    /* A pointer means nothing outside its process, so it is as opaque as user data. */
    *type = CB_TYPE_USR;
    return strcmp(text, "ptr") == 0;
}

/* Caliper's doubles have six decimals. Up to 15 digits make an exact integer, and its quotient by
 * an exact power of ten is rounded once, as strtod's result is. */
static gboolean parse_short_decimal(const char *text, double *number)
{
    uint64_t whole = 0, fraction = 0, scale = 1;
    const char *point = cb_scan_uint(text, &whole);
    const char *end = point && *point == '.' ? cb_scan_uint(point + 1, &fraction) : NULL;
    if (!end || *end != '\0' || end - text > DBL_DIG + 1)
        return FALSE;
    while (++point < end)
        scale *= 10;
    *number = (double)(whole * scale + fraction) / (double)scale;
    return TRUE;
}

static gboolean parse_double(const char *text, double *number)
{
    if (parse_short_decimal(text, number))
        return TRUE;
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return end != text && *end == '\0';
}

/* Most of reading a trace, and several times as fast as strtoull. */
static gboolean parse_uint(const char *text, uint64_t *number)
{
    const char *end = cb_scan_uint(text, number);
    return end && *end == '\0';
}

static gboolean parse_int(const char *text, CbValue *value)
{
    gboolean negative = *text == '-';
    if (!parse_uint(text + negative, &value->u) || value->u > (uint64_t)INT64_MAX + negative)
        return FALSE;
    value->u = negative ? -value->u : value->u;
    return TRUE;
}

gboolean cb_value_parse(CbType type, const char *text, CbValue *value)
{
    switch (type) {
    case CB_TYPE_INT:
        return parse_int(text, value);
    case CB_TYPE_UINT:
        return parse_uint(text, &value->u);
    case CB_TYPE_ADDR:
        text += g_str_has_prefix(text, "0x") ? 2 : 0;
        return g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, &value->u, NULL);
    case CB_TYPE_DOUBLE:
        return parse_double(text, &value->d);
    case CB_TYPE_BOOL:
        value->u = g_ascii_strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
        return value->u || g_ascii_strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0;
    case CB_TYPE_TYPE:
        return parse_type(text, &value->u);
    default:
        value->s = text;
        return TRUE;
    }
}

/* A recording is mostly these, and printf would take most of the time to write it. */
static void append_uint(GString *out, uint64_t number)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    g_string_append_len(out, digits + at, (gssize)(sizeof digits - at));
}

void cb_value_append(GString *out, CbType type, CbValue value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    switch (type) {
    case CB_TYPE_INT:
        if (value.i < 0)
            g_string_append_c(out, '-');
        append_uint(out, value.i < 0 ? -value.u : value.u);
        break;
    case CB_TYPE_UINT:
        append_uint(out, value.u);
        break;
    case CB_TYPE_ADDR:
        g_string_append_printf(out, "%" PRIx64, value.u);
        break;
    case CB_TYPE_DOUBLE:
        g_string_append(out, g_ascii_dtostr(digits, sizeof digits, value.d));
        break;
    case CB_TYPE_BOOL:
        g_string_append(out, value.u ? "true" : "false");
        break;
    case CB_TYPE_TYPE:
        g_string_append(out, cb_type_name((CbType)value.u));
        break;
    default:
        g_string_append(out, value.s);
    }
}

uint64_t cb_value_to_uint(CbType type, CbValue value)
{
    if (type == CB_TYPE_DOUBLE)
        return value.d >= 0x1p64 ? UINT64_MAX : value.d > 0 ? (uint64_t)(value.d + 0.5) : 0;
    return cb_type_is_text(type) || (type == CB_TYPE_INT && value.i < 0) ? 0 : value.u;
}

long double cb_number_of(CbType type, CbValue value)
{
    if (type == CB_TYPE_DOUBLE)
        return value.d;
    return type == CB_TYPE_INT ? (long double)value.i : (long double)value.u;
}

CbValue cb_number_value(CbType type, long double number)
{
    if (type == CB_TYPE_DOUBLE)
        return (CbValue){.d = (double)number};
    if (type == CB_TYPE_INT)
        return (CbValue){.i = (int64_t)fminl(fmaxl(number, INT64_MIN), INT64_MAX)};
    return (CbValue){.u = (uint64_t)fminl(fmaxl(number, 0), UINT64_MAX)};
}
