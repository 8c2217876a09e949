#include "tools/profile/output.h"

#include "tools/profile/descriptor.h"
#include "tools/profile/encode.h"
#include "tools/profile/error.h"
#include "tools/profile/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The next version of the file. It has no name until it is whole, where the file system allows. */
typedef struct {
    const CbOutput *output;
    int fd;
    CbDescriptorId id;
    char *name;
} Draft;

struct CbOutput {
    char *path; /* as the user gave it */
    int directory;
    CbDescriptorId directory_id;
    char *name;
    uid_t owner;
    gid_t group;
    Draft stream;
};

static gboolean has_directory(const CbOutput *output)
{
    return cb_descriptor_is_ours(output->directory, &output->directory_id);
}

static void draft_clear(Draft *draft)
{
    if (draft->name && has_directory(draft->output))
        unlinkat(draft->output->directory, draft->name, 0);
    if (cb_descriptor_is_ours(draft->fd, &draft->id))
        close(draft->fd);
    g_free(draft->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

static gboolean fail_errno(const CbOutput *output, int code, GError **error)
{
    return cb_fail(error, "cannot write %s: %s; %schoose another file", output->path,
                   g_strerror(code), code == ENOSPC || code == EDQUOT ? "make room, or " : "");
}

static char *make_draft_name(void)
{
    return g_strdup_printf(".cali-bpf-%08x%08x.tmp", g_random_int(), g_random_int());
}

static gboolean draft_create(Draft *draft, GError **error)
{
    const CbOutput *output = draft->output;
    draft->fd = openat(output->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        /* NFS, for one. O_EXCL refuses whatever was planted under the name, a link included. */
        g_autofree char *name = make_draft_name();
        draft->fd = openat(output->directory, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        if (draft->fd >= 0)
            draft->name = g_steal_pointer(&name);
    }
    draft->fd = cb_descriptor_above_streams(draft->fd);
    if (draft->fd < 0)
        return fail_errno(output, errno, error);
    draft->id = cb_descriptor_claim(draft->fd);
    return TRUE;
}

/* Names the draft, and only then gives it away: the kernel lets few link another user's file. */
static gboolean draft_finish(Draft *draft, GError **error)
{
    const CbOutput *output = draft->output;
    if (!draft->name) {
        g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", draft->fd);
        g_autofree char *name = make_draft_name();
        if (linkat(AT_FDCWD, self, output->directory, name, AT_SYMLINK_FOLLOW) != 0)
            return fail_errno(output, errno, error);
        draft->name = g_steal_pointer(&name);
    }
    if ((output->owner != (uid_t)-1 || output->group != (gid_t)-1) &&
        fchown(draft->fd, output->owner, output->group) != 0)
        return cb_fail(error, "cannot give %s to user %u: %s; choose another directory",
                       output->path, (unsigned)output->owner, g_strerror(errno));
    return TRUE;
}

static gboolean check_regular(const char *path, mode_t mode, GError **error)
{
    if (S_ISREG(mode))
        return TRUE;
    const char *what = S_ISDIR(mode)    ? "a directory"
                       : S_ISFIFO(mode) ? "a pipe"
                       : S_ISSOCK(mode) ? "a socket"
                       : S_ISLNK(mode)  ? "now a symbolic link"
                                        : "a device";
    return cb_fail(error, "cannot write %s: it is %s; choose a regular file", path, what);
}

static gboolean check_replaceable(const CbOutput *output, GError **error)
{
    struct statx file;
    if (statx(output->directory, output->name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) != 0)
        return errno == ENOENT || fail_errno(output, errno, error);
    if (!check_regular(output->path, file.stx_mode, error))
        return FALSE;
    if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return cb_fail(error, "cannot replace %s: it is a mount point; mount its directory instead",
                       output->path);

    struct stat directory;
    uid_t self = geteuid();
    gboolean sticky = fstat(output->directory, &directory) == 0 && directory.st_mode & S_ISVTX &&
                      self != 0 && self != file.stx_uid && self != directory.st_uid;
    if (sticky || file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
        return fail_errno(output, EPERM, error);
    return TRUE;
}

/* Goes through every step of a write but the rename, with one byte to meet a full disk. */
static gboolean rehearse(const CbOutput *output, GError **error)
{
    g_auto(Draft) draft = {.output = output, .fd = -1};
    if (!check_replaceable(output, error) || !draft_create(&draft, error))
        return FALSE;
    if (write(draft.fd, "\n", 1) != 1)
        return fail_errno(output, errno, error);
    if (faccessat(output->directory, output->name, W_OK, AT_EACCESS) != 0 && errno != ENOENT)
        return fail_errno(output, errno, error);
    return draft_finish(&draft, error);
}

CbOutput *cb_output_open(const char *path, uid_t owner, gid_t group, GError **error)
{
    if (*path == '\0') {
        cb_fail_usage(error, "the output file's name is empty");
        return NULL;
    }
    /* Only for the message: /dev/stdout leads to a pipe by a link that cannot be walked. */
    struct stat status;
    if (stat(path, &status) == 0 && !check_regular(path, status.st_mode, error))
        return NULL;

    g_autoptr(CbOutput) output = g_new0(CbOutput, 1);
    output->path = g_strdup(path);
    output->owner = owner;
    output->group = group;
    output->stream = (Draft){.output = output, .fd = -1};
    output->directory = cb_resolve_output(path, owner, &output->name, error);
    if (output->directory < 0)
        return NULL;
    output->directory = cb_descriptor_above_streams(output->directory);
    if (output->directory < 0) {
        fail_errno(output, errno, error);
        return NULL;
    }
    output->directory_id = cb_descriptor_claim(output->directory);
    return rehearse(output, error) ? g_steal_pointer(&output) : NULL;
}

static gboolean draft_publish(Draft *draft, GError **error)
{
    const CbOutput *output = draft->output;
    if (!has_directory(output) || !cb_descriptor_is_ours(draft->fd, &draft->id))
        return cb_fail(error,
                       "cannot write %s: the program has closed its descriptor; record it "
                       "with `cali-bpf run`",
                       output->path);
    if (!check_replaceable(output, error) || !draft_finish(draft, error))
        return FALSE;
    if (renameat(output->directory, draft->name, output->directory, output->name) != 0)
        return fail_errno(output, errno, error);
    g_clear_pointer(&draft->name, g_free);
    return TRUE;
}

gboolean cb_output_write_profile(CbOutput *output, const CbProfile *profile, GError **error)
{
    g_auto(Draft) draft = {.output = output, .fd = -1};
    if (!draft_create(&draft, error))
        return FALSE;

    CbWriter *writer = cb_writer_new(draft.fd, output->path, g_str_has_suffix(output->path, ".gz"));
    cb_profile_encode(profile, writer);
    if (!cb_writer_finish(writer, error))
        return FALSE;
    /* Some file systems tell of a full disk only now. */
    if (fdatasync(draft.fd) != 0)
        return fail_errno(output, errno, error);
    return draft_publish(&draft, error);
}

int cb_output_stream(CbOutput *output, GError **error)
{
    return draft_create(&output->stream, error) ? output->stream.fd : -1;
}

gboolean cb_output_publish(CbOutput *output, GError **error)
{
    return draft_publish(&output->stream, error);
}

const char *cb_output_path(const CbOutput *output)
{
    return output->path;
}

void cb_output_free(CbOutput *output)
{
    if (!output)
        return;
    draft_clear(&output->stream);
    if (has_directory(output))
        close(output->directory);
    g_free(output->name);
    g_free(output->path);
    g_free(output);
}

char *cb_output_default_name(pid_t pid)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%y%m%d-%H%M%S");
    return g_strdup_printf("%s_%d_%08x.cali", stamp, (int)pid, g_random_int());
}
