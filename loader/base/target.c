#include "loader/base/target.h"

#include "loader/base/error.h"
#include "loader/base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* Of a task's flags. */
#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40

GArray *cb_list_threads(pid_t pid)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d/task", pid);
    return cb_list_ids(directory);
}

char *cb_proc_text(pid_t id, const char *file)
{
    return cb_procfs_read(id, file, NULL);
}

char *cb_proc_field(pid_t id, const char *field)
{
    g_autofree char *status = cb_proc_text(id, "status");
    g_autofree char *key = g_strdup_printf("\n%s:\t", field);
    const char *at = status ? strstr(status, key) : NULL;
    if (!at)
        return NULL;
    at += strlen(key);
    return g_strndup(at, strcspn(at, "\n"));
}

pid_t cb_parent_of(pid_t pid)
{
    g_autofree char *parent = cb_proc_field(pid, "PPid");
    return parent ? (pid_t)strtol(parent, NULL, 10) : 0;
}

gboolean cb_birth_of(pid_t pid, CbBirth *birth)
{
    CbProcessStatus status;
    if (!cb_procfs_status(pid, &status))
        return FALSE;
    *birth = (CbBirth){status.parent, status.start_ticks, !(status.flags & PF_FORKNOEXEC)};
    return TRUE;
}

gboolean cb_has_begun_to_exit(pid_t tid)
{
    CbProcessStatus status;
    return cb_procfs_status(tid, &status) ? (status.flags & PF_EXITING) != 0 : errno == ESRCH;
}

uint64_t cb_ticks_since_boot(void)
{
    const uint64_t a_second = (uint64_t)sysconf(_SC_CLK_TCK);
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * a_second + (uint64_t)now.tv_nsec * a_second / 1000000000;
}

char *cb_command_line(const char *arguments, size_t size)
{
    GString *line = g_string_new(NULL);
    while (size > 0 && !arguments[size - 1]) /* a program that sets its title pads it with NULs */
        size--;
    for (size_t at = 0; at < size;) {
        g_autofree char *word = g_strndup(arguments + at, size - at);
        g_autofree char *quoted = g_shell_quote(word);
        const gboolean plain = word[0] && !strpbrk(word, " \t\n\"'\\$`&|;<>()*?[]{}#~!");
        g_string_append_printf(line, "%s%s", at ? " " : "", plain ? word : quoted);
        at += strlen(word) + 1;
    }
    return g_string_free(line, FALSE);
}

char *cb_proc_command(pid_t id)
{
    gsize size = 0;
    g_autofree char *arguments = cb_procfs_read(id, "cmdline", &size);
    return arguments && size ? cb_command_line(arguments, size) : NULL;
}

static void clear_mapping(gpointer mapping)
{
    g_free(((CbMapping *)mapping)->path);
}

gboolean cb_mapping_parse(char *line, CbMapping *mapping)
{
    char modes[5];
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping->start,
               &mapping->end, modes, &mapping->offset, &mapping->inode, &path_at) != 5)
        return FALSE;
    mapping->writable = modes[1] == 'w';
    mapping->executable = modes[2] == 'x';
    mapping->path = line + path_at;
    return TRUE;
}

static void parse_maps(char *text, CbTarget *target)
{
    GArray *mappings = target->mappings = g_array_new(FALSE, FALSE, sizeof(CbMapping));
    g_array_set_clear_func(mappings, clear_mapping);
    for (char *line; (line = strsep(&text, "\n"));) {
        CbMapping mapping;
        if (!cb_mapping_parse(line, &mapping))
            continue;
        if (g_str_equal(mapping.path, "[vdso]")) {
            target->vdso_start = mapping.start;
            target->vdso_end = mapping.end;
        }
        if (!mapping.inode)
            continue;
        mapping.path = g_strdup(mapping.path);
        g_array_append_val(mappings, mapping);
    }
}

CbTarget *cb_target_open(pid_t pid)
{
    pid_t tid = pid;
    g_autofree char *maps = cb_proc_text(pid, "maps");
    if (!maps && errno != EACCES)
        return NULL;
    if (!maps || !maps[0]) {
        const int cause = maps ? ESRCH : errno;
        g_autoptr(GArray) tids = cb_list_threads(pid);
        for (guint i = 0; i < tids->len && (!maps || !maps[0]); i++) {
            tid = g_array_index(tids, pid_t, i);
            g_free(maps);
            maps = cb_proc_text(tid, "maps");
        }
        if (!maps || !maps[0]) {
            errno = cause;
            return NULL;
        }
    }
    CbTarget *target = g_new(CbTarget, 1);
    *target = (CbTarget){.pid = pid, .tid = tid};
    parse_maps(maps, target);
    return target;
}

CbTarget *cb_target_open_named(pid_t pid, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    if (!self || strtol(self, NULL, 10) != getpid()) {
        cb_fail(error, "/proc is not that of this PID namespace; mount it, as `unshare "
                       "--mount-proc` does");
        return NULL;
    }
    g_autofree char *tgid = cb_proc_field(pid, "Tgid");
    CbTarget *target = tgid ? cb_target_open((pid_t)strtol(tgid, NULL, 10)) : NULL;
    if (target)
        return target;
    if (!tgid)
        cb_fail(error, "there is no process %d; `cali-bpf list --all` shows those with marks", pid);
    else if (errno == ESRCH)
        cb_fail(error,
                "process %d has exited or is a kernel thread; `cali-bpf list --all` shows "
                "the processes with marks",
                pid);
    else
        cb_fail(error, "cannot read process %d: %s; run with sudo, or with CAP_SYS_PTRACE", pid,
                g_strerror(errno));
    return NULL;
}

void cb_target_free(CbTarget *target)
{
    if (target)
        g_array_unref(target->mappings);
    g_free(target);
}

int cb_open_regular(const char *path, uint64_t inode)
{
    const int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -1;
    struct stat status;
    int fd = -1, cause = ENOENT;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        (!inode || status.st_ino == inode)) {
        g_autofree char *again = g_strdup_printf("/proc/self/fd/%d", handle);
        fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        cause = errno;
    }
    close(handle);
    errno = cause;
    return fd;
}

int cb_mapping_open(pid_t tid, const CbMapping *mapping)
{
    /* The first always works for root. The others need less privilege, or no live process. */
    g_autofree char *mapped = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                                              mapping->start, mapping->end);
    g_autofree char *rooted = g_strdup_printf("/proc/%d/root%s", tid, mapping->path);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", tid);
    const char *const ways[] = {mapped, rooted, executable, mapping->path};
    int fd = -1;
    for (size_t i = 0; i < G_N_ELEMENTS(ways) && fd < 0; i++)
        fd = cb_open_regular(ways[i], i ? mapping->inode : 0);
    return fd;
}

char *cb_file_identity(const struct stat *status)
{
    return g_strdup_printf("%jx %jx %jx %jx %lx", (uintmax_t)status->st_dev,
                           (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                           (uintmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

uint64_t cb_target_data_address(const CbTarget *target, const CbMapping *code, uint64_t offset)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *m = &g_array_index(target->mappings, CbMapping, i);
        if (m->inode == code->inode && m->writable && m->start >= code->start &&
            offset - m->offset < m->end - m->start && strcmp(m->path, code->path) == 0)
            return m->start + offset - m->offset;
    }
    return 0;
}

gboolean cb_target_maps_code(const CbTarget *target, uint64_t inode, uint64_t offset)
{
    for (guint i = 0; i < target->mappings->len; i++) {
        const CbMapping *m = &g_array_index(target->mappings, CbMapping, i);
        if (m->inode == inode && m->executable && offset - m->offset < m->end - m->start)
            return TRUE;
    }
    return FALSE;
}

/* The descriptor stays with the program that ran when it was opened. Only if that is the one that
 * gave us an address, and not some set-uid one since, is the address its own business. */
int cb_open_memory_to_write(pid_t tid, uint64_t executable_inode)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", tid);
    const int memory = open(path, O_RDWR | O_CLOEXEC);
    struct stat status;
    if (memory < 0 || (stat(executable, &status) == 0 && !(status.st_mode & (S_ISUID | S_ISGID)) &&
                       status.st_ino == executable_inode))
        return memory;
    close(memory);
    return -1;
}

gboolean cb_read_memory(pid_t tid, void *to, size_t size, uint64_t address)
{
    const struct iovec here = {to, size}, there = {(void *)address, size};
    return process_vm_readv(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
