/* A value of any attribute type. A string is not copied: the variant only points to it. */
#ifndef CALI_CALI_VARIANT_H
#define CALI_CALI_VARIANT_H

#include "cali_types.h"

#include <stdbool.h>
#include <string.h>

typedef struct {
    uint64_t type_and_size; /* the type in the low byte, and a string's length in the high half */
    union {
        uint64_t v_uint;
        bool v_bool;
        double v_double;
        int64_t v_int;
        cali_attr_type v_type;
        void *unmanaged_ptr;
        const void *unmanaged_const_ptr;
    } value;
} cali_variant_t;

static inline cali_variant_t cali_make_empty_variant(void)
{
    const cali_variant_t variant = {CALI_TYPE_INV, {0}};
    return variant;
}

static inline cali_variant_t cali_make_variant_from_uint(uint64_t value)
{
    const cali_variant_t variant = {CALI_TYPE_UINT, {value}};
    return variant;
}

static inline cali_variant_t cali_make_variant_from_int64(int64_t value)
{
    const cali_variant_t variant = {CALI_TYPE_INT, {(uint64_t)value}};
    return variant;
}

static inline cali_variant_t cali_make_variant_from_int(int value)
{
    return cali_make_variant_from_int64(value);
}

static inline cali_variant_t cali_make_variant_from_bool(bool value)
{
    const cali_variant_t variant = {CALI_TYPE_BOOL, {value ? 1U : 0U}};
    return variant;
}

static inline cali_variant_t cali_make_variant_from_double(double value)
{
    cali_variant_t variant = {CALI_TYPE_DOUBLE, {0}};
    variant.value.v_double = value;
    return variant;
}

static inline cali_variant_t cali_make_variant_from_type(cali_attr_type value)
{
    const cali_variant_t variant = {CALI_TYPE_TYPE, {(uint64_t)value}};
    return variant;
}

static inline cali_variant_t cali_make_variant_from_ptr(void *value)
{
    const cali_variant_t variant = {CALI_TYPE_PTR, {(uintptr_t)value}};
    return variant;
}

/* `data` points to a value of the type, or for a string or user data to its `size` bytes; a `ptr`
 * is `data` itself. An integer may have 1, 2, 4 or 8 bytes, and a double may be a float. Gives an
 * empty variant for anything else. */
static inline cali_variant_t cali_make_variant(cali_attr_type type, const void *data, size_t size)
{
    cali_variant_t variant = {(uint64_t)type, {0}};
    float single;
    if (type == CALI_TYPE_PTR || ((type == CALI_TYPE_STRING || type == CALI_TYPE_USR) && data)) {
        variant.type_and_size |= type == CALI_TYPE_PTR ? 0 : (uint64_t)size << 32;
        variant.value.unmanaged_const_ptr = data;
        return variant;
    }
    if (!data || size == 0 || size > 8 || (size & (size - 1)) || type < CALI_TYPE_INT ||
        type > CALI_TYPE_TYPE || (type == CALI_TYPE_DOUBLE && size < sizeof single))
        return cali_make_empty_variant();
    if (type == CALI_TYPE_DOUBLE && size == sizeof single) {
        memcpy(&single, data, sizeof single);
        return cali_make_variant_from_double(single);
    }
    memcpy(&variant.value, data, size);
    if (type == CALI_TYPE_INT && size < 8 && variant.value.v_uint >> (8 * size - 1))
        variant.value.v_uint |= ~(uint64_t)0 << 8 * size;
    return type == CALI_TYPE_BOOL ? cali_make_variant_from_bool(variant.value.v_uint != 0)
                                  : variant;
}

static inline cali_variant_t cali_make_variant_from_string(const char *value)
{
    return cali_make_variant(CALI_TYPE_STRING, value, value ? strlen(value) : 0);
}

static inline cali_attr_type cali_variant_get_type(cali_variant_t variant)
{
    return (cali_attr_type)(variant.type_and_size & 255);
}

static inline bool cali_variant_is_empty(cali_variant_t variant)
{
    return cali_variant_get_type(variant) == CALI_TYPE_INV;
}

static inline size_t cali_variant_get_size(cali_variant_t variant)
{
    const cali_attr_type type = cali_variant_get_type(variant);
    return type == CALI_TYPE_STRING || type == CALI_TYPE_USR ? (size_t)(variant.type_and_size >> 32)
           : type == CALI_TYPE_TYPE                          ? sizeof(cali_attr_type)
           : type == CALI_TYPE_BOOL                          ? sizeof(bool)
           : type == CALI_TYPE_INV                           ? 0
                                                             : sizeof variant.value;
}

static inline const void *cali_variant_get_data(const cali_variant_t *variant)
{
    const cali_attr_type type = cali_variant_get_type(*variant);
    return type == CALI_TYPE_STRING || type == CALI_TYPE_USR || type == CALI_TYPE_PTR
               ? variant->value.unmanaged_const_ptr
           : type == CALI_TYPE_INV ? NULL
                                   : (const void *)&variant->value;
}

static inline void *cali_variant_get_ptr(cali_variant_t variant)
{
    return cali_variant_get_type(variant) == CALI_TYPE_PTR ? variant.value.unmanaged_ptr : NULL;
}

/* Below, at or above 0. Variants are ordered by type first. */
static inline int cali_variant_compare(cali_variant_t a, cali_variant_t b)
{
    const cali_attr_type type = cali_variant_get_type(a);
    const size_t a_size = cali_variant_get_size(a), b_size = cali_variant_get_size(b);
    if (type != cali_variant_get_type(b))
        return (int)type - (int)cali_variant_get_type(b);
    if (type == CALI_TYPE_STRING || type == CALI_TYPE_USR) {
        const int order = memcmp(a.value.unmanaged_const_ptr, b.value.unmanaged_const_ptr,
                                 a_size < b_size ? a_size : b_size);
        return order ? order : (a_size > b_size) - (a_size < b_size);
    }
    if (type == CALI_TYPE_DOUBLE)
        return (a.value.v_double > b.value.v_double) - (a.value.v_double < b.value.v_double);
    if (type == CALI_TYPE_INT)
        return (a.value.v_int > b.value.v_int) - (a.value.v_int < b.value.v_int);
    return (a.value.v_uint > b.value.v_uint) - (a.value.v_uint < b.value.v_uint);
}

static inline bool cali_variant_eq(cali_variant_t a, cali_variant_t b)
{
    return cali_variant_compare(a, b) == 0 &&
           (cali_variant_get_type(a) != CALI_TYPE_DOUBLE || a.value.v_uint == b.value.v_uint);
}

static inline cali_attr_type cali_variant_to_type(cali_variant_t variant, bool *ok)
{
    const bool is_type =
        cali_variant_get_type(variant) == CALI_TYPE_TYPE && variant.value.v_uint <= CALI_MAXTYPE;
    if (ok)
        *ok = is_type;
    return is_type ? (cali_attr_type)variant.value.v_uint : CALI_TYPE_INV;
}

/* Conversions between numbers. Each gives 0, and sets *ok (if not NULL) to false, for a string, an
 * empty variant, or a number that does not fit. */

static inline double cali_variant_to_double(cali_variant_t variant, bool *ok)
{
    const cali_attr_type type = cali_variant_get_type(variant);
    const bool number = type != CALI_TYPE_STRING && type >= CALI_TYPE_INT && type <= CALI_TYPE_BOOL;
    if (ok)
        *ok = number;
    return !number                    ? 0
           : type == CALI_TYPE_DOUBLE ? variant.value.v_double
           : type == CALI_TYPE_INT    ? (double)variant.value.v_int
                                      : (double)variant.value.v_uint;
}

static inline uint64_t cali_variant_to_uint(cali_variant_t variant, bool *ok)
{
    bool fits;
    const double real = cali_variant_to_double(variant, &fits);
    const bool is_real = cali_variant_get_type(variant) == CALI_TYPE_DOUBLE;
    fits = fits && real >= 0 && (!is_real || real < 18446744073709551616.0);
    if (ok)
        *ok = fits;
    return !fits ? 0 : is_real ? (uint64_t)real : variant.value.v_uint;
}

static inline int64_t cali_variant_to_int64(cali_variant_t variant, bool *ok)
{
    bool fits;
    const double real = cali_variant_to_double(variant, &fits);
    const cali_attr_type type = cali_variant_get_type(variant);
    if (type == CALI_TYPE_DOUBLE)
        fits = real >= -9223372036854775808.0 && real < 9223372036854775808.0;
    else if (type != CALI_TYPE_INT)
        fits = fits && variant.value.v_int >= 0;
    if (ok)
        *ok = fits;
    return !fits ? 0 : type == CALI_TYPE_DOUBLE ? (int64_t)real : variant.value.v_int;
}

static inline int cali_variant_to_int(cali_variant_t variant, bool *ok)
{
    const int64_t wide = cali_variant_to_int64(variant, ok);
    if (wide == (int)wide)
        return (int)wide;
    if (ok)
        *ok = false;
    return 0;
}

static inline bool cali_variant_to_bool(cali_variant_t variant, bool *ok)
{
    const double real = cali_variant_to_double(variant, ok);
    return real > 0 || real < 0;
}

#endif
