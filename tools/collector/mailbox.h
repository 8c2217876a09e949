/*
 * How a process talks to its writer (writer/main.c): one request at a time, through shared memory,
 * so that the process holds no descriptor that it could close, inherit or run short of.
 */
#pragma once

#include "tools/recipes/settings.h"
#include "tools/session/adapters.h"
#include "tools/session/output/file_names.h"
#include "tools/session/session.h"

#include <pthread.h>
#include <stdint.h>

#define CB_WRITER_FILE "cali-bpf-writer"

/* A context is the attributes for files' names: a name, a value, ..., and an empty name, each with
 * its NUL. */
#define CB_CONTEXT_BYTES 1024

/* The writer's descriptors at its start. It writes a byte to the third once it is ready. */
enum {
    CB_FD_TABLES = 3,
    CB_FD_MAILBOX,
    CB_FD_READY,
    CB_FD_STDOUT, /* the process's, if a report goes there */
    CB_FD_STDERR
};

typedef enum {
    CB_REQUEST_NONE,  /* the last has been answered */
    CB_REQUEST_POLL,  /* these six are results.h's */
    CB_REQUEST_TAKE,  /* the answer is the number of marks */
    CB_REQUEST_WRITE, /* what has been taken; the answer is 1 if it failed */
    CB_REQUEST_COMPLETE,
    CB_REQUEST_VALIDATE, /* the lines come as CB_TEXT_OUT */
    CB_REQUEST_END,      /* and then the writer leaves */
    CB_REQUEST_ENCODE,   /* what has been taken, as CB_TEXT_OUT */
    CB_REQUEST_PART,   /* to write only `part` from now on; the stand-ins so far, as CB_TEXT_OUT */
    CB_REQUEST_TRACED, /* of the output `which`, as CB_TEXT_OUT; the answer is 0 if it failed */
    CB_REQUEST_REPORT, /* the query in `chunk` on the spec `which`; answered as a write is */
    CB_REQUEST_READ    /* the next chunk of the text `which`; the answer is its size */
} CbWriterRequest;

/* What requests have printed, and is for the process to pass on. */
typedef enum {
    CB_TEXT_OUT,
    CB_TEXT_ERR,
    CB_TEXT_FAILURE,
    CB_TEXTS
} CbWriterText;

typedef struct {
    uint32_t request;      /* a futex; each side owns the rest in its turn */
    pthread_mutex_t alive; /* robust, and held by the writer */
    int32_t pid, is_child, verbosity;
    int32_t checkpoints; /* the files are wanted even if the process never asks for them */
    uint64_t duration_ns, answer;
    uint32_t which;
    CbSerial serial;
    uint32_t part;           /* a CbOutputPart */
    CbTerminal terminals[2]; /* by CbWriterText */
    char context[CB_CONTEXT_BYTES];
    char chunk[14 * 1024];
} CbMailbox;

void cb_mailbox_post(CbMailbox *mailbox, CbWriterRequest request);
/* Gives the request, which is still `seen` if nothing has come in time. */
CbWriterRequest cb_mailbox_wait(CbMailbox *mailbox, CbWriterRequest seen, int timeout_ms);
