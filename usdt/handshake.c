#include "usdt/handshake.h"

#include "usdt/arch.h"
#include "usdt/collector.h"
#include "usdt/ticket.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#define RECORDER_TIMEOUT_S 10
#define SHORT_TIMEOUT_S 1 /* if we can do without an answer */
#define NAME_SIZE 80
#define OVERFLOW_UID 65534

/* Gives its length, or 0. */
static long read_text(const char *path, char *text, size_t size)
{
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
    memset(text, 0, size);
    if (fd < 0)
        return 0;
    const long length = arch_own_call(SYS_read, fd, (long)text, (long)size - 1, 0, 0);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return length > 0 ? length : 0;
}

/* A filter that the recorder does not have itself may kill us for opening a socket. Reading a file
 * is safe: the dynamic loader has just done that. */
static bool has_filters_of_its_own(const char *recorder)
{
    char status[8192];
    read_text("/proc/self/status", status, sizeof status);
    const char *ours = strstr(status, "\n" CALI_ABI_FILTERS_FIELD ":");
    const char *theirs = strrchr(recorder, '-');
    return ours && theirs && strtol(strchr(ours, ':') + 1, NULL, 10) > strtol(theirs + 1, NULL, 10);
}

static unsigned long long own_ticket(void)
{
    static struct rlimit limit;
    if (!limit.rlim_max)
        arch_own_call(SYS_prlimit64, 0, RLIMIT_LOCKS, 0, (long)&limit, 0);
    return limit.rlim_cur >> TICKET_TAG_SHIFT == TICKET_TAG ? limit.rlim_cur : 0;
}

/* `given` is the variable, which may be NULL, and may go on after the name. */
static bool find_name(const char *given, bool in_process, char name[NAME_SIZE])
{
    if (given && *given)
        return snprintf(name, NAME_SIZE, "%.*s", (int)strcspn(given, "/"), given) < NAME_SIZE;
    const unsigned long long ticket = own_ticket();
    return ticket && ((ticket & TICKET_IN_PROCESS) != 0) == in_process &&
           snprintf(name, NAME_SIZE, TICKET_NAME_FORMAT, ticket & TICKET_RANDOM_MASK,
                    ticket >> TICKET_FILTERS_SHIFT & TICKET_MAX_FILTERS) > 0;
}

static long call_until_done(long number, long fd, void *data, long size)
{
    long result;
    while ((result = arch_own_call(number, fd, (long)data, size, 0, 0)) == -EINTR)
        ;
    return result;
}

/* An empty prefix stands for the abstract namespace. */
static long connect_at(long fd, const char *prefix, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *end = stpcpy(stpcpy(address.sun_path + !*prefix, prefix), name);
    return call_until_done(SYS_connect, fd, &address, end - (char *)&address);
}

/* Gives a descriptor, or -1. */
static long connect_to(const char *name, int timeout_s)
{
    const long fd = has_filters_of_its_own(name)
                        ? -1
                        : arch_own_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0, 0);
    if (fd < 0)
        return -1;
    const struct timeval timeout = {.tv_sec = timeout_s};
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, (long)&timeout, sizeof timeout);
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, (long)&timeout, sizeof timeout);
    /* A set-uid program does not follow a path that its user could have made a link. */
    const long result = connect_at(fd, "", name);
    if (result == 0 || (result == -ECONNREFUSED && !getauxval(AT_SECURE) &&
                        connect_at(fd, TICKET_FILE_PREFIX, name) == 0))
        return fd;
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return -1;
}

bool cali_usdt_meet_recorder(void)
{
    char name[NAME_SIZE], answer;
    const long fd = find_name(secure_getenv(CALI_ABI_RECORDER_VARIABLE), false, name)
                        ? connect_to(name, RECORDER_TIMEOUT_S)
                        : -1;
    if (fd < 0)
        return false;
    const bool invited = call_until_done(SYS_read, fd, &answer, 1) == 1;
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return invited;
}

/* We will load the file that it names, and the ticket outlives sudo and `run` itself. In a user
 * namespace without a map, all users look alike. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    char map[8];
    return !getauxval(AT_SECURE) &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() &&
           (peer.uid != OVERFLOW_UID || read_text("/proc/self/uid_map", map, sizeof map) > 0);
}

/* Gives their descriptor and the collector's path, or -1. */
static int receive_tables(int fd, char collector[PATH_MAX])
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){collector, PATH_MAX - 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    int tables = -1;
    if (TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC)) > 0 &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&tables, CMSG_DATA(&control.header), sizeof tables);
    if (tables < 0 || is_own_user(fd))
        return tables;
    close(tables);
    return -1;
}

void cali_usdt_join_run(struct process *process)
{
    const char *way = secure_getenv(TABLES_VARIABLE);
    char name[NAME_SIZE];
    if (!find_name(way, true, name))
        return;
    char collector[PATH_MAX] = "", own_way[2 * NAME_SIZE];
    const int fd = (int)connect_to(name, way && *way ? SHORT_TIMEOUT_S : RECORDER_TIMEOUT_S);
    const int tables = fd < 0 ? -1 : receive_tables(fd, collector);
    if (tables >= 0) {
        snprintf(own_way, sizeof own_way, "%s/proc/self/fd/%d", name, tables);
        way = own_way;
    }
    if (way && *way && cali_usdt_collector_at(process, tables >= 0 ? collector : NULL))
        process->collector->join(way);
    if (tables >= 0)
        close(tables);
    if (fd < 0)
        return;
    if (!(__atomic_load_n(&process->abi.semaphores[CALI_ABI_SELECTED], __ATOMIC_RELAXED) &
          COLLECTING))
        send(fd, &(char){TICKET_FAILED}, 1, MSG_NOSIGNAL);
    close(fd);
}
