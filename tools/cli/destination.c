#include "tools/cli/destination.h"

#include "loader/base/error.h"
#include "tools/cali/newest.h"
#include "tools/cali/output.h"
#include "tools/cli/cli.h"
#include "tools/cli/inputs.h"
#include "tools/session/caller.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

FILE *cb_standard_stream(const char *path)
{
    if (!path || g_strv_contains((const char *[]){"-", "stdout", "/dev/stdout", NULL}, path))
        return stdout;
    return g_strv_contains((const char *[]){"stderr", "/dev/stderr", NULL}, path) ? stderr : NULL;
}

gboolean cb_spares_recordings(const char *path, GError **error)
{
    g_autofree char *name = g_path_get_basename(path ? path : "-");
    return !cb_is_recording_name(name) ||
           cb_fail_usage(error, "-o names the file to write, and %s is a recording's name", path);
}

/* Such as /dev/null, or the shell's >(COMMAND). Any other link is for CbOutput to check. */
static gboolean is_stream(const char *path)
{
    struct stat status;
    return g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/proc/self/fd/") ||
           (lstat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)));
}

static gboolean write_and_close(FILE *out, const char *path, CbWriteOutput *write, void *data,
                                GError **error)
{
    if (!out)
        return cb_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    const gboolean made = write(out, path, data, error);
    const gboolean flushed = fflush(out) == 0 && !ferror(out);
    const int cause = errno;
    if (fclose(out) == 0 && flushed)
        return made;
    return made && cb_fail(error, "cannot write %s: %s", path, g_strerror(flushed ? errno : cause));
}

gboolean cb_write_to(const char *path, char **inputs, CbWriteOutput *write, void *data,
                     GError **error)
{
    FILE *standard = cb_standard_stream(path);
    if (standard)
        return write(standard, standard == stdout ? "standard output" : "standard error", data,
                     error);
    if (!cb_inputs_spare(inputs, path, error))
        return FALSE;
    if (is_stream(path))
        return write_and_close(fopen(path, "ae"), path, write, data, error);
    const CbCaller caller = cb_caller();
    g_autoptr(CbOutput) output = cb_output_open(path, caller.uid, caller.gid, error);
    const int fd = output ? cb_output_stream(output, error) : -1;
    return fd >= 0 && write_and_close(fdopen(dup(fd), "w"), path, write, data, error) &&
           cb_output_publish(output, error);
}
