/*
 * The server of the launch handshake, which usdt/handshake.h explains: the sockets at which the
 * programs that `cali-bpf run` starts wait until they can be recorded. Anyone may connect, and a
 * stranger learns nothing.
 */
#pragma once

#include "loader/tables/options.h"

typedef struct CbHandshake CbHandshake;

/* A name for options->handshake_name. The caller frees it. */
char *cb_handshake_name(void);

/* For the in-process collector, before the command's process is made: gives the memory file for
 * options->tables, or -1, and sets the variables that lead to it and to the `collector` file. */
int cb_handshake_share_tables(const char *name, const char *collector, GError **error);

/* Puts the name where descendants will find it. Call it in the command's process, before exec. */
void cb_handshake_publish(const char *name, gboolean in_process);

/* Whether the process has inherited the name and may open a socket, and so is likely to wait. */
gboolean cb_handshake_is_expected_from(pid_t pid, const char *name);

/* Listens for the annotation library; or with `for_gate`, for the LD_AUDIT library. */
CbHandshake *cb_handshake_new(const CbRecordOptions *options, gboolean for_gate, GError **error);
/* These two, and cb_handshake_respond, take NULL for none. */
void cb_handshake_free(CbHandshake *handshake);
int cb_handshake_fd(const CbHandshake *handshake); /* readable while a client waits */

typedef struct {
    pid_t pid;
    uid_t uid;
    int fd;           /* the connection */
    gboolean is_kept; /* set by an `admit` that will close it itself */
} CbClient;

/* Lets the waiting clients go on. `admit` gets ready to record one, or gives FALSE. */
void cb_handshake_respond(const CbHandshake *handshake,
                          gboolean (*admit)(CbClient *client, void *data), void *data);
#define CB_ANSWERS_AT_A_TIME 64 /* so that a flood of clients cannot hold up the recording */

/* Removes the socket's file, as freeing does, for a recorder that was killed. */
void cb_handshake_remove_file(const char *name);
