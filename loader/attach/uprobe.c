#include "loader/attach/uprobe.h"

#include "bpf/probe_sites.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SEMAPHORE_SHIFT 32 /* the uprobe PMU's format/ref_ctr_offset */
#define CLOSING_THREADS 16

int cb_uprobe_multi_link(int program, const char *path, const CbUprobeList *list, pid_t pid)
{
    /* bpf_attr.link_create, for which libbpf 1.1 has no wrapper. */
    struct {
        uint32_t program, target, attach_type, flags;
        uint64_t path, offsets, semaphore_offsets, cookies;
        uint32_t count, uprobe_flags, pid, padding;
    } link = {
        .program = (uint32_t)program,
        .attach_type = CB_ATTACH_UPROBE_MULTI,
        .path = (uint64_t)path,
        .offsets = (uint64_t)list->offsets,
        .semaphore_offsets = (uint64_t)list->semaphore_offsets,
        .cookies = (uint64_t)list->cookies,
        .count = list->count,
        .pid = (uint32_t)pid,
    };
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
}

static int perf_uprobe(const CbUprobe *uprobe, const char *path, pid_t tid)
{
    g_autofree char *type = NULL;
    if (uprobe->semaphore_offset > UINT64_MAX >> SEMAPHORE_SHIFT) {
        errno = EFBIG; /* the kernel would raise some other word */
        return -1;
    }
    if (!g_file_get_contents("/sys/bus/event_source/devices/uprobe/type", &type, NULL, NULL)) {
        errno = EOPNOTSUPP;
        return -1;
    }
    struct perf_event_attr event = {
        .type = (uint32_t)strtoul(type, NULL, 10),
        .size = sizeof event,
        .config = uprobe->semaphore_offset << SEMAPHORE_SHIFT,
        .config1 = (uint64_t)path,
        .config2 = uprobe->offset,
    };
    const int fd = (int)syscall(SYS_perf_event_open, &event, tid, tid < 0 ? sched_getcpu() : -1, -1,
                                PERF_FLAG_FD_CLOEXEC);
    if (fd < 0 || (!uprobe->cookie && ioctl(fd, PERF_EVENT_IOC_SET_BPF, uprobe->perf_program) == 0))
        return fd;
    /* A link keeps the event open. */
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = uprobe->cookie);
    const int link =
        uprobe->cookie ? bpf_link_create(uprobe->perf_program, fd, BPF_PERF_EVENT, &options) : -1;
    const int cause = errno;
    close(fd);
    errno = cause;
    return MAX(link, -1);
}

/* A kernel that would allow it gets as far as looking the file up. */
gboolean cb_uprobe_try_perf_event(void)
{
    return perf_uprobe(&(CbUprobe){.perf_program = -1}, "/proc/self/status/none", 0) < 0 &&
           errno == ENOTDIR;
}

int cb_uprobe_place(const CbUprobe *uprobe, const CbTarget *only)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", uprobe->file);
    /* A link knows a process by its main thread's memory, and one that has left has none. */
    if (uprobe->multi_program >= 0 && (!only || only->tid == only->pid))
        return cb_uprobe_multi_link(
            uprobe->multi_program, path,
            &(CbUprobeList){&uprobe->offset, &uprobe->semaphore_offset, NULL, 1},
            only ? only->pid : 0);
    return perf_uprobe(uprobe, path, only ? only->tid : -1);
}

char *cb_uprobe_explain(int cause)
{
    return g_strdup_printf(
        "%s; %s", g_strerror(cause),
        cause == EMFILE ? "raise the limit of open files (ulimit -n)"
        : cause == E2BIG
            ? "a recording has room for " G_STRINGIFY(CB_MAX_SITES) " probes, so ask for fewer"
        : cause == EACCES || cause == EPERM ? "run with sudo, or add CAP_SYS_ADMIN"
                                            : "`cali-bpf doctor` shows what this kernel allows");
}

int cb_uprobe_watch_file(int inotify, int file)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    return inotify_add_watch(inotify, path, IN_MODIFY);
}

int cb_uprobe_next_written(int inotify)
{
    struct inotify_event event; /* the watch of a file brings no name */
    while (read(inotify, &event, sizeof event) == sizeof event)
        if (event.mask & IN_MODIFY)
            return event.wd;
    return -1;
}

/* A process may have several recordings, each in a thread of its own. */
static _Thread_local GThreadPool *closers;

static void close_one(gpointer fd_plus_one, gpointer unused)
{
    (void)unused;
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

void cb_uprobe_remove(int fd)
{
    if (fd < 0)
        return;
    if (!closers)
        closers = g_thread_pool_new(close_one, NULL, CLOSING_THREADS, FALSE, NULL);
    g_thread_pool_push(closers, GINT_TO_POINTER(fd + 1), NULL);
}

void cb_uprobe_wait_for_removals(void)
{
    if (closers)
        g_thread_pool_free(g_steal_pointer(&closers), FALSE, TRUE);
}
