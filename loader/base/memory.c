#include "loader/base/memory.h"

#include <glib.h>
#include <string.h>

void *cb_memdup(const void *object, size_t size)
{
    return object && size ? memcpy(g_malloc(size), object, size) : NULL;
}
