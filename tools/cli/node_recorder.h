/*
 * One BPF recorder for all the ranks that a job has on a node.
 *
 * Each `cali-bpf run` would otherwise verify its own programs, have its own tables, hook every
 * context switch, and probe the same files. So the first to start forks a process, the node
 * recorder, which does all that once. Each `run`, the first too, connects to it and hands over the
 * pid of its command, which becomes a member of that recording (cb_recorder_join). `run` stays the
 * command's parent, and asks for its member's profile whenever it writes its file. sharing.h is
 * that side, and decides who shares with whom.
 *
 * The node recorder belongs to no rank: it has a session of its own, no stream and no signal. A
 * member ends when its connection does, in whatever way, and the node recorder when the last has.
 * Its socket is abstract and its maps are not pinned, so nothing outlasts it.
 */
#pragma once

#include "loader/tables/harvest.h"

/* A packet of a SOCK_SEQPACKET socket. Both ends run one executable, so there are no versions. A
 * request is answered by a packet of its kind, which others may come before. */
typedef struct {
    enum {
        CB_NODE_JOIN, /* `pid`, and the handshake's name as text; answered with `yes` and its pid */
        CB_NODE_ACTIVITY,
        CB_NODE_TARGETS_ENDED, /* the answer has `yes` */
        CB_NODE_STOP,
        CB_NODE_PROFILE, /* answered in parts of a .cali file; the last has `yes` */
        CB_NODE_PROCESS, /* not asked for: options->on_process */
    } kind;
    gboolean yes;
    pid_t pid, parent;
    CbActivity activity;
    gint64 cost_us; /* the CPU time of such a profile for every member */
    uint64_t length;
    char text[32768]; /* only `length` bytes are sent */
} CbNodePacket;

/* `flags` are those of send(2). */
gboolean cb_node_send(int fd, const CbNodePacket *packet, int flags);
/* Never waits. 1 for a packet, 0 if there is none yet, and -1 if there will be no more. */
int cb_node_receive(int fd, CbNodePacket *packet);

/* The process's executable, user, privileges and namespaces, as text; NULL if they cannot be read.
 */
char *cb_node_identity(pid_t pid);
/* The process at the other end, if it has our identity; else 0. No other is listened to. */
pid_t cb_node_trusted_peer(int fd);

/* Forks a node recorder that accepts at `listener`, and gives a connection to it, or -1. Call it
 * before any thread is started. */
int cb_node_recorder_spawn(const CbRecordOptions *options, int listener);
