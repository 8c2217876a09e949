/* The lines of a file or of standard input, gzipped or not, without a copy or an allocation each.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define CB_MAX_LINE_MIB 16

typedef struct CbLines CbLines;

/* Without its LF or CRLF or a byte-order mark, and followed by a NUL. The caller may write over
 * the text, which lasts until the next line is read. */
typedef struct {
    char *text;
    size_t length;
    uint64_t number;
    gboolean terminated; /* FALSE for a last line that has no newline */
} CbLine;

/* Told every so often how many bytes of the file, as it lies on disk, have been read. */
typedef struct {
    void (*tell)(uint64_t done_bytes, void *data);
    void *data;
} CbProgress;

/* "-" is standard input. */
CbLines *cb_lines_open(const char *path, GError **error);
/* Of a copy of plain text. `name` is for messages. */
CbLines *cb_lines_of_text(const char *name, const char *text, size_t length);
/* More of that text, once all so far has been read. */
void cb_lines_continue(CbLines *lines, const char *text, size_t length);
void cb_lines_free(CbLines *lines);

/* `progress` may be NULL, and must outlive the reading. */
void cb_lines_watch(CbLines *lines, const CbProgress *progress);

/* FALSE at the end, or with *error set. */
gboolean cb_lines_next(CbLines *lines, CbLine *line, GError **error);

/* Before the first line: the first byte that is not blank, or NUL if the first 64 KiB have none. A
 * failure to read comes again with that line. */
char cb_lines_peek(CbLines *lines);

/* All that has not been read, without a byte-order mark, however long its lines. The caller frees
 * it. */
GString *cb_lines_rest(CbLines *lines, size_t max_mib, GError **error);

/* For messages. */
const char *cb_lines_name(const CbLines *lines);

/* Whether the gzip stream has ended too early. */
gboolean cb_lines_cut_short(const CbLines *lines);

/* A small file that a user typed, such as a "query" for `what`, with LF after each line. It stops
 * once past `max_bytes`, which the caller can tell by the length. The caller frees it. */
char *cb_lines_read_text(const char *path, const char *what, size_t max_bytes, GError **error);

/* Calls `take` for each line of a file until it fails, and then puts "PATH:LINE: " before its
 * message. */
gboolean cb_lines_each(const char *path,
                       gboolean (*take)(const CbLine *line, void *data, GError **error), void *data,
                       GError **error);
