/* Lists of pointers. One of strings owns them, with g_free as its free function. */
#pragma once

#include <glib.h>

static inline void cb_append_all(GPtrArray *list, const GPtrArray *more)
{
    for (guint i = 0; i < more->len; i++)
        g_ptr_array_add(list, more->pdata[i]);
}

static inline void cb_append_strv(GPtrArray *strings, char *const *more)
{
    for (; *more; more++)
        g_ptr_array_add(strings, g_strdup(*more));
}

/* Moves the strings to a new GStrv, and leaves their list empty. */
static inline GStrv cb_take_strv(GPtrArray *strings)
{
    GStrv strv = g_new0(char *, strings->len + 1);
    for (guint i = 0; i < strings->len; i++)
        strv[i] = g_steal_pointer(&strings->pdata[i]);
    g_ptr_array_set_size(strings, 0);
    return strv;
}
