#include "tools/cali/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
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
