#include "tools/cali/resolve.h"

#include "loader/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in the kernel */

/* Each component is opened once and judged by its descriptor, so it cannot be swapped between
 * the check and the use. */
typedef struct {
    const char *path;
    const CbResolveOptions *options;
    int directory;
    GString *rest; /* what is left to walk, from `directory` */
    int links;
} Walk;

static gboolean fail_errno(const Walk *walk, int code, GError **error)
{
    if (code == ENOENT)
        return cb_fail(error, "cannot write %s: its directory does not exist; create it first",
                       walk->path);
    return cb_fail(error, "cannot write %s: %s; choose another file", walk->path, g_strerror(code));
}

static gboolean enter(Walk *walk, int from, const char *name, GError **error)
{
    int fd = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(walk, errno, error);
    if (walk->directory >= 0)
        close(walk->directory);
    walk->directory = fd;
    return TRUE;
}

static gboolean follow(Walk *walk, int link, const char *name, uid_t owner, GError **error)
{
    if (owner != 0 && owner != geteuid() && owner != walk->options->owner)
        return cb_fail(error,
                       "cannot write %s: %s is a symbolic link that belongs to another user "
                       "(uid %u); give the real path, or choose another file",
                       walk->path, name, (unsigned)owner);
    if (++walk->links > MAX_LINKS)
        return fail_errno(walk, ELOOP, error);

    /* The text of a link such as /proc/PID/root does not say where it leads. */
    struct statfs filesystem;
    if (walk->rest->len > 0 && fstatfs(link, &filesystem) == 0 &&
        filesystem.f_type == PROC_SUPER_MAGIC)
        return enter(walk, walk->directory, name, error);

    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof target);
    if (length <= 0)
        return fail_errno(walk, errno, error);
    g_string_prepend_len(walk->rest, target, length);
    return target[0] != '/' || enter(walk, AT_FDCWD, "/", error);
}

/* Gives what is under the name then. Another user may put a directory of their choice there in
 * between, so only one that is ours and empty is given away. */
static int make_directory(const Walk *walk, const char *name)
{
    const gboolean made = mkdirat(walk->directory, name, 0777) == 0;
    if (!made && errno != EEXIST)
        return -1;
    const int fd = openat(walk->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", fd);
    struct stat status;
    if (!made || fstat(fd, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return fd;
    g_autoptr(GDir) entries = g_dir_open(self, 0, NULL);
    if (entries && !g_dir_read_name(entries) &&
        fchownat(fd, "", walk->options->owner, walk->options->group, AT_EMPTY_PATH) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Takes one component off the rest, and sets *last if it is the file itself. */
static gboolean step(Walk *walk, char **last, GError **error)
{
    g_string_erase(walk->rest, 0, (gssize)strspn(walk->rest->str, "/"));
    size_t length = strcspn(walk->rest->str, "/");
    if (length == 0)
        return fail_errno(walk, EISDIR, error);
    g_autofree char *name = g_strndup(walk->rest->str, length);
    g_string_erase(walk->rest, 0, (gssize)length);

    int fd = openat(walk->directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && walk->rest->len > 0 && walk->options->create)
        fd = make_directory(walk, name);
    if (fd < 0 && (errno != ENOENT || walk->rest->len > 0))
        return fail_errno(walk, errno, error);

    gboolean ok = TRUE;
    struct stat status = {0};
    if (fd >= 0 && fstat(fd, &status) != 0)
        ok = fail_errno(walk, errno, error);
    else if (S_ISLNK(status.st_mode) && (walk->rest->len > 0 || walk->options->follow_last))
        ok = follow(walk, fd, name, status.st_uid, error);
    else if (walk->rest->len > 0)
        ok = enter(walk, fd, ".", error);
    else
        *last = g_steal_pointer(&name);
    if (fd >= 0)
        close(fd);
    return ok;
}

int cb_resolve_output(const char *path, const CbResolveOptions *options, char **name,
                      GError **error)
{
    g_autoptr(GString) rest = g_string_new(path);
    Walk walk = {.path = path, .options = options, .directory = -1, .rest = rest};

    *name = NULL;
    gboolean ok = enter(&walk, AT_FDCWD, path[0] == '/' ? "/" : ".", error);
    while (ok && !*name)
        ok = step(&walk, name, error);
    if (!ok && walk.directory >= 0)
        close(walk.directory);
    return ok ? walk.directory : -1;
}
