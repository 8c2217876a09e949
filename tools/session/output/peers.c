#include "tools/session/output/peers.h"

#include "tools/session/output/launcher.h"

#include <fcntl.h>

/* Never closed: the program may have given its number to another file. */
static int descriptor(void)
{
    static gsize opened;
    static int fd;
    if (g_once_init_enter(&opened)) {
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
        g_once_init_leave(&opened, 1);
    }
    return fd;
}

/* Odd bytes, so that no two locks are joined. */
static struct flock lock_of(uint64_t job, const char *flag, short type)
{
    return (struct flock){
        .l_type = type, .l_start = (off_t)((job ^ cb_job_hash(flag)) >> 2 | 1), .l_len = 1};
}

static gboolean set(uint64_t job, const char *flag, short type)
{
    struct flock lock = lock_of(job, flag, type);
    return job && fcntl(descriptor(), F_OFD_SETLK, &lock) == 0;
}

void cb_peers_raise(uint64_t job, const char *flag)
{
    set(job, flag, F_RDLCK);
}

void cb_peers_lower(uint64_t job, const char *flag)
{
    set(job, flag, F_UNLCK);
}

gboolean cb_peers_have_raised(uint64_t job, const char *flag)
{
    struct flock lock = lock_of(job, flag, F_WRLCK);
    /* A longer lock is a stranger's. */
    return job && fcntl(descriptor(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
           lock.l_len == 1;
}

gboolean cb_peers_raise_first(uint64_t job, const char *flag)
{
    return set(job, flag, F_WRLCK) || !cb_peers_have_raised(job, flag);
}
