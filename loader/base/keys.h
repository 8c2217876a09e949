/* For the functions by which tables hash their keys, and lists are sorted. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline guint cb_hash_words(const uintptr_t *words, size_t n)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < n; i++)
        hash = (hash + words[i]) * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(hash >> 32);
}

/* Of any number of pointers and small numbers, each cast to uintptr_t. */
#define CB_HASH(...)                                                                               \
    cb_hash_words((const uintptr_t[]){__VA_ARGS__},                                                \
                  sizeof((const uintptr_t[]){__VA_ARGS__}) / sizeof(uintptr_t))

/* -1, 0 or 1. */
#define CB_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For g_ptr_array_sort, over strings. */
static inline int cb_compare_texts(gconstpointer left, gconstpointer right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}
