/* Unwinds what was copied for a sample, and interns the stacks by function and line. */
#pragma once

#include "loader/model/profile.h"
#include "loader/samples/space.h"

#define CB_MAX_USER_FRAMES 512

typedef struct {
    CbUnwindStep end;
    guint n;
    CbCodeAddress *addresses[]; /* innermost first */
} CbStack;

CbStack *cb_stack_unwind(CbImages *images, const CbSpace *space, const struct cb_sample *sample);
void cb_stack_free(CbStack *stack);

/* Whether all its addresses have their source lines. */
gboolean cb_stack_is_symbolized(const CbStack *stack);

typedef struct CbFrames CbFrames;

CbFrames *cb_frames_new(const CbImages *images, size_t limit);
void cb_frames_free(CbFrames *frames);

gboolean cb_frames_have_mangled(const CbFrames *frames);

/* The innermost frame of a stack that is symbolized. *loss is what its samples lack, or
 * CB_N_LOSSES. */
const CbFrame *cb_frames_add(CbFrames *frames, const CbStack *stack, gboolean off_cpu,
                             CbLoss *loss);

/* Whether the kernel was handling a probe's trap, by its functions' names. */
gboolean cb_frames_are_of_trap(const CbFrames *frames, const CbStack *stack);

/* The same stack in `profile`. `copies` is a cache for that profile, from frame to frame. */
const CbFrame *cb_frame_copy(CbProfile *profile, const CbFrame *frame, GHashTable *copies);
