#include "loader/base/descendants.h"

#include "loader/base/target.h"

#include <sys/wait.h>
#include <unistd.h>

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
