/*
 * A descriptor that may be kept inside someone else's program. That program may have been started
 * without a standard stream, or may close the descriptor and get its number for a file of its own.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    dev_t device;
    ino_t inode;
    int tag;
} CbDescriptorId;

/* Gives `fd`, or in its place one that no standard stream can be taken for; or -1 with errno. */
int cb_descriptor_above_streams(int fd);

CbDescriptorId cb_descriptor_claim(int fd);
gboolean cb_descriptor_is_ours(int fd, const CbDescriptorId *id);

/* Writes all of it, or gives FALSE with errno. The program may have made its stream non-blocking;
 * it may also be the only reader, so a full one is waited for only a few seconds at a time. */
gboolean cb_descriptor_write(int fd, const char *bytes, size_t size);
