/* Placing uprobes. Closing the descriptor removes one and lowers its semaphore. */
#pragma once

#include "loader/base/target.h"

#define CB_ATTACH_UPROBE_MULTI 48 /* newer than Debian 12's headers */

typedef struct {
    int multi_program, perf_program; /* loaded for each way to attach; the first may be -1 */
    int file;
    uint64_t offset, semaphore_offset;
    uint64_t cookie; /* for bpf_get_attach_cookie; 0 if the program needs none */
} CbUprobe;

/* In one process, or with NULL in all that map the file. -1, with errno, if it failed. */
int cb_uprobe_place(const CbUprobe *uprobe, const CbTarget *only);

/* Whether uprobes can be perf events; if not, errno says why. It places none. */
gboolean cb_uprobe_try_perf_event(void);

typedef struct {
    const uint64_t *offsets, *semaphore_offsets, *cookies;
    uint32_t count;
} CbUprobeList;

/* All of them by one link, which needs uprobe-multi. A pid of 0 stands for all processes. */
int cb_uprobe_multi_link(int program, const char *path, const CbUprobeList *list, pid_t pid);

/* An errno of placing, and what to do about it. The caller frees it. */
char *cb_uprobe_explain(int cause);

/* A file that is written to must lose its probes before it next runs, or the kernel puts their
 * breakpoints into the new contents. The first gives an inotify watch. The second gives the next
 * watch whose file was written to, or -1. */
int cb_uprobe_watch_file(int inotify, int file);
int cb_uprobe_next_written(int inotify);

/* Closes in the background, since the kernel waits out a grace period for each. */
void cb_uprobe_remove(int fd);
void cb_uprobe_wait_for_removals(void);
