#include "tools/profile/newest.h"

#include "tools/profile/error.h"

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

char *cb_newest_recording(GError **error)
{
    g_autoptr(GDir) directory = g_dir_open(".", 0, error);
    if (!directory)
        return NULL;

    char *newest = NULL;
    struct timespec changed = {0};
    for (const char *name = g_dir_read_name(directory); name; name = g_dir_read_name(directory)) {
        struct stat status;
        if (!cb_is_recording_name(name) || stat(name, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        /* Default names sort by time, which settles a tie. */
        if (!newest || is_later(&status.st_mtim, &changed) ||
            (!is_later(&changed, &status.st_mtim) && strcmp(name, newest) > 0)) {
            g_free(newest);
            newest = g_strdup(name);
            changed = status.st_mtim;
        }
    }
    if (!newest)
        cb_fail(error, "there is no recording in this directory; name a file, or make one with "
                       "'cali-bpf attach' or 'cali-bpf run'");
    return newest;
}
