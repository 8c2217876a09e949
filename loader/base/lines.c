#include "loader/base/lines.h"

#include "loader/base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define CHUNK_BYTES (1 << 16)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct CbLines {
    gzFile file; /* NULL if `buffer` has held it all from the start */
    char *name;
    const CbProgress *progress;
    GString *buffer;
    size_t start;    /* of the next line */
    size_t searched; /* no newline lies between `start` and here */
    uint64_t number;
    gboolean at_end;
    gboolean cut_short;
};

CbLines *cb_lines_of_text(const char *name, const char *text, size_t length)
{
    CbLines *lines = g_new0(CbLines, 1);
    lines->name = g_strdup(name);
    lines->buffer = g_string_new_len(text, (gssize)length);
    lines->at_end = TRUE;
    return lines;
}

void cb_lines_continue(CbLines *lines, const char *text, size_t length)
{
    g_string_append_len(g_string_truncate(lines->buffer, 0), text, (gssize)length);
    lines->start = lines->searched = 0;
}

CbLines *cb_lines_open(const char *path, GError **error)
{
    gboolean is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "standard input" : path;
    gzFile file = is_stdin ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!file) {
        cb_fail(error, "cannot read %s: %s", name, g_strerror(errno));
        return NULL;
    }
    CbLines *lines = cb_lines_of_text(name, "", 0);
    lines->file = file;
    lines->at_end = FALSE;
    return lines;
}

void cb_lines_free(CbLines *lines)
{
    if (!lines)
        return;
    g_clear_pointer(&lines->file, gzclose);
    g_string_free(lines->buffer, TRUE);
    g_free(lines->name);
    g_free(lines);
}

void cb_lines_watch(CbLines *lines, const CbProgress *progress)
{
    lines->progress = progress;
}

const char *cb_lines_name(const CbLines *lines)
{
    return lines->name;
}

gboolean cb_lines_cut_short(const CbLines *lines)
{
    return lines->cut_short;
}

static void tell_progress(const CbLines *lines)
{
    /* A pipe has no offset; what has come out of it will do. */
    z_off_t offset = gzoffset(lines->file);
    lines->progress->tell((uint64_t)(offset < 0 ? gztell(lines->file) : offset),
                          lines->progress->data);
}

static gboolean refill(CbLines *lines, GError **error)
{
    GString *buffer = lines->buffer;
    g_string_erase(buffer, 0, (gssize)lines->start);
    lines->start = 0;
    size_t held = lines->searched = buffer->len;
    if (held > (size_t)CB_MAX_LINE_MIB << 20)
        return cb_fail(error, "%s:%" PRIu64 ": the line is over %d MiB long; is it the right file?",
                       lines->name, lines->number + 1, CB_MAX_LINE_MIB);

    g_string_set_size(buffer, held + CHUNK_BYTES);
    int got = gzread(lines->file, buffer->str + held, CHUNK_BYTES);
    int code = errno;
    g_string_truncate(buffer, held + (size_t)MAX(got, 0));
    if (got > 0 && lines->progress)
        tell_progress(lines);
    if (got > 0)
        return TRUE;

    int status = Z_OK;
    gzerror(lines->file, &status);
    if (status != Z_OK && status != Z_BUF_ERROR)
        return cb_fail(error, "cannot read %s: %s", lines->name,
                       status == Z_ERRNO ? g_strerror(code) : "its gzip data is corrupt");
    lines->at_end = TRUE;
    lines->cut_short = status == Z_BUF_ERROR;
    return TRUE;
}

gboolean cb_lines_next(CbLines *lines, CbLine *line, GError **error)
{
    GString *buffer = lines->buffer;
    char *newline = NULL;
    for (;;) {
        newline = memchr(buffer->str + lines->searched, '\n', buffer->len - lines->searched);
        if (newline || lines->at_end)
            break;
        if (!refill(lines, error))
            return FALSE;
    }
    if (lines->start == buffer->len)
        return FALSE;

    char *text = buffer->str + lines->start;
    char *end = newline ? newline : buffer->str + buffer->len;
    lines->start = lines->searched = (size_t)(end - buffer->str) + (newline != NULL);
    while (end > text && end[-1] == '\r')
        end--;
    *end = '\0';
    /* On any line, since files are joined with cat. */
    if (*text == BYTE_ORDER_MARK[0] && g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    *line = (CbLine){text, (size_t)(end - text), ++lines->number, newline != NULL};
    return TRUE;
}

char cb_lines_peek(CbLines *lines)
{
    const GString *buffer = lines->buffer;
    if (buffer->len == 0 && !lines->at_end && !refill(lines, NULL))
        return '\0';
    const char *at = buffer->str + lines->start;
    at += g_str_has_prefix(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return at[strspn(at, " \t\r\n")];
}

GString *cb_lines_rest(CbLines *lines, size_t max_mib, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    GString *buffer = lines->buffer;
    if (g_str_has_prefix(buffer->str + lines->start, BYTE_ORDER_MARK))
        lines->start += strlen(BYTE_ORDER_MARK);
    for (;;) {
        g_string_append_len(text, buffer->str + lines->start, (gssize)(buffer->len - lines->start));
        lines->start = lines->searched = buffer->len;
        if (text->len > max_mib << 20) {
            cb_fail(error, "%s is over %zu MiB long, and would have to be held whole", lines->name,
                    max_mib);
            return NULL;
        }
        if (lines->at_end)
            return g_steal_pointer(&text);
        if (!refill(lines, error))
            return NULL;
    }
}

char *cb_lines_read_text(const char *path, const char *what, size_t max_bytes, GError **error)
{
    GString *text = g_string_new(NULL);
    GError *failure = NULL;
    CbLines *lines = cb_lines_open(path, &failure);
    for (CbLine line;
         !failure && text->len <= max_bytes && cb_lines_next(lines, &line, &failure);) {
        if (strlen(line.text) != line.length)
            cb_fail(&failure, "%s is not plain text; save the %s as UTF-8", lines->name, what);
        g_string_append_printf(text, "%s\n", line.text);
    }
    cb_lines_free(lines);
    if (failure)
        g_propagate_error(error, failure);
    return g_string_free(text, failure != NULL);
}

gboolean cb_lines_each(const char *path,
                       gboolean (*take)(const CbLine *line, void *data, GError **error), void *data,
                       GError **error)
{
    GError *failure = NULL;
    CbLines *lines = cb_lines_open(path, &failure);
    for (CbLine line; !failure && cb_lines_next(lines, &line, &failure);)
        if (!take(&line, data, &failure))
            g_prefix_error(&failure, "%s:%" PRIu64 ": ", path, line.number);
    cb_lines_free(lines);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
