/* The flushing thread's attributes, for the names of files. */
#pragma once

#include <glib.h>

/* Lists those of `attributes` that have a value in this thread or in the process, as results.h's
 * `context`. Allocates nothing. */
void cb_context_describe(const GPtrArray *attributes, char *context, size_t size);
