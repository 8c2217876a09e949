/* The annotation library's side of the launch handshake (handshake.h). */
#include "usdt/collector.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#define RECORDER_TIMEOUT_S 10
#define SHORT_TIMEOUT_S 1 /* if we can do without an answer */
#define NAME_SIZE 80
#define OVERFLOW_UID 65534

static unsigned long long tagged_limit(void)
{
    static struct rlimit limit;
    if (!limit.rlim_max)
        arch_own_call(SYS_prlimit64, 0, RLIMIT_LOCKS, 0, (long)&limit, 0);
    return limit.rlim_cur >> HANDSHAKE_TAG_SHIFT == HANDSHAKE_TAG ? limit.rlim_cur : 0;
}

/* `given` is the variable, which may be NULL, and may go on after the name. */
static bool find_name(const char *given, bool in_process, char name[NAME_SIZE])
{
    if (given && *given)
        return snprintf(name, NAME_SIZE, "%.*s", (int)strcspn(given, "/"), given) < NAME_SIZE;
    const unsigned long long limit = tagged_limit();
    return limit && ((limit & HANDSHAKE_IN_PROCESS) != 0) == in_process &&
           snprintf(name, NAME_SIZE, HANDSHAKE_NAME_FORMAT, limit & HANDSHAKE_RANDOM_MASK,
                    limit >> HANDSHAKE_FILTERS_SHIFT & HANDSHAKE_MAX_FILTERS) > 0;
}

/* Gives a descriptor, or a negative number. */
static long connect_to(const char *name, int timeout_s)
{
    struct handshake_server server;
    handshake_locate(&server, HANDSHAKE_ABSTRACT, name);
    const long fd =
        handshake_own_filters() > server.filters ? -1 : handshake_connect(&server, timeout_s);
    /* A set-uid program does not follow a path that its user could have made a link. */
    if (fd != -ECONNREFUSED || getauxval(AT_SECURE))
        return fd;
    handshake_locate(&server, HANDSHAKE_FILE, name);
    return handshake_connect(&server, timeout_s);
}

bool cali_usdt_wait_for_recorder(void)
{
    char name[NAME_SIZE];
    return find_name(secure_getenv(CALI_ABI_RECORDER_VARIABLE), false, name) &&
           handshake_is_admitted(connect_to(name, RECORDER_TIMEOUT_S));
}

static bool has_uid_map(void)
{
    char first;
    const int fd = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
    const bool mapped = fd >= 0 && read(fd, &first, 1) == 1;
    if (fd >= 0)
        close(fd);
    return mapped;
}

/* We will load the file that it names, and the limit outlives sudo and `run` itself. In a user
 * namespace without a map, all users look alike. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    return !getauxval(AT_SECURE) &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid() && (peer.uid != OVERFLOW_UID || has_uid_map());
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
    const char *locator = secure_getenv(TABLES_VARIABLE);
    char name[NAME_SIZE];
    if (!find_name(locator, true, name))
        return;
    char collector[PATH_MAX] = "", own_locator[2 * NAME_SIZE];
    const int fd =
        (int)connect_to(name, locator && *locator ? SHORT_TIMEOUT_S : RECORDER_TIMEOUT_S);
    const int tables = fd < 0 ? -1 : receive_tables(fd, collector);
    if (tables >= 0) {
        snprintf(own_locator, sizeof own_locator, "%s/proc/self/fd/%d", name, tables);
        locator = own_locator;
    }
    if (locator && *locator && cali_usdt_collector_at(process, tables >= 0 ? collector : NULL))
        process->collector->join(locator);
    if (tables >= 0)
        close(tables);
    if (fd < 0)
        return;
    if (!(__atomic_load_n(&process->abi.semaphores[CALI_ABI_SELECTED], __ATOMIC_RELAXED) &
          COLLECTING))
        send(fd, &(char){HANDSHAKE_FAILED}, 1, MSG_NOSIGNAL);
    close(fd);
}
