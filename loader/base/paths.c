#include "loader/base/paths.h"

#include <glib.h>
#include <string.h>

char *cb_absolute_path(const char *path, const char *folder)
{
    g_autofree char *here = *path == '/' || folder ? NULL : g_get_current_dir();
    g_autofree char *whole = g_strconcat(*path == '/' ? ""
                                         : folder     ? folder
                                                      : here,
                                         "/", path, NULL);
    g_auto(GStrv) parts = g_strsplit(whole, "/", -1);
    GString *result = g_string_new(NULL);
    for (char **part = parts; *part; part++) {
        if (strcmp(*part, "..") == 0 && result->len > 0)
            g_string_truncate(result, (gsize)(strrchr(result->str, '/') - result->str));
        else if (**part && strcmp(*part, ".") != 0 && strcmp(*part, "..") != 0)
            g_string_append(g_string_append_c(result, '/'), *part);
    }
    return g_string_free(result->len ? result : g_string_append_c(result, '/'), FALSE);
}
