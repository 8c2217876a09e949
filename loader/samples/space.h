/* What code a process has where. */
#pragma once

#include "loader/samples/images.h"

typedef struct {
    uint64_t start, end, offset;
    CbImage *image;
} CbMapped;

/* A sorted array of those, which do not overlap. It counts among their images' users. */
typedef GArray CbSpace;

/* A copy of `like`, or with NULL an empty one. */
CbSpace *cb_space_new(const CbSpace *like);
/* Gives whether other code lay there. */
gboolean cb_space_overlay(CbSpace *space, CbMapped mapped);
/* NULL if no code is known to lie there. */
CbImage *cb_space_find(const CbSpace *space, uint64_t address, uint64_t *offset);
