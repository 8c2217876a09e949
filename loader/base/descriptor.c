#include "loader/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define FULL_STREAM_WAIT_MS 10000

int cb_descriptor_above_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    const int higher = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int saved_errno = errno;
    close(fd);
    errno = saved_errno;
    return higher;
}

static CbDescriptorId identify(int fd)
{
    struct stat file = {0};
    fstat(fd, &file);
    return (CbDescriptorId){file.st_dev, file.st_ino, fcntl(fd, F_GETSIG)};
}

/* A nameless file's inode goes to the next new file as soon as it is closed, so the open file gets
 * a tag too. The signal is never sent, since nothing asks for O_ASYNC. */
CbDescriptorId cb_descriptor_claim(int fd)
{
    fcntl(fd, F_SETSIG, SIGURG);
    return identify(fd);
}

gboolean cb_descriptor_is_ours(int fd, const CbDescriptorId *id)
{
    const CbDescriptorId now = identify(fd);
    return fd >= 0 && now.device == id->device && now.inode == id->inode && now.tag == id->tag;
}

gboolean cb_descriptor_write(int fd, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = write(fd, bytes + done, size - done);
        if (n >= 0)
            done += (size_t)n;
        else if (errno != EINTR && (errno != EAGAIN || poll(&(struct pollfd){fd, POLLOUT, 0}, 1,
                                                            FULL_STREAM_WAIT_MS) == 0))
            return FALSE;
    }
    return TRUE;
}
