#include "loader/samples/space.h"

#include <stdlib.h>

static void clear_mapped(gpointer mapped)
{
    ((CbMapped *)mapped)->image->users--;
}

static void insert(CbSpace *space, guint at, CbMapped mapped)
{
    if (mapped.start < mapped.end) {
        mapped.image->users++;
        g_array_insert_val(space, at, mapped);
    }
}

CbSpace *cb_space_new(const CbSpace *like)
{
    CbSpace *space = g_array_new(FALSE, FALSE, sizeof(CbMapped));
    g_array_set_clear_func(space, clear_mapped);
    for (guint i = 0; like && i < like->len; i++)
        insert(space, i, g_array_index(like, CbMapped, i));
    return space;
}

gboolean cb_space_overlay(CbSpace *space, CbMapped mapped)
{
    gboolean replaced = FALSE;
    guint at = space->len;
    for (; at > 0 && g_array_index(space, CbMapped, at - 1).end > mapped.start; at--) {
        const CbMapped old = g_array_index(space, CbMapped, at - 1);
        if (old.start >= mapped.end)
            continue;
        replaced |= old.image != mapped.image;
        g_array_remove_index(space, at - 1);
        insert(space, at - 1,
               (CbMapped){mapped.end, old.end, old.offset + mapped.end - old.start, old.image});
        if (old.start < mapped.start) {
            insert(space, at - 1, (CbMapped){old.start, mapped.start, old.offset, old.image});
            break;
        }
    }
    insert(space, at, mapped);
    return replaced;
}

static int compare_with_mapped(const void *key, const void *element)
{
    const uint64_t address = *(const uint64_t *)key;
    const CbMapped *mapped = element;
    return (address >= mapped->end) - (address < mapped->start);
}

CbImage *cb_space_find(const CbSpace *space, uint64_t address, uint64_t *offset)
{
    const CbMapped *mapped =
        space->len ? bsearch(&address, space->data, space->len, sizeof *mapped, compare_with_mapped)
                   : NULL;
    *offset = mapped ? mapped->offset + address - mapped->start : 0;
    return mapped ? mapped->image : NULL;
}
