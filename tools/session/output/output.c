#include "tools/session/output/output.h"

#include "loader/base/error.h"
#include "loader/base/linux_abi.h"
#include "loader/base/paths.h"
#include "tools/cali/encode.h"
#include "tools/session/output/draft.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_OTHER_NAMES 100000
#define APPEND_WAITS 1000
#define APPEND_WAIT_US 2000

/* What a process knows of a name that it has reserved. It outlasts the CbOutput. */
typedef struct {
    pid_t pid;
    CbStamp own;
    struct stat before, written; /* the file that was there at first, and our last; or zero */
    gboolean has_attributes;     /* its file system keeps a report's stamp */
    guint detour;                /* 0 for the name itself, else which of the other names is ours */
} Reservation;

struct CbOutput {
    char *given, *path; /* by the user, and in use */
    char *base;         /* the working directory, and below, its identity */
    struct stat base_status;
    gboolean is_link; /* a link that takes the file's place later is not followed */
    gboolean is_scratch;
    uid_t owner;
    gid_t group;
    Reservation *reservation; /* or NULL */
    char *stream_stamp;       /* not NULL if the stream is a recording with one */
    CbDraft first;            /* only the directory, as it was at the start */
    CbDraft stream;
};

/* What a file is to hold: one of the first two. */
typedef struct {
    const CbProfile *profile;
    const GString *text;
    gboolean is_cali;
} Content;

/* One attempt to put the file under a name. */
typedef struct {
    CbOutput *output;
    const char *path;
    const Content *content; /* NULL for the stream */
    gboolean is_given;      /* under any other name, only our own file is replaced */
    char *name;             /* in the draft's directory */
    CbDraft draft;
    gboolean is_taken;
} Attempt;

static void attempt_clear(Attempt *attempt)
{
    cb_draft_clear(&attempt->draft);
    g_free(attempt->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

static gboolean is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* An inode goes to the next new file at once. */
static gboolean is_unchanged(const struct stat *a, const struct stat *b)
{
    return is_same_file(a, b) && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* ---- What is under the name ---- */

/* A relative name is looked up from where we started, even if that has been removed since. */
static gboolean find_directory(Attempt *attempt, gboolean create, GError **error)
{
    const CbOutput *output = attempt->output;
    struct stat here;
    const gboolean is_at_base =
        stat(".", &here) == 0 && here.st_nlink > 0 && is_same_file(&here, &output->base_status);
    g_autofree char *path = is_at_base || g_path_is_absolute(attempt->path)
                                ? g_strdup(attempt->path)
                                : g_build_filename(output->base, attempt->path, NULL);
    const CbResolveOptions options = {output->owner, output->group, create,
                                      .follow_last = output->is_link && attempt->is_given};
    const CbDraft *first = &output->first;
    /* Such as /proc/PID/root/x.cali, which leads nowhere once that process has ended. */
    if (g_str_has_prefix(path, "/proc/") && !output->is_link &&
        cb_descriptor_is_ours(first->directory, &first->directory_id) &&
        fstat(first->directory, &here) == 0 && here.st_nlink > 0) {
        attempt->name = g_path_get_basename(path);
        return cb_draft_enter(&attempt->draft, fcntl(first->directory, F_DUPFD_CLOEXEC, 0)) ||
               cb_fail_to_write(path, errno, error);
    }
    const int directory = cb_resolve_output(path, &options, &attempt->name, error);
    return directory >= 0 &&
           (cb_draft_enter(&attempt->draft, directory) || cb_fail_to_write(path, errno, error));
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

static gboolean check_replaceable(const Attempt *attempt, GError **error)
{
    const int fd = attempt->draft.directory;
    struct statx file;
    if (statx(fd, attempt->name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &file) != 0)
        return errno == ENOENT || cb_fail_to_write(attempt->path, errno, error);
    if (!check_regular(attempt->path, file.stx_mode, error))
        return FALSE;
    if (file.stx_attributes & CB_STATX_ATTR_MOUNT_ROOT)
        return cb_fail(error, "cannot replace %s: it is a mount point; mount its directory instead",
                       attempt->path);

    struct stat directory;
    uid_t self = geteuid();
    gboolean sticky = fstat(fd, &directory) == 0 && directory.st_mode & S_ISVTX && self != 0 &&
                      self != file.stx_uid && self != directory.st_uid;
    if (sticky || file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
        return cb_fail_to_write(attempt->path, EPERM, error);
    return TRUE;
}

/* A growing file is locked. On NFS, its writer would lose it if another host replaced it. */
static gboolean is_growing(int file)
{
    g_autofree char *self = g_strdup_printf("/proc/thread-self/fd/%d", file);
    const int fd = open(self, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};
    if (fd < 0)
        return FALSE;
    const gboolean locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(fd);
    return locked;
}

/* It has its stamp in an extended attribute. */
static gboolean is_report(const Attempt *attempt)
{
    return attempt->content ? !attempt->content->is_cali : !attempt->output->stream_stamp;
}

static gboolean must_keep(const Attempt *attempt, int fd)
{
    const Reservation *reservation = attempt->output->reservation;
    struct stat file;
    CbStamp stamp;
    if (fstat(fd, &file) != 0 || is_unchanged(&file, &reservation->written))
        return FALSE;
    if (!S_ISREG(file.st_mode))
        return !attempt->is_given;
    const gboolean is_new = !is_unchanged(&file, &reservation->before);
    if (!cb_stamp_read_recording(fd, &stamp) && !cb_stamp_read_attribute(fd, &stamp))
        return !attempt->is_given || (is_new && is_report(attempt) && !reservation->has_attributes);
    return attempt->is_given
               ? cb_stamp_protects(&stamp, &reservation->own, is_new || is_growing(fd))
               : stamp.writer != reservation->own.writer;
}

static gboolean check_free(Attempt *attempt)
{
    const int fd = attempt->output->reservation ? openat(attempt->draft.directory, attempt->name,
                                                         O_PATH | O_NOFOLLOW | O_CLOEXEC)
                                                : -1;
    if (fd >= 0) {
        attempt->is_taken = must_keep(attempt, fd);
        close(fd);
    }
    return !attempt->is_taken;
}

/* ---- One attempt ---- */

/* After it has its name: the kernel lets few link another user's file. */
static gboolean give_away(const Attempt *attempt, GError **error)
{
    const CbOutput *output = attempt->output;
    return (output->owner == (uid_t)-1 && output->group == (gid_t)-1) ||
           fchown(attempt->draft.fd, output->owner, output->group) == 0 ||
           cb_fail(error, "cannot give %s to user %u: %s; choose another directory", attempt->path,
                   (unsigned)output->owner, g_strerror(errno));
}

static gboolean encode(Attempt *attempt, GError **error)
{
    const Reservation *reservation = attempt->output->reservation;
    const int fd = attempt->draft.fd;
    CbWriter *writer = cb_writer_new(fd, attempt->path, g_str_has_suffix(attempt->path, ".gz"));
    if (reservation && attempt->content->is_cali) {
        g_autofree char *stamp = cb_stamp_text(&reservation->own, g_get_real_time());
        cb_writer_stamp(writer, stamp);
    }
    if (attempt->content->text)
        cb_writer_add_text(writer, attempt->content->text);
    else
        cb_profile_write(attempt->content->profile, writer);
    /* Some file systems tell of a full disk only at the sync. */
    return cb_writer_finish(writer, error) &&
           (fdatasync(fd) == 0 || cb_fail_to_write(attempt->path, errno, error));
}

static gboolean fill_draft(Attempt *attempt, GError **error)
{
    CbOutput *output = attempt->output;
    CbDraft *draft = &attempt->draft;
    if (attempt->content ? !cb_draft_create(draft) : !cb_draft_take(draft, &output->stream))
        return cb_fail_to_write(attempt->path, errno, error);
    if (attempt->content && !encode(attempt, error))
        return FALSE;
    if (is_report(attempt) && output->reservation) {
        g_autofree char *stamp = cb_stamp_text(&output->reservation->own, g_get_real_time());
        cb_stamp_set_attribute(draft->fd, stamp);
    }
    return cb_draft_link(draft) || cb_fail_to_write(attempt->path, errno, error);
}

static gboolean is_in_place(const Attempt *attempt)
{
    struct stat named, stream;
    return !attempt->content && fstat(attempt->output->stream.fd, &stream) == 0 &&
           fstatat(attempt->draft.directory, attempt->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           is_same_file(&named, &stream);
}

/* Sets no error if the name is taken. */
static gboolean make_attempt(Attempt *attempt, gboolean is_last, GError **error)
{
    Reservation *reservation = attempt->output->reservation;
    if (!find_directory(attempt, is_last, error))
        return FALSE;
    if (is_in_place(attempt))
        return TRUE;
    if (!check_free(attempt) || !check_replaceable(attempt, error) || !fill_draft(attempt, error))
        return FALSE;
    if (reservation)
        cb_draft_lock(&attempt->draft, attempt->name);
    if (!check_free(attempt) || !check_replaceable(attempt, error) || !give_away(attempt, error))
        return FALSE;
    if (!cb_draft_rename(&attempt->draft, attempt->name))
        return cb_fail_to_write(attempt->path, errno, error);
    if (reservation)
        fstat(attempt->draft.fd, &reservation->written);
    return TRUE;
}

/* ---- Other names, and other directories ---- */

static char *detour_path(const CbOutput *output, const char *path, guint detour)
{
    if (!detour)
        return g_strdup(path);
    const int pid = output->reservation->pid;
    g_autofree char *part =
        detour == 1 ? g_strdup_printf(".%d", pid) : g_strdup_printf(".%d-%u", pid, detour);
    return cb_name_with_part(path, part);
}

/* Gives the name that the file got, or NULL. */
static char *write_near(CbOutput *output, const char *wanted, guint *detour, const Content *content,
                        gboolean is_last, GError **error)
{
    for (; *detour < MAX_OTHER_NAMES; ++*detour) {
        g_autofree char *path = detour_path(output, wanted, *detour);
        g_auto(Attempt) attempt = {output, path, content, !*detour, .draft = CB_DRAFT_INIT};
        if (make_attempt(&attempt, is_last, error))
            return g_steal_pointer(&path);
        if (!attempt.is_taken)
            return NULL;
    }
    cb_fail_to_write(wanted, EEXIST, error);
    return NULL;
}

/* Each flush of a program may have another process to write it. */
static void resume_detour(CbOutput *output)
{
    g_autofree char *path = detour_path(output, output->given, 1);
    g_auto(Attempt) attempt = {output, path, .draft = CB_DRAFT_INIT};
    if (find_directory(&attempt, FALSE, NULL) &&
        faccessat(attempt.draft.directory, attempt.name, F_OK, 0) == 0 && check_free(&attempt))
        output->reservation->detour = 1;
}

static char *rescue(CbOutput *output, const Content *content)
{
    g_autofree char *name = g_path_get_basename(output->given);
    g_autofree char *temporary = g_build_filename(g_get_tmp_dir(), name, NULL);
    const char *const places[] = {output->given, name, temporary};
    char *path = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(places) && !path; i++)
        path = write_near(output, places[i], &(guint){1}, content, FALSE, NULL);
    return path;
}

void cb_output_tell_of_rescue(GError **error, const char *path)
{
    g_autoptr(GError) failure = g_steal_pointer(error);
    const char *cure = g_strrstr(failure->message, "; ");
    cb_fail(error, "%.*s; it is saved as %s instead",
            (int)(cure ? (size_t)(cure - failure->message) : strlen(failure->message)),
            failure->message, path);
}

static gboolean write_version(CbOutput *output, const Content *content, gboolean is_last,
                              GError **error)
{
    Reservation *reservation = output->reservation;
    if (reservation && !reservation->detour)
        resume_detour(output);
    g_autoptr(GError) failure = NULL;
    char *path = write_near(output, output->given, reservation ? &reservation->detour : &(guint){0},
                            content, is_last, &failure);
    if (path) {
        g_free(output->path);
        output->path = path;
        return TRUE;
    }
    g_autofree char *elsewhere = reservation && is_last ? rescue(output, content) : NULL;
    if (elsewhere && failure)
        cb_output_tell_of_rescue(&failure, elsewhere);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* ---- Opening ---- */

CbOutput *cb_output_new(const char *path, uid_t owner, gid_t group)
{
    CbOutput *output = g_new(CbOutput, 1);
    *output =
        (CbOutput){g_strdup(path), g_strdup(path),         g_get_current_dir(),    .owner = owner,
                   .group = group, .first = CB_DRAFT_INIT, .stream = CB_DRAFT_INIT};
    struct stat status;
    output->is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    stat(".", &output->base_status);
    return output;
}

CbOutput *cb_output_new_scratch(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "a temporary file", NULL);
    CbOutput *output = cb_output_new(path, (uid_t)-1, (gid_t)-1);
    output->is_scratch = TRUE;
    return output;
}

gboolean cb_output_make_directory(const char *path, uid_t owner, gid_t group, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_str_has_suffix(path, "/") || g_file_test(parent, G_FILE_TEST_IS_DIR))
        return TRUE;
    g_autofree char *name = NULL;
    const int fd =
        cb_resolve_output(path, &(CbResolveOptions){owner, group, .create = TRUE}, &name, error);
    return fd >= 0 && close(fd) == 0;
}

/* Goes through every step of a write but the rename, with one byte to meet a full disk. */
static gboolean rehearse(CbOutput *output, GError **error)
{
    const char *path = output->given;
    if (*path == '\0')
        return cb_fail_usage(error, "the output file's name is empty");
    /* Only for the message: /dev/stdout leads to a pipe by a link that cannot be walked. */
    struct stat status;
    if (stat(path, &status) == 0 && !check_regular(path, status.st_mode, error))
        return FALSE;

    g_auto(Attempt) attempt = {output, path, .is_given = TRUE, .draft = CB_DRAFT_INIT};
    CbDraft *draft = &attempt.draft;
    if (!find_directory(&attempt, FALSE, error) || !check_replaceable(&attempt, error))
        return FALSE;
    if (!cb_draft_create(draft) || write(draft->fd, "\n", 1) != 1 ||
        (faccessat(draft->directory, attempt.name, W_OK, AT_EACCESS) != 0 && errno != ENOENT) ||
        !cb_draft_link(draft) ||
        !cb_draft_enter(&output->first, fcntl(draft->directory, F_DUPFD_CLOEXEC, 0)))
        return cb_fail_to_write(path, errno, error);
    if (output->reservation)
        output->reservation->has_attributes = cb_stamp_set_attribute(draft->fd, "-");
    return give_away(&attempt, error);
}

CbOutput *cb_output_open(const char *path, uid_t owner, gid_t group, GError **error)
{
    g_autoptr(CbOutput) output = cb_output_new(path, owner, group);
    return rehearse(output, error) ? g_steal_pointer(&output) : NULL;
}

CbOutput *cb_output_reserve(const char *path, pid_t pid, uid_t owner, gid_t group, GError **error)
{
    static GHashTable *reservations;
    if (!reservations)
        reservations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(CbOutput) output = cb_output_new(path, owner, group);
    g_autofree char *place = cb_absolute_path(path, NULL);
    g_autofree char *key = g_strdup_printf("%d %s", (int)pid, place);
    output->reservation = g_hash_table_lookup(reservations, key);
    if (output->reservation)
        return g_steal_pointer(&output);

    g_autofree Reservation *reservation = output->reservation = g_new(Reservation, 1);
    *reservation = (Reservation){.pid = pid, .own = cb_stamp_own()};
    stat(path, &reservation->before);
    if (!rehearse(output, error))
        return NULL;
    g_hash_table_insert(reservations, g_steal_pointer(&key), g_steal_pointer(&reservation));
    return g_steal_pointer(&output);
}

/* ---- Writing ---- */

gboolean cb_output_write_profile(CbOutput *output, const CbProfile *profile, GError **error)
{
    return write_version(output, &(Content){profile, NULL, TRUE},
                         cb_profile_contents(profile)->health.complete, error);
}

gboolean cb_output_write_text(CbOutput *output, const GString *text, gboolean is_cali,
                              gboolean is_last, GError **error)
{
    return write_version(output, &(Content){NULL, text, is_cali}, is_last, error);
}

/* Gives an errno value. What does not fit is taken back, under a lock that other runs obey. */
static int append_whole(int fd, const GString *text, gboolean gzip)
{
    for (int waits = 0;
         waits < APPEND_WAITS && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; waits++)
        g_usleep(APPEND_WAIT_US);
    const off_t before = lseek(fd, 0, SEEK_END);
    CbWriter *writer = cb_writer_new(fd, "", gzip);
    cb_writer_add_text(writer, text);
    errno = 0;
    if (cb_writer_finish(writer, NULL) && fdatasync(fd) == 0)
        return 0;
    const int code = errno ? errno : EIO;
    if (before >= 0)
        (void)!ftruncate(fd, before);
    return code;
}

gboolean cb_output_append(CbOutput *output, const GString *text, GError **error)
{
    const char *path = output->given;
    g_auto(Attempt) attempt = {output, path, .is_given = TRUE, .draft = CB_DRAFT_INIT};
    if (!find_directory(&attempt, TRUE, error))
        return FALSE;
    const int flags = O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(attempt.draft.directory, attempt.name, flags | O_CREAT | O_EXCL, 0666);
    if (fd >= 0)
        (void)!fchown(fd, output->owner, output->group);
    else if (errno == EEXIST)
        fd = openat(attempt.draft.directory, attempt.name, flags);
    struct stat file = {0};
    int code = fd < 0 || fstat(fd, &file) != 0 ? errno : 0;
    /* Root must not be led to another's file by a hard link. */
    if (!code && output->owner != (uid_t)-1 && file.st_nlink > 1 && file.st_uid != output->owner)
        code = EPERM;
    if (!code && S_ISREG(file.st_mode))
        code = append_whole(fd, text, g_str_has_suffix(path, ".gz"));
    if (fd >= 0)
        close(fd);
    return code ? cb_fail_to_write(path, code, error) : check_regular(path, file.st_mode, error);
}

int cb_output_stream(CbOutput *output, GError **error)
{
    /* If the directory is gone by now, the stream waits in memory for cb_output_publish. */
    g_auto(Attempt) attempt = {output, output->given, .is_given = TRUE, .draft = CB_DRAFT_INIT};
    if (find_directory(&attempt, FALSE, NULL) && cb_draft_create(&attempt.draft)) {
        output->stream = attempt.draft;
        attempt.draft = (CbDraft)CB_DRAFT_INIT;
    } else if (!cb_draft_create_in_memory(&output->stream)) {
        cb_fail_to_write(output->given, errno, error);
    }
    return output->stream.fd;
}

gboolean cb_output_publish(CbOutput *output, GError **error)
{
    if (!cb_descriptor_is_ours(output->stream.fd, &output->stream.id))
        return cb_fail(error,
                       "cannot write %s: the program has closed its descriptor; record it "
                       "with `cali-bpf run`",
                       output->given);
    return output->is_scratch || write_version(output, NULL, TRUE, error);
}

void cb_output_preview(CbOutput *output)
{
    if (!output->is_scratch)
        write_version(output, NULL, FALSE, NULL);
}

char *cb_output_stream_path(const CbOutput *output)
{
    return g_strdup_printf("/proc/thread-self/fd/%d", output->stream.fd);
}

const char *cb_output_stamp(CbOutput *output)
{
    if (output->reservation && !output->stream_stamp) {
        output->stream_stamp = cb_stamp_text(&output->reservation->own, 0);
        fcntl(output->stream.fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    }
    return output->stream_stamp;
}

gboolean cb_output_is_overwritten(const CbOutput *output)
{
    const int fd = output->stream.fd;
    CbStamp stamp;
    return output->stream_stamp && cb_descriptor_is_ours(fd, &output->stream.id) &&
           (!cb_stamp_read_recording(fd, &stamp) ||
            stamp.writer != output->reservation->own.writer);
}

const char *cb_output_path(const CbOutput *output)
{
    return output->path;
}

char *cb_output_explain_path(const CbOutput *output)
{
    if (g_str_equal(output->path, output->given))
        return NULL;
    return g_strdup_printf("%s is kept, since another process of this job or time wrote it; this "
                           "one's is %s",
                           output->given, output->path);
}

void cb_output_free(CbOutput *output)
{
    if (!output)
        return;
    cb_draft_clear(&output->stream);
    cb_draft_clear(&output->first);
    g_free(output->stream_stamp);
    g_free(output->base);
    g_free(output->path);
    g_free(output->given);
    g_free(output);
}
