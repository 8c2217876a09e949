/*
 * The socket at which the programs that `cali-bpf run` starts wait until their files are probed
 * (usdt/listen.c). It is abstract, so it leaves no file, and whoever connects learns nothing.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* A name for a new one. The caller frees it. */
char *cb_invitation_name(void);

/* A descriptor that is readable while somebody waits; -1 on failure. */
int cb_invitation_open(const char *name, GError **error);

/* Lets everyone who waits go on, as invited if `welcome` gives TRUE. A `listener` of -1 is none. */
void cb_invitation_answer(int listener, gboolean (*welcome)(pid_t pid, void *data), void *data);

/* Whether the process is likely to wait there. */
gboolean cb_invitation_is_held_by(pid_t pid, const char *name);
