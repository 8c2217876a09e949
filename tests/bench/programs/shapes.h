/* The workload's kinds of work, which workload.h describes. */
#pragma once

typedef void Shape(long iterations, long size);

/* NULL if there is none of that name. */
Shape *shape_named(const char *name);
