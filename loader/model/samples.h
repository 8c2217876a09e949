/* A profile's sampled stacks. The profile owns them. */
#pragma once

#include "loader/model/profile.h"

#define CB_SAMPLE_CPU "cpu-clock"   /* the weight is CPU time in nanoseconds */
#define CB_SAMPLE_OFF_CPU "off-cpu" /* and here the time blocked; the count is of waits */

/* One level of a stack. Interned: equal stacks of one profile are one pointer. */
typedef struct CbFrame {
    const struct CbFrame *caller; /* NULL for the outermost that was seen */
    const char *function;         /* demangled; never NULL */
    const char *module;           /* the path of its executable or library, or "[kernel]" */
    const char *file;             /* NULL if unknown */
    uint32_t line;                /* where it was, or made its call; 0 if unknown */
    gboolean inlined;             /* into its caller */
    uint32_t index; /* counts the profile's frames from 0; a caller's is the smaller */
    uint32_t depth; /* 1 for the outermost */
} CbFrame;

#define CB_KERNEL_MODULE "[kernel]"
/* The outermost function of a stack that could not be followed to its end. It is any number of
 * frames, and no caller of the next. */
#define CB_UNKNOWN_CALLERS "[unknown callers]"

typedef struct {
    const CbThread *thread;
    const CbPath *path;   /* NULL outside every region */
    const CbGroup *group; /* NULL if none */
    const CbFrame *stack; /* the innermost frame; never NULL */
    const char *event;    /* CB_SAMPLE_CPU, CB_SAMPLE_OFF_CPU, or a counter's name in perf */
    uint64_t count;
    uint64_t weight; /* how much of the event these samples stand for */
} CbSample;

/* A frame like `frame`, whose caller, index and depth are ignored, below `caller`. NULL if
 * the profile is closed and lacks it. */
const CbFrame *cb_profile_frame(CbProfile *profile, const CbFrame *caller, const CbFrame *frame);

/* As cb_profile_copy_paths. */
const CbFrame **cb_profile_copy_frames(CbProfile *into, const CbProfile *from);

/* Adds to the sample with the same thread, path, group, stack and event, which are this profile's.
 */
void cb_profile_add_sample(CbProfile *profile, const CbSample *sample);
