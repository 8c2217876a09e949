/* Copies of objects. */
#pragma once

#include <stddef.h>

/* For g_free. g_memdup cuts the size to 32 bits, and RHEL 8's GLib has no g_memdup2. */
void *cb_memdup(const void *object, size_t size);
