/*
 * How a marked program finds the `cali-bpf run` above it, to wait there until it is recorded.
 *
 * A variable names the socket. Since a program may be started with no environment and no spare
 * descriptor, that name is also in a resource limit, which every descendant inherits: the soft
 * limit of file locks, which Linux has ignored since 2.4.25. Reading it is one system call, the
 * same that the C library makes at every start.
 *
 * The socket is abstract. For those in another network namespace, a file has the same name.
 */
#pragma once

/* The limit, from the top: a tag, whether the collector is the in-process one, how many seccomp
 * filters `run` has, and a random number. */
#define TICKET_TAG 0x4a11ULL
#define TICKET_TAG_SHIFT 48
#define TICKET_IN_PROCESS (1ULL << 47)
#define TICKET_FILTERS_SHIFT 40
#define TICKET_MAX_FILTERS 127ULL
#define TICKET_RANDOM_MASK ((1ULL << TICKET_FILTERS_SHIFT) - 1)

#define TICKET_NAME_PREFIX "cali-bpf-"
#define TICKET_NAME_FORMAT TICKET_NAME_PREFIX "%010llx-%llu" /* the number, and the filters */
#define TICKET_FILE_PREFIX "/tmp/."

/* With the in-process collector, `run` answers with that file's path and the tables' descriptor. A
 * program that has not joined then sends this. */
#define TICKET_FAILED 'F'
