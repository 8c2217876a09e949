#include "tools/session/output/draft.h"

#include "loader/base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOCK_WAITS 500
#define LOCK_WAIT_US 2000
#define ABANDONED_LOCK_S 60
#define COPY_BYTES (1 << 30)

static gboolean has_directory(const CbDraft *draft)
{
    return cb_descriptor_is_ours(draft->directory, &draft->directory_id);
}

void cb_draft_clear(CbDraft *draft)
{
    if (draft->name && has_directory(draft))
        unlinkat(draft->directory, draft->name, 0);
    if (has_directory(draft))
        close(draft->directory);
    if (cb_descriptor_is_ours(draft->fd, &draft->id))
        close(draft->fd);
    g_free(draft->name);
    *draft = (CbDraft)CB_DRAFT_INIT;
}

static gboolean keep(int fd, int *kept, CbDescriptorId *id)
{
    *kept = cb_descriptor_above_streams(fd);
    if (*kept >= 0)
        *id = cb_descriptor_claim(*kept);
    return *kept >= 0;
}

gboolean cb_draft_enter(CbDraft *draft, int directory)
{
    return keep(directory, &draft->directory, &draft->directory_id);
}

static char *temporary_name(guint32 high, guint32 low)
{
    return g_strdup_printf(".cali-bpf-%08x%08x.tmp", high, low);
}

/* Forked processes draw the same numbers. */
static char *random_name(void)
{
    return temporary_name(g_random_int() ^ (guint32)getpid(), g_random_int());
}

gboolean cb_draft_create(CbDraft *draft)
{
    int fd = openat(draft->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EOPNOTSUPP) {
        /* NFS, for one. O_EXCL refuses whatever was planted under the name, a link included. */
        g_autofree char *name = random_name();
        fd = openat(draft->directory, name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
        if (fd >= 0)
            draft->name = g_steal_pointer(&name);
    }
    return keep(fd, &draft->fd, &draft->id);
}

gboolean cb_draft_create_in_memory(CbDraft *draft)
{
    return keep(memfd_create("draft", MFD_CLOEXEC), &draft->fd, &draft->id);
}

static gboolean link_file(CbDraft *draft, int fd)
{
    g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", fd);
    g_autofree char *name = random_name();
    if (linkat(AT_FDCWD, self, draft->directory, name, AT_SYMLINK_FOLLOW) != 0)
        return FALSE;
    draft->name = g_steal_pointer(&name);
    return TRUE;
}

gboolean cb_draft_link(CbDraft *draft)
{
    return draft->name || link_file(draft, draft->fd);
}

gboolean cb_draft_take(CbDraft *draft, CbDraft *from)
{
    if (from->name && has_directory(from) &&
        renameat(from->directory, from->name, draft->directory, from->name) == 0)
        draft->name = g_steal_pointer(&from->name);
    if (draft->name || link_file(draft, from->fd))
        return keep(fcntl(from->fd, F_DUPFD_CLOEXEC, 0), &draft->fd, &draft->id);

    /* A file that has lost its last name cannot get another. */
    ssize_t copied = cb_draft_create(draft) ? 1 : -1;
    for (off_t offset = 0; copied > 0;)
        copied = TEMP_FAILURE_RETRY(sendfile(draft->fd, from->fd, &offset, COPY_BYTES));
    return copied == 0 && fdatasync(draft->fd) == 0;
}

/* Fails with EEXIST if there is a file of that name. NFS can do that only with a link. */
static gboolean rename_if_free(const CbDraft *draft, const char *name)
{
    const int directory = draft->directory;
    if (renameat2(directory, draft->name, directory, name, RENAME_NOREPLACE) == 0)
        return TRUE;
    if (errno == EEXIST || linkat(directory, draft->name, directory, name, 0) != 0)
        return FALSE;
    unlinkat(directory, draft->name, 0);
    return TRUE;
}

/* The lock is a temporary name that all of them would choose. flock stays within one host on some
 * shared file systems. */
void cb_draft_lock(CbDraft *draft, const char *name)
{
    g_autofree char *lock = temporary_name(0, g_str_hash(name));
    for (int waits = 0; waits < LOCK_WAITS; waits++) {
        if (rename_if_free(draft, lock)) {
            g_free(draft->name);
            draft->name = g_steal_pointer(&lock);
            return;
        }
        if (errno != EEXIST)
            return;
        g_usleep(LOCK_WAIT_US);
    }
    struct stat held, own;
    if (fstatat(draft->directory, lock, &held, AT_SYMLINK_NOFOLLOW) == 0 &&
        fstat(draft->fd, &own) == 0 && own.st_ctime - held.st_ctime > ABANDONED_LOCK_S)
        unlinkat(draft->directory, lock, 0);
}

gboolean cb_draft_rename(CbDraft *draft, const char *name)
{
    if (renameat(draft->directory, draft->name, draft->directory, name) != 0)
        return FALSE;
    g_clear_pointer(&draft->name, g_free);
    return TRUE;
}

/* ---- Where a path leads ---- */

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

gboolean cb_fail_to_write(const char *path, int code, GError **error)
{
    return cb_fail(error, "cannot write %s: %s; %s", path, g_strerror(code),
                   code == EMFILE                     ? "raise the limit with `ulimit -n`"
                   : code == ENOSPC || code == EDQUOT ? "make room, or choose another file"
                                                      : "choose another file");
}

static gboolean fail_errno(const Walk *walk, int code, GError **error)
{
    if (code == ENOENT)
        return cb_fail(error, "cannot write %s: its directory does not exist; create it first",
                       walk->path);
    return cb_fail_to_write(walk->path, code, error);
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
