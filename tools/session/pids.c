#include "tools/session/pids.h"

#include "loader/base/error.h"

static gboolean parse_number(const char *value, pid_t *pid, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT32, &number, NULL))
        return cb_fail_usage(error, "-p takes a process id, not '%s'; `pgrep NAME` finds one",
                             value);
    *pid = (pid_t)number;
    return TRUE;
}

GArray *cb_parse_pids(char **values, GError **error)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *all = g_strjoinv(",", values);
    g_auto(GStrv) words = g_strsplit_set(all, ", \t\r\n", -1);
    for (char **word = words; *word; word++) {
        pid_t pid = 0;
        if (**word && !parse_number(*word, &pid, error))
            return NULL;
        if (pid)
            g_array_append_val(pids, pid);
    }
    if (pids->len)
        return g_steal_pointer(&pids);
    cb_fail_usage(error, "-p takes a process id, and was given none; `pgrep NAME` finds one");
    return NULL;
}

gboolean cb_parse_pid(char **values, pid_t *pid, GError **error)
{
    g_autoptr(GArray) pids = cb_parse_pids(values, error);
    if (!pids)
        return FALSE;
    *pid = g_array_index(pids, pid_t, 0);
    return pids->len == 1 ||
           cb_fail_usage(error, "-p takes one process id here, and was given %u", pids->len);
}
