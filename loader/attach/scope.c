#include "loader/attach/scope.h"

#include "loader/base/error.h"
#include "loader/base/linux_abi.h"
#include "loader/base/procfs.h"

#include <errno.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

struct CbScope {
    const CbRecordOptions *options;
    CbKernel *kernel;
    GArray *roots;
    GArray *exits; /* struct pollfd, of a pidfd for each root: a pid may be reused */
    uint64_t cgroup_id;
};

static gboolean add_root(CbScope *scope, pid_t id, GError **error)
{
    g_autoptr(CbTarget) target = cb_target_open_named(id, error);
    if (!target)
        return FALSE;
    const struct pollfd exit = {(int)syscall(CB_SYS_PIDFD_OPEN, target->pid, 0), POLLIN, 0};
    if (exit.fd < 0)
        return cb_fail(error, "cannot watch process %d: %s", id, g_strerror(errno));
    g_array_append_val(scope->roots, target->pid);
    g_array_append_val(scope->exits, exit);
    return TRUE;
}

static gboolean check_cgroup(CbScope *scope, const char *directory, GError **error)
{
    struct statfs system;
    struct stat status;
    if (statfs(directory, &system) != 0 || stat(directory, &status) != 0)
        return cb_fail(error,
                       "cannot open the cgroup %s: %s; give its directory under /sys/fs/cgroup",
                       directory, g_strerror(errno));
    if (system.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
        return cb_fail(error,
                       "%s is not a directory of the version 2 cgroup hierarchy; "
                       "`findmnt -t cgroup2` shows where that is",
                       directory);
    scope->cgroup_id = status.st_ino;
    return TRUE;
}

CbScope *cb_scope_new(const CbRecordOptions *options, GError **error)
{
    CbScope *scope = g_new(CbScope, 1);
    *scope = (CbScope){options, .roots = g_array_new(FALSE, FALSE, sizeof(pid_t)),
                       .exits = g_array_new(FALSE, FALSE, sizeof(struct pollfd))};
    g_autoptr(CbTarget) self = cb_target_open_named(getpid(), error); /* checks /proc */
    gboolean good = self && (!options->cgroup || check_cgroup(scope, options->cgroup, error));
    for (guint i = 0; good && options->pids && i < options->pids->len; i++)
        good = add_root(scope, g_array_index(options->pids, pid_t, i), error);
    if (good)
        return scope;
    cb_scope_free(scope);
    return NULL;
}

void cb_scope_free(CbScope *scope)
{
    if (!scope)
        return;
    for (guint i = 0; i < scope->exits->len; i++)
        close(g_array_index(scope->exits, struct pollfd, i).fd);
    g_array_unref(scope->exits);
    g_array_unref(scope->roots);
    g_free(scope);
}

/* The kernel follows the forks of those we have marked, so a pass that finds nobody is the last. */
static void follow_descendants(CbKernel *kernel)
{
    for (gboolean found = TRUE; found;) {
        g_autoptr(GArray) pids = cb_list_ids("/proc");
        found = FALSE;
        for (guint i = 0; i < pids->len; i++) {
            const pid_t pid = g_array_index(pids, pid_t, i);
            if (!cb_kernel_is_followed(kernel, pid) &&
                cb_kernel_is_followed(kernel, cb_parent_of(pid))) {
                cb_kernel_follow(kernel, pid);
                found = TRUE;
            }
        }
    }
}

void cb_scope_start(CbScope *scope, CbKernel *kernel)
{
    scope->kernel = kernel;
    kernel->tables.control->cgroup_id = scope->cgroup_id;
    for (guint i = 0; i < scope->roots->len; i++) {
        const pid_t root = g_array_index(scope->roots, pid_t, i);
        if (scope->options->handshake_name)
            kernel->tables.control->members[scope->options->member].launcher_pid = (uint32_t)root;
        if (scope->options->member)
            kernel->member_of_pid[root % CB_MAX_PIDS] = scope->options->member;
        cb_kernel_follow(kernel, root);
    }
    if (scope->roots->len && !scope->options->no_children && !scope->options->handshake_name)
        follow_descendants(kernel);
}

static void add_cgroup_members(const char *directory, GArray *pids)
{
    g_autofree char *list = g_build_filename(directory, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(list, &text, NULL, NULL))
        return;
    for (char *at = text, *end; (end = strchr(at, '\n')); at = end + 1) {
        const pid_t pid = (pid_t)strtol(at, NULL, 10);
        if (pid)
            g_array_append_val(pids, pid);
    }
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *child = g_build_filename(directory, name, NULL);
        if (g_file_test(child, G_FILE_TEST_IS_DIR))
            add_cgroup_members(child, pids);
    }
}

GArray *cb_scope_members(const CbScope *scope)
{
    if (scope->options->cgroup) {
        GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
        add_cgroup_members(scope->options->cgroup, pids);
        return pids;
    }
    GArray *pids = cb_list_ids("/proc");
    for (guint i = pids->len; i-- > 0;)
        if (!cb_scope_contains(scope, g_array_index(pids, pid_t, i)))
            g_array_remove_index(pids, i);
    return pids;
}

gboolean cb_scope_contains(const CbScope *scope, pid_t pid)
{
    const uint8_t member = scope->options->member;
    return pid != getpid() && (scope->options->all || cb_kernel_is_followed(scope->kernel, pid)) &&
           (!member || cb_kernel_member_of(scope->kernel, pid) == member);
}

void cb_add_mapped_inodes(GHashTable *inodes, gboolean (*counts)(const CbTarget *, const void *),
                          const void *data)
{
    g_autoptr(GArray) pids = cb_list_ids("/proc");
    for (guint i = 0; i < pids->len; i++) {
        g_autoptr(CbTarget) target = cb_target_open(g_array_index(pids, pid_t, i));
        if (!target || (counts && !counts(target, data)))
            continue;
        for (guint m = 0; m < target->mappings->len; m++)
            g_hash_table_add(inodes, (gpointer)g_array_index(target->mappings, CbMapping, m).inode);
    }
}

const GArray *cb_scope_roots(const CbScope *scope)
{
    return scope->roots;
}

gboolean cb_scope_roots_ended(const CbScope *scope)
{
    const int count = (int)scope->exits->len;
    return count > 0 && poll((struct pollfd *)scope->exits->data, count, 0) == count;
}
