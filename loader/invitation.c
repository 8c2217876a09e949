#include "loader/invitation.h"

#include "loader/target.h"
#include "tools/profile/error.h"

#include <cali-bpf/abi.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ANSWERS_AT_A_TIME 64 /* so that a flood of callers cannot hold up the recording */

static long filters_of(pid_t pid)
{
    g_autofree char *count = cb_proc_field(pid, CALI_ABI_FILTERS_FIELD);
    return count ? strtol(count, NULL, 10) : 0;
}

char *cb_invitation_name(void)
{
    g_autofree char *unique = g_uuid_string_random();
    return g_strdup_printf("cali-bpf-%s-%ld", unique, filters_of(getpid()));
}

int cb_invitation_open(const char *name, GError **error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t length = g_strlcpy(address.sun_path + 1, name, sizeof address.sun_path - 1);
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    cb_fail(error, "cannot open a socket for the command to wait at: %s", g_strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}

void cb_invitation_answer(int listener, gboolean (*welcome)(pid_t pid, void *data), void *data)
{
    for (int i = 0; i < ANSWERS_AT_A_TIME && listener >= 0; i++) {
        const int guest = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (guest < 0)
            return;
        struct ucred who;
        socklen_t size = sizeof who;
        if (getsockopt(guest, SOL_SOCKET, SO_PEERCRED, &who, &size) == 0 && welcome(who.pid, data))
            send(guest, "", 1, MSG_NOSIGNAL);
        close(guest);
    }
}

gboolean cb_invitation_is_held_by(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *wanted = g_strconcat(CALI_ABI_RECORDER_VARIABLE "=", name, NULL);
    g_autofree char *variables = NULL;
    gsize size = 0;
    /* In the middle of an exec it reads as empty, and we go by the likelier case. */
    return filters_of(pid) <= filters_of(getpid()) &&
           g_file_get_contents(path, &variables, &size, NULL) &&
           (size == 0 || memmem(variables, size, wanted, strlen(wanted)));
}
