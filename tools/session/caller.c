#include "tools/session/caller.h"

#include <glib.h>
#include <unistd.h>

static gboolean id_in(const char *variable, guint64 *id)
{
    const char *text = g_getenv(variable);
    return text && g_ascii_string_to_unsigned(text, 10, 0, (uid_t)-2, id, NULL);
}

CbCaller cb_caller(void)
{
    guint64 uid, gid;
    if (getuid() == 0 && id_in("SUDO_UID", &uid) && id_in("SUDO_GID", &gid))
        return (CbCaller){(uid_t)uid, (gid_t)gid};
    return (CbCaller){(uid_t)-1, (gid_t)-1};
}
