/* A value with its type, or the lack of one, and the arithmetic that queries do on it. */
#pragma once

#include "tools/cali/record.h"

/* All zero is no value. It does not own a string. */
typedef struct {
    gboolean present;
    CbType type;
    CbValue value;
} CbDatum;

static inline CbDatum cb_datum_of(const CbAttribute *attribute, CbValue value)
{
    return (CbDatum){TRUE, attribute->type, value};
}

static inline CbDatum cb_datum_uint(uint64_t number)
{
    return (CbDatum){TRUE, CB_TYPE_UINT, {.u = number}};
}

static inline CbDatum cb_datum_double(double number)
{
    return (CbDatum){TRUE, CB_TYPE_DOUBLE, {.d = number}};
}

/* Booleans and addresses count as whole numbers. */
static inline gboolean cb_datum_is_number(CbDatum datum)
{
    return datum.present && !cb_type_is_text(datum.type);
}

/* The types that are shown as numbers. */
static inline gboolean cb_type_is_quantity(CbType type)
{
    return type == CB_TYPE_INT || type == CB_TYPE_UINT || type == CB_TYPE_DOUBLE;
}

/* For a number. */
double cb_datum_to_double(CbDatum number);

/* A whole number if `text` is one, else a double, else no value. */
CbDatum cb_datum_parse_number(const char *text);

/* Anything but a number adds nothing. A whole sum that would overflow goes on as a double. */
void cb_datum_add(CbDatum *sum, CbDatum term);

/* A total order: no value, then NaN, then the numbers whatever their types, then text. */
int cb_datum_compare(CbDatum left, CbDatum right);

/* As cali-query prints it, which gives a double six decimals. */
void cb_datum_append(GString *out, CbDatum datum);
