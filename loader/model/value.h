/* The values of attributes: their types, their text in a file, and their worth as numbers. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* In the order of the nodes that stand for them in every file. */
typedef enum {
    CB_TYPE_USR,
    CB_TYPE_INT,
    CB_TYPE_UINT,
    CB_TYPE_STRING,
    CB_TYPE_ADDR,
    CB_TYPE_DOUBLE,
    CB_TYPE_BOOL,
    CB_TYPE_TYPE,
    CB_N_TYPES
} CbType;

/* The values are those in files. */
typedef enum {
    CB_PROPERTY_AS_VALUE = 1, /* immediate in records */
    CB_PROPERTY_PROCESS_SCOPE = 12,
    CB_PROPERTY_THREAD_SCOPE = 20,
    CB_PROPERTY_SKIP_EVENTS = 64,
    CB_PROPERTY_HIDDEN = 128,
    CB_PROPERTY_NESTED = 256, /* its values are part of the path */
    CB_PROPERTY_GLOBAL = 512,
    CB_PROPERTY_AGGREGATABLE = 2048,
} CbProperty;

/* The type is that of the value's attribute. */
typedef union {
    int64_t i;     /* int */
    uint64_t u;    /* uint, addr, bool (0 or 1) and type (a CbType) */
    double d;      /* double */
    const char *s; /* string and usr */
} CbValue;

const char *cb_type_name(CbType type);

static inline gboolean cb_type_is_text(CbType type)
{
    return type == CB_TYPE_STRING || type == CB_TYPE_USR;
}

/* Reads decimal digits and returns what follows them; NULL if there are none, or too many. */
static inline const char *cb_scan_uint(const char *text, uint64_t *number)
{
    const char *at = text;
    uint64_t sum = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return NULL;
    *number = sum;
    return at > text ? at : NULL;
}

/* FALSE if `text` is no value of the type. A string value points into `text`. */
gboolean cb_value_parse(CbType type, const char *text, CbValue *value);

/* Appends the text that cb_value_parse reads back as the same value. */
void cb_value_append(GString *out, CbType type, CbValue value);

/* A number rounded into the range of uint64_t; 0 for text. */
uint64_t cb_value_to_uint(CbType type, CbValue value);

/* Between values and numbers that hold any of them exactly. What is out of the type's range becomes
 * its limit. */
long double cb_number_of(CbType type, CbValue value);
CbValue cb_number_value(CbType type, long double number);
