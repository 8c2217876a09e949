/*
 * The launch handshake, by which a new program waits until the `cali-bpf run` above it records it.
 * This is the protocol, and what all its clients share; loader/attach/handshake.c is the server.
 *
 * The program connects to `run`'s socket and blocks. `run` hangs up on a process that it does not
 * want. Otherwise it answers, once it is ready, with a string. With BPF that is empty, and means
 * that the program's file is probed. With the in-process collector it is the collector's path, and
 * carries the descriptor of the tables; a program that cannot join then sends HANDSHAKE_FAILED.
 *
 * A variable names the socket. Since a program may be started with no environment and no spare
 * descriptor, that name is also in a resource limit, which every descendant inherits: the soft
 * limit of file locks, which Linux has ignored since 2.4.25. Reading it is one system call, the
 * same that the C library makes at every start.
 *
 * Nothing here needs the C library, which the LD_AUDIT client (loader/probes/gate/) lacks.
 */
#pragma once

#include "usdt/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>

/* With BPF, CALI_ABI_RECORDER_VARIABLE has the name. With the in-process collector this has it, and
 * then a path in /proc to the tables' memory file, for a program that cannot use the socket. */
#define TABLES_VARIABLE "CALI_BPF_TABLES"
#define COLLECTOR_VARIABLE "CALI_BPF_COLLECTOR_FILE"
#define COLLECTOR_FILE "libcali-collector.so"
#define SHARED_FILE "libcali-usdt-shared.so.1" /* the annotation library, beside that */

/* The limit, from the top: a tag, whether the collector is the in-process one, how many seccomp
 * filters `run` has, and a random number. */
#define HANDSHAKE_TAG 0x4a11ULL
#define HANDSHAKE_TAG_SHIFT 48
#define HANDSHAKE_IN_PROCESS (1ULL << 47)
#define HANDSHAKE_FILTERS_SHIFT 40
#define HANDSHAKE_MAX_FILTERS 127ULL
#define HANDSHAKE_RANDOM_MASK ((1ULL << HANDSHAKE_FILTERS_SHIFT) - 1)

#define HANDSHAKE_NAME_PREFIX "cali-bpf-"
/* Of the random number, and the filters. */
#define HANDSHAKE_NAME_FORMAT HANDSHAKE_NAME_PREFIX "%010llx-%llu"

/* What comes before the name in a socket's address. The socket is abstract; the file is for
 * programs in another network namespace. The gate waits for --func and --usdt at a socket of its
 * own. */
#define HANDSHAKE_ABSTRACT ""
#define HANDSHAKE_FILE "/tmp/."
#define HANDSHAKE_GATE "gate-"

#define HANDSHAKE_FAILED 'F'

struct handshake_server {
    struct sockaddr_un address;
    socklen_t address_size;
    long filters; /* how many seccomp filters `run` has */
};

/* `name` ends at a slash, if it has one. */
static inline void handshake_locate(struct handshake_server *server, const char *prefix,
                                    const char *name)
{
    char *at = server->address.sun_path, *const end = at + sizeof server->address.sun_path;
    server->address.sun_family = AF_UNIX;
    server->filters = 0;
    if (*prefix != '/')
        *at++ = '\0';
    while (*prefix)
        *at++ = *prefix++;
    for (; *name && *name != '/' && at < end; name++) {
        *at++ = *name;
        server->filters =
            *name >= '0' && *name <= '9' ? server->filters % 1000000 * 10 + *name - '0' : 0;
    }
    server->address_size = (socklen_t)(at - (char *)&server->address);
}

static inline long handshake_call(long number, long fd, void *data, long size)
{
    long result;
    while ((result = arch_own_call(number, fd, (long)data, size, 0, 0)) == -EINTR)
        ;
    return result;
}

#define HANDSHAKE_NO_FIELD (-2)

/* The number after `field` in this thread's status, or -1 without /proc. */
static inline long handshake_status_field(const char *field)
{
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/status",
                                  O_RDONLY | O_CLOEXEC, 0, 0);
    if (fd < 0)
        return -1;
    char text[2048]; /* the list of groups, which comes first, can be much longer */
    const char *wanted = field;
    long number = 0, length;
    while (wanted && (length = handshake_call(SYS_read, fd, text, sizeof text)) > 0) {
        for (const char *at = text; wanted && at < text + length; at++) {
            if (*wanted) /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): the call filled it */
                wanted = *at == *wanted ? wanted + 1 : field + (*at == *field);
            else if (*at != '\n')
                number = number * 10 + *at - '0';
            else
                wanted = NULL;
        }
    }
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return length < 0 ? -1 : wanted ? HANDSHAKE_NO_FIELD : number;
}

/* How many seccomp filters this thread has, or -1 without /proc. One that `run` does not have too
 * may kill us for opening a socket. Reading a file is safe: the dynamic loader has just done that.
 * Before Linux 5.9, any number of them counts as one. */
static inline long handshake_own_filters(void)
{
    const long filters = handshake_status_field("\n" CALI_ABI_FILTERS_FIELD ":\t");
    return filters != HANDSHAKE_NO_FIELD ? filters : handshake_status_field("\nSeccomp:\t") > 0;
}

/* Gives a descriptor, on which calls give up after `timeout_s`; or a negative errno. */
static inline long handshake_connect(const struct handshake_server *server, int timeout_s)
{
    const long fd = arch_own_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0, 0);
    if (fd < 0)
        return fd;
    const struct timeval timeout = {.tv_sec = timeout_s};
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, (long)&timeout, sizeof timeout);
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, (long)&timeout, sizeof timeout);
    const long result =
        handshake_call(SYS_connect, fd, (void *)&server->address, server->address_size);
    if (result < 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return result < 0 ? result : fd;
}

/* Waits for the answer of a recorder that uses BPF, and hangs up. `fd` may be negative. */
static inline bool handshake_is_admitted(long fd)
{
    char answer;
    const bool admitted = fd >= 0 && handshake_call(SYS_read, fd, &answer, 1) == 1;
    if (fd >= 0)
        arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return admitted;
}
