/* Which of many address ranges holds an address. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
    uint64_t value;
    uint32_t rank; /* of those with one start, the highest is found */
} CbRange;

/* A GArray of CbRange. Sort it once it is filled. */
GArray *cb_ranges_new(void);
void cb_ranges_sort(GArray *ranges);

/* The innermost that holds `address`, or NULL. */
const CbRange *cb_ranges_find(const GArray *ranges, uint64_t address);
/* How many start at or below `address`. */
guint cb_ranges_position(const GArray *ranges, uint64_t address);
