/*
 * An LD_AUDIT library, for `run` with --func or --usdt. Whenever the dynamic loader has mapped new
 * files, and before any of their code runs, the process waits until the recorder has probed them.
 * It waits by the launch handshake (usdt/handshake.h).
 *
 * It has no C library: a second copy would be probed like the program's, and count our calls.
 */
#include "loader/probes/gate/copies.h"
#include "usdt/handshake.h"

#include <link.h>

#define RECORDER_TIMEOUT_S 30

static struct handshake_server recorder; /* its address_size is 0 if there is none */

/* The rest of the text, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    while (*prefix)
        if (*prefix++ != *text++)
            return NULL;
    return text;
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
            handshake_locate(&recorder, HANDSHAKE_GATE, name);
    }
}

/* Gives whether it records us. */
static bool wait_for_recorder(void)
{
    const long filters = recorder.address_size ? handshake_own_filters() : -1;
    if (filters < 0 || filters > recorder.filters)
        return false;
    const long fd = handshake_connect(&recorder, RECORDER_TIMEOUT_S);
    if (handshake_is_admitted(fd))
        return true;
    /* Unless we only lack a descriptor or memory for now, it has gone, or does not record us. */
    if (fd != -EMFILE && fd != -ENFILE && fd != -ENOMEM && fd != -ENOBUFS)
        recorder.address_size = 0;
    return false;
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
    if (added && wait_for_recorder())
        guard_copies((const struct link_map *)*cookie, wait_for_recorder);
}
