/* What the workload is asked to do in a round. programs/workload.h describes the shapes. */
#pragma once

#include <glib.h>

#define MAX_NAMES 10

typedef struct {
    const char *name;
    long paths;                         /* an iteration visits each once */
    const char *regions[MAX_NAMES + 1]; /* each ends as many paths as any other */
    gboolean has_laps;
} Shape;

extern const Shape literal_shape, named_shape, paced_shape, tree_1_shape, tree_4_shape,
    solver_shape, timed_shape;

typedef struct {
    const Shape *shape;
    long iterations; /* a round and thread */
    long size;       /* of the work in a region, if the shape has any */
    int threads;
} Load;
