#include "loader/base/procfs.h"
#include "loader/base/lists.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { /* the numbers of proc(5), less those up to the name, which may hold anything */
    STAT_STATE = 3 - 2,
    STAT_PARENT = 4 - 2,
    STAT_GROUP = 5 - 2,
    STAT_FLAGS = 9 - 2,
    STAT_THREADS = 20 - 2,
    STAT_START = 22 - 2,
    STAT_STACK = 28 - 2,
    STAT_EXIT = 52 - 2
};

char *cb_procfs_read(pid_t pid, const char *file, gsize *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file);
    g_autoptr(GError) error = NULL;
    char *text = NULL;
    if (!g_file_get_contents(path, &text, size, &error))
        errno = error->code == G_FILE_ERROR_ACCES || error->code == G_FILE_ERROR_PERM ? EACCES
                : error->code == G_FILE_ERROR_MFILE                                   ? EMFILE
                                                                                      : ESRCH;
    return text;
}

GStrv cb_procfs_environment(pid_t pid)
{
    gsize size = 0;
    g_autofree char *text = cb_procfs_read(pid, "environ", &size);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    for (gsize at = 0; text && at < size; at += strlen(text + at) + 1)
        g_ptr_array_add(variables, g_strdup(text + at));
    return cb_take_strv(variables);
}

gboolean cb_procfs_status(pid_t pid, CbProcessStatus *status)
{
    g_autofree char *text = cb_procfs_read(pid, "stat", NULL);
    const char *name = text ? strchr(text, '(') : NULL;
    const char *rest = name ? strrchr(name, ')') : NULL;
    g_auto(GStrv) fields = g_strsplit(rest ? rest : "", " ", -1);
    if (!rest || g_strv_length(fields) <= STAT_EXIT)
        return FALSE;
    *status = (CbProcessStatus){
        .pid = pid,
        .parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10),
        .group = (pid_t)strtol(fields[STAT_GROUP], NULL, 10),
        .has_ended =
            strchr("ZX", *fields[STAT_STATE]) && strtol(fields[STAT_THREADS], NULL, 10) <= 1,
        .exit_status = (int)strtol(fields[STAT_EXIT], NULL, 10),
        .flags = (uint32_t)strtoul(fields[STAT_FLAGS], NULL, 10),
        .start_ticks = strtoull(fields[STAT_START], NULL, 10),
        .stack_start = strtoull(fields[STAT_STACK], NULL, 10),
    };
    g_strlcpy(status->name, name + 1, MIN(sizeof status->name, (size_t)(rest - name)));
    return TRUE;
}

GArray *cb_list_ids(const char *directory)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GDir) dir = g_dir_open(directory, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        const pid_t id = (pid_t)strtol(name, NULL, 10);
        if (id > 0)
            g_array_append_val(ids, id);
    }
    return ids;
}

GArray *cb_list_descendants(void)
{
    GArray *found = g_array_new(FALSE, FALSE, sizeof(CbProcessStatus));
    siginfo_t state;
    if (waitid(P_ALL, 0, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return found;

    g_autoptr(GArray) pids = cb_list_ids("/proc");
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(CbProcessStatus));
    for (guint i = 0; i < pids->len; i++) {
        CbProcessStatus status;
        if (cb_procfs_status(g_array_index(pids, pid_t, i), &status))
            g_array_append_val(all, status);
    }
    g_autoptr(GHashTable) family = g_hash_table_new(NULL, NULL);
    g_hash_table_add(family, GINT_TO_POINTER(getpid()));
    for (guint known = 0; known < g_hash_table_size(family);) {
        known = g_hash_table_size(family);
        for (guint i = 0; i < all->len; i++) {
            const CbProcessStatus *status = &g_array_index(all, CbProcessStatus, i);
            if (g_hash_table_contains(family, GINT_TO_POINTER(status->parent)) &&
                g_hash_table_add(family, GINT_TO_POINTER(status->pid)) && !status->has_ended)
                g_array_append_vals(found, status, 1);
        }
    }
    return found;
}

gboolean cb_is_descendant(pid_t pid)
{
    for (CbProcessStatus status; cb_procfs_status(pid, &status); pid = status.parent)
        if (status.parent == getpid())
            return TRUE;
    return FALSE;
}

void cb_procfs_numbers(const char *path, const char *text, uint64_t *numbers, size_t n)
{
    const long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    char chunk[512] = "";
    const char *wanted = text;
    gboolean in_number = FALSE;
    for (long length; n && (length = syscall(SYS_read, fd, chunk, sizeof chunk)) > 0;) {
        for (const char *at = chunk; n && at < chunk + length; at++) {
            if (*wanted) {
                wanted = *at == *wanted ? wanted + 1 : text + (*at == *text);
            } else if (g_ascii_isdigit(*at)) {
                *numbers = (in_number ? *numbers * 10 : 0) + (uint64_t)(*at - '0');
                in_number = TRUE;
            } else if (in_number) {
                in_number = FALSE;
                numbers++;
                n--;
            }
        }
    }
    syscall(SYS_close, fd);
}

uint32_t cb_seccomp_filters(gboolean may_open)
{
    uint64_t filters = 1;
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
        return 0;
    if (may_open)
        cb_procfs_numbers("/proc/thread-self/status", "\nSeccomp_filters:", &filters, 1);
    return (uint32_t)filters;
}
