/* The types and properties of attributes, with Caliper's names and numbers. */
#ifndef CALI_CALI_TYPES_H
#define CALI_CALI_TYPES_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t cali_id_t;
#define CALI_INV_ID 0xFFFFFFFFFFFFFFFF

/* A recording has `usr` (up to 1,365 bytes) and `type` as strings, and `ptr` as `addr`. */
typedef enum {
    CALI_TYPE_INV = 0,
    CALI_TYPE_USR = 1,
    CALI_TYPE_INT = 2,
    CALI_TYPE_UINT = 3,
    CALI_TYPE_STRING = 4,
    CALI_TYPE_ADDR = 5,
    CALI_TYPE_DOUBLE = 6,
    CALI_TYPE_BOOL = 7,
    CALI_TYPE_TYPE = 8,
    CALI_TYPE_PTR = 9
} cali_attr_type;

#define CALI_MAXTYPE CALI_TYPE_PTR

static inline const char *cali_type2string(cali_attr_type type)
{
    static const char *const names[] = {"inv",  "usr",    "int",  "uint", "string",
                                        "addr", "double", "bool", "type", "ptr"};
    return (unsigned)type <= CALI_TYPE_PTR ? names[type] : "invalid";
}

static inline cali_attr_type cali_string2type(const char *text)
{
    int type = CALI_MAXTYPE;
    while (type > CALI_TYPE_INV && strcmp(text, cali_type2string((cali_attr_type)type)) != 0)
        type--;
    return (cali_attr_type)type;
}

typedef enum {
    CALI_ATTR_DEFAULT = 0,        /* thread scope, not nested */
    CALI_ATTR_SCOPE_PROCESS = 12, /* every thread has the same value */
    CALI_ATTR_SCOPE_THREAD = 20,
    CALI_ATTR_SCOPE_TASK = 24,     /* the same as thread scope */
    CALI_ATTR_SKIP_EVENTS = 64,    /* its updates get no records in a trace */
    CALI_ATTR_HIDDEN = 128,        /* it is not in a trace's records at all */
    CALI_ATTR_NESTED = 256,        /* its values are regions: part of the thread's path */
    CALI_ATTR_GLOBAL = 512,        /* it describes the run, and is saved with every recording */
    CALI_ATTR_AGGREGATABLE = 2048, /* its values are summed for each region */

    /* These are kept, and written to traces, for Caliper's tools. */
    CALI_ATTR_ASVALUE = 1,
    CALI_ATTR_NOMERGE = 2,
    CALI_ATTR_UNALIGNED = 1024,
    CALI_ATTR_LEVEL_1 = 0x10000,
    CALI_ATTR_LEVEL_2 = 0x20000,
    CALI_ATTR_LEVEL_3 = 0x30000,
    CALI_ATTR_LEVEL_4 = 0x40000,
    CALI_ATTR_LEVEL_5 = 0x50000,
    CALI_ATTR_LEVEL_6 = 0x60000,
    CALI_ATTR_LEVEL_7 = 0x70000
} cali_attr_properties;

#define CALI_ATTR_LEVEL_0 0
#define CALI_ATTR_SCOPE_MASK 60
#define CALI_ATTR_LEVEL_MASK 0x70000

typedef enum {
    CALI_SCOPE_PROCESS = 1,
    CALI_SCOPE_THREAD = 2,
    CALI_SCOPE_TASK = 4, /* nothing has this scope or the next */
    CALI_SCOPE_CHANNEL = 8
} cali_context_scope_t;

#endif
