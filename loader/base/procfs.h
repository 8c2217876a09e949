/* What /proc tells anyone of a process's family and environment. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static inline pid_t cb_own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* The contents of /proc/PID/FILE, or NULL with errno set. `size` may be NULL. */
char *cb_procfs_read(pid_t pid, const char *file, gsize *size);

/* As it was at its exec; empty if that cannot be read. */
GStrv cb_procfs_environment(pid_t pid);

typedef struct {
    pid_t pid, parent, group;
    char name[16];
    gboolean has_ended; /* all its threads, and it has yet to be waited for */
    int exit_status;    /* then as waitpid will give it */
    uint32_t flags;     /* the kernel's PF_ */
    uint64_t start_ticks, stack_start;
} CbProcessStatus;

/* FALSE, with errno set, if it is gone or cannot be read. */
gboolean cb_procfs_status(pid_t pid, CbProcessStatus *status);

/* The numbers in a directory such as /proc, as pid_t. */
GArray *cb_list_ids(const char *directory);

/* The processes below this one that still run, as CbProcessStatus, parents first. `run` is a
 * subreaper, so none of its command's leaves that tree. It reads all of /proc. */
GArray *cb_list_descendants(void);
gboolean cb_is_descendant(pid_t pid);

/* The `n` numbers that follow the first `text` in a file, or with "" those at its start. They stay
 * as they are if there is none. Safe in a signal handler, and no cancellation point. */
void cb_procfs_numbers(const char *path, const char *text, uint64_t *numbers, size_t n);

/* How many seccomp filters the calling thread has. Counting past 1 opens a file, which a filter may
 * punish, and is only done if `may_open`. Safe in a signal handler. */
uint32_t cb_seccomp_filters(gboolean may_open);
