/* Adiak's interface for tools, as of 0.5; with OLD_ADIAK, as of 0.2. */
#pragma once

#include <stddef.h>

enum {
    LONG = 1,
    UNSIGNED_LONG,
    INT,
    UNSIGNED,
    DOUBLE,
    DATE,
    TIMEVAL,
    STRING = 9,
    RANGE = 12,
    SET,
    LIST,
    TUPLE
};

enum {
    GENERAL = 2,
    PERFORMANCE,
    CONTROL
};

typedef struct Datatype {
    int id, numerical, n_elements, n_subtypes;
    struct Datatype **subtypes;
#ifndef OLD_ADIAK
    int is_reference, n_referred; /* only to arrays of int */
    size_t size;
#endif
} Datatype;

typedef union Value {
    long wide;
    int narrow;
    double real;
    const void *pointer;
    union Value *elements;
} Value;

/* The type, and what the value points to, must last. */
void mock_set(const char *name, int category, const char *subcategory, Datatype *type, Value value);
void mock_clean(void);
