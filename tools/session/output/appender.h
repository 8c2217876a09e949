/*
 * Appends lines to a file from a thread of its own, so that neither the disk nor gzip holds the
 * caller up until 16 blocks are waiting. The file ends with a whole line after a full disk, and
 * after a kill too, unless it is compressed or that line is longer than a page.
 */
#pragma once

#include <glib.h>

#define CB_APPENDER_BLOCK_BYTES (1 << 20)

typedef struct CbAppender CbAppender;

/* `fd` is an empty file, and stays the caller's. `filler` starts a line that readers ignore,
 * whatever letters follow; it must be valid after the first kilobyte. */
CbAppender *cb_appender_new(int fd, gboolean gzip, const char *filler);

/* Takes whole lines, and gives an empty block to fill next. */
GString *cb_appender_swap(CbAppender *appender, GString *block);

/* The errno value of the write that failed, or 0. Nothing is written after one. */
int cb_appender_failure(CbAppender *appender);

/* Waits until all is written, and gives cb_appender_failure. The caller writes later blocks itself.
 */
int cb_appender_finish(CbAppender *appender);

/* The same, and frees the appender. */
int cb_appender_close(CbAppender *appender);
