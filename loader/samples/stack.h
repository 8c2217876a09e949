/* Unwinds what the kernel copied for a sample. */
#pragma once

#include "loader/samples/spaces.h"

#define CB_MAX_USER_FRAMES 512

typedef struct {
    CbUnwindStep end;
    guint n;
    CbCodeAddress *sites[]; /* innermost first */
} CbStack;

CbStack *cb_stack_unwind(CbImages *images, const CbSpace *space, const struct cb_sample *sample);
void cb_stack_free(CbStack *stack);

/* Whether all its sites have their lines. */
gboolean cb_stack_is_described(const CbStack *stack);
