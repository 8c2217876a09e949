#include "tools/cali/newest.h"

#include "loader/base/error.h"
#include "loader/base/keys.h"

#include <string.h>
#include <sys/stat.h>

static gboolean is_later(const struct timespec *a, const struct timespec *b)
{
    return a->tv_sec != b->tv_sec ? a->tv_sec > b->tv_sec : a->tv_nsec > b->tv_nsec;
}

gboolean cb_is_recording_name(const char *name)
{
    return name[0] != '.' &&
           (g_str_has_suffix(name, ".cali") || g_str_has_suffix(name, ".cali.gz"));
}

GStrv cb_list_recordings(GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, error);
    if (!directory)
        return NULL;

    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory))
        if (cb_is_recording_name(name) && g_file_test(name, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(names, g_strdup(name));
    if (names->len == 0) {
        cb_fail(error, "there is no recording in this directory; name a file, or make one with "
                       "`cali-bpf attach` or `cali-bpf run`");
        return NULL;
    }
    g_ptr_array_sort(names, cb_compare_texts);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_steal(names, NULL);
}

char *cb_newest_recording(GError **error)
{
    g_auto(GStrv) names = cb_list_recordings(error);
    if (!names)
        return NULL;

    const char *newest = names[0];
    struct timespec changed = {0};
    for (char **name = names; *name; name++) {
        struct stat status;
        /* Default names sort by time, which settles a tie. */
        if (stat(*name, &status) == 0 && !is_later(&changed, &status.st_mtim)) {
            newest = *name;
            changed = status.st_mtim;
        }
    }
    return g_strdup(newest);
}
