/*
 * The sockets at which the programs that `cali-bpf run` starts wait until they can be recorded.
 * usdt/ticket.h tells how they find them. Anyone may connect, and a stranger learns nothing.
 */
#pragma once

#include "loader/tables/options.h"

#include <sys/socket.h>

typedef struct CbInvitation CbInvitation;

/* A name for a new one. The caller frees it. */
char *cb_invitation_name(void);

/* In the command's process, before its exec. */
void cb_invitation_hand_down(const char *name, gboolean in_process);

/* Of options->invitation. */
CbInvitation *cb_invitation_new(const CbRecordOptions *options, GError **error);
/* These two, and cb_invitation_respond, take NULL for none. */
void cb_invitation_free(CbInvitation *invitation);
int cb_invitation_fd(const CbInvitation *invitation); /* readable while somebody waits */

/* The next who waits, as a connection that the caller closes; or -1. */
int cb_invitation_accept(const CbInvitation *invitation, struct ucred *who);

/* Lets everyone who waits go on, as invited if `welcome` gives TRUE. Their ranks are
 * read meanwhile. */
void cb_invitation_respond(const CbInvitation *invitation,
                           gboolean (*welcome)(pid_t pid, void *data), void *data);

/* A lone abstract socket, as a descriptor that is readable while somebody waits; -1 on failure. */
int cb_invitation_open(const char *name, GError **error);
/* cb_invitation_respond for one of those. A `listener` of -1 is none. */
void cb_invitation_answer(int listener, gboolean (*welcome)(pid_t pid, void *data), void *data);

/* Freeing does this too. */
void cb_invitation_remove_file(const char *name);

/* Whether the process is likely to wait there. */
gboolean cb_invitation_is_held_by(pid_t pid, const char *name);

#define CB_ANSWERS_AT_A_TIME 64 /* so that a flood of callers cannot hold up the recording */

int cb_in_process_invite(const char *invitation, const char *collector, GError **error);
