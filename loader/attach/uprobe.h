/* Placing one uprobe. Closing the descriptor removes it and lowers its semaphore. */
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

typedef struct {
    const uint64_t *offsets, *semaphore_offsets, *cookies;
    uint32_t count;
} CbUprobeList;

int cb_uprobe_multi_links(int program, const char *path, const CbUprobeList *list, pid_t pid);
int cb_uprobe_multi_link(int program, const char *path, uint64_t offset, uint64_t semaphore_offset,
                         pid_t pid);

/* Closes in the background, since the kernel waits out a grace period for each. */
void cb_uprobe_remove(int fd);
void cb_uprobe_wait_for_removals(void);
