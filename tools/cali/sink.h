/*
 * Appends lines to a file from a thread of its own, so that neither the disk nor gzip holds the
 * caller up until 16 blocks are waiting. The file ends with a whole line after a full disk, and
 * after a kill too, unless it is compressed or that line is longer than a page.
 */
#pragma once

#include <glib.h>

#define CB_SINK_BLOCK_BYTES (1 << 20)

typedef struct CbSink CbSink;

/* `fd` is an empty file, and stays the caller's. `filler` starts a line that readers ignore,
 * whatever letters follow; it must be valid after the first kilobyte. */
CbSink *cb_sink_new(int fd, gboolean gzip, const char *filler);

/* Takes whole lines, and gives an empty block to fill next. */
GString *cb_sink_swap(CbSink *sink, GString *block);

/* The errno value of the write that failed, or 0. Nothing is written after one. */
int cb_sink_failure(CbSink *sink);

/* Waits until all is written, and gives cb_sink_failure. The caller writes later blocks itself. */
int cb_sink_finish(CbSink *sink);

/* The same, and frees the sink. */
int cb_sink_close(CbSink *sink);
