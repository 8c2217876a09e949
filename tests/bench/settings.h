/* What the command line asks of every case. */
#pragma once

#include <glib.h>

extern gboolean quick; /* only to see that it works */
extern gboolean alone; /* without the other tools */

static inline int rounds_of(int usual)
{
    return quick ? 3 : usual;
}

static inline long amount_of(long usual)
{
    return quick ? MAX(usual / 10, 1) : usual;
}
