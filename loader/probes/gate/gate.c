/*
 * An LD_AUDIT library, for `run` with --func or --usdt. Whenever the dynamic loader has mapped new
 * files, and before any of their code runs, the process waits until the recorder has probed them.
 *
 * It has no C library: a second copy would be probed like the program's, and count our calls.
 */
#include "loader/probes/gate/gate.h"

#include "loader/probes/gate/copies.h"
#include "usdt/arch.h"

#include <cali-bpf/abi.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>

#define RECORDER_TIMEOUT_S 30

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static long address_size, recorder_filters;

/* The rest of the text, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    while (*prefix)
        if (*prefix++ != *text++)
            return NULL;
    return text;
}

static long number_at(const char *text)
{
    long number = 0;
    for (int digits = 0; digits < 9 && *text >= '0' && *text <= '9'; digits++)
        number = number * 10 + (*text++ - '0');
    return number;
}

static char *append(char *at, const char *text)
{
    for (; *text && at < address.sun_path + sizeof address.sun_path; text++) {
        *at++ = *text;
        if (*text == '-')
            recorder_filters = number_at(text + 1);
    }
    return at;
}

static bool is_valgrind(const char *path)
{
    for (const char *at = path; *at; at++)
        path = *at == '/' ? at + 1 : path;
    return after("valgrind", path);
}

/* Memcheck finds invalid frees in the dynamic loader of any program that has an audit library. */
static void leave_list(char *variable)
{
    const char *list = after("LD_AUDIT=", variable);
    if (list) /* we come first */
        for (char *at = variable + (list - variable); *at && *at != ':'; at++)
            *at = ':';
}

__attribute__((constructor)) static void find_recorder(int argc, char **argv, char **environment)
{
    const bool starts_valgrind = argc > 0 && is_valgrind(argv[0]);
    for (; environment && *environment; environment++) {
        if (starts_valgrind)
            leave_list(*environment);
        const char *name = after(CALI_ABI_RECORDER_VARIABLE "=", *environment);
        if (name)
            address_size =
                append(append(address.sun_path + 1, CB_GATE_PREFIX), name) - (char *)&address;
    }
}

/* A filter that the recorder does not have itself may kill us for opening a socket. Reading a file
 * is safe: the dynamic loader has just done that. It holds its lock, so the buffer is ours. */
static bool may_open_socket(void)
{
    static char status[16384];
    const long fd = arch_own_call(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/status",
                                  O_RDONLY | O_CLOEXEC, 0, 0);
    if (fd < 0)
        return false;
    const long length = arch_own_call(SYS_read, fd, (long)status, sizeof status - 1, 0, 0);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    status[length > 0 ? length : 0] = '\0';
    for (const char *at = status; *at; at++) {
        const char *count = after("\n" CALI_ABI_FILTERS_FIELD ":\t", at);
        if (count)
            return number_at(count) <= recorder_filters;
    }
    return length > 0 && length < (long)sizeof status - 1;
}

static void wait_for_recorder(long fd)
{
    static const struct timeval timeout = {.tv_sec = RECORDER_TIMEOUT_S};
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, (long)&timeout, sizeof timeout);
    arch_own_call(SYS_setsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, (long)&timeout, sizeof timeout);
    long result;
    char answer;
    while ((result = arch_own_call(SYS_connect, fd, (long)&address, address_size, 0, 0)) == -EINTR)
        ;
    while (result >= 0 && (result = arch_own_call(SYS_read, fd, (long)&answer, 1, 0, 0)) == -EINTR)
        result = 0;
    if (result != 1) /* it has gone, or does not record us */
        address_size = 0;
}

/* Gives whether it records us. */
static bool visit_recorder(void)
{
    if (!address_size || !may_open_socket())
        return false;
    const long fd = arch_own_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0, 0);
    if (fd < 0)
        return false;
    wait_for_recorder(fd);
    arch_own_call(SYS_close, fd, 0, 0, 0, 0);
    return address_size != 0;
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): as <link.h> declares it */
void la_activity(uintptr_t *cookie, unsigned flag)
{
    static bool adding;
    const bool added = adding && flag == LA_ACT_CONSISTENT;
    adding = flag == LA_ACT_ADD;
    if (added && visit_recorder())
        guard_copies((const struct link_map *)*cookie, visit_recorder);
}
