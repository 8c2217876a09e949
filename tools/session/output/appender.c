#include "tools/session/output/appender.h"

#include "loader/base/descriptor.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#define N_BLOCKS 16
#define PAGE_BYTES 4096
#define GZIP_WINDOW_BITS (15 + 16)

struct CbAppender {
    int fd;
    CbDescriptorId id;
    gboolean gzip;
    char *filler;
    GThread *thread; /* from the second block on, unless the caller is to write */
    gboolean finished;
    GAsyncQueue *full; /* the appender itself is the last item */
    GAsyncQueue *empty;
    unsigned n_blocks;
    gint failure;
    /* The thread's. */
    size_t size;
    GString *bytes;
};

/* A kill ends a write between two pages, so no line lies across that boundary if it can be helped:
 * a filler takes the rest of the page. */
static void lay_out(CbAppender *appender, const GString *block)
{
    const size_t least = strlen(appender->filler) + 2;
    const char *end = block->str + block->len;
    for (const char *at = block->str; at < end;) {
        size_t room = PAGE_BYTES - (appender->size + appender->bytes->len) % PAGE_BYTES;
        size_t left = (size_t)(end - at);
        const char *last = room > least ? memrchr(at, '\n', MIN(left, room - least)) : NULL;
        if (!last) {
            last = memchr(at, '\n', left);
            if (room >= least && (size_t)(last - at) < PAGE_BYTES - least) {
                g_string_append(appender->bytes, appender->filler);
                for (size_t i = least - 1; i < room; i++)
                    g_string_append_c(appender->bytes, 'x');
                g_string_append_c(appender->bytes, '\n');
                continue;
            }
        }
        g_string_append_len(appender->bytes, at, last + 1 - at);
        at = last + 1;
    }
}

/* A gzip member for each block, so that the file is valid after any of them. */
static int compress_block(CbAppender *appender, const GString *block)
{
    z_stream stream = {.next_in = (const Bytef *)block->str, .avail_in = (uInt)block->len};
    if (deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return ENOMEM;
    g_string_set_size(appender->bytes, deflateBound(&stream, block->len));
    stream.next_out = (Bytef *)appender->bytes->str;
    stream.avail_out = (uInt)appender->bytes->len;
    int result = deflate(&stream, Z_FINISH);
    g_string_set_size(appender->bytes, stream.total_out);
    deflateEnd(&stream);
    return result == Z_STREAM_END ? 0 : EIO;
}

static int write_bytes(CbAppender *appender)
{
    const GString *bytes = appender->bytes;
    for (size_t done = 0; done < bytes->len;) {
        ssize_t n = write(appender->fd, bytes->str + done, bytes->len - done);
        if (n >= 0) {
            done += (size_t)n;
        } else if (errno != EINTR) {
            int failure = errno;
            const char *last = appender->gzip ? NULL : memrchr(bytes->str, '\n', done);
            appender->size += last ? (size_t)(last + 1 - bytes->str) : 0;
            return ftruncate(appender->fd, (off_t)appender->size) == 0 ? failure : errno;
        }
    }
    appender->size += bytes->len;
    return 0;
}

static int write_block(CbAppender *appender, const GString *block)
{
    int failure = 0;
    g_string_truncate(appender->bytes, 0);
    if (appender->gzip)
        failure = compress_block(appender, block);
    else
        lay_out(appender, block);
    return failure ? failure : write_bytes(appender);
}

static gpointer write_blocks(gpointer data)
{
    CbAppender *appender = data;
    for (gpointer block; (block = g_async_queue_pop(appender->full)) != appender;) {
        if (!cb_appender_failure(appender))
            g_atomic_int_set(&appender->failure, write_block(appender, block));
        g_async_queue_push(appender->empty, g_string_truncate(block, 0));
    }
    return NULL;
}

static void free_block(gpointer block)
{
    g_string_free(block, TRUE);
}

CbAppender *cb_appender_new(int fd, gboolean gzip, const char *filler)
{
    CbAppender *appender = g_new0(CbAppender, 1);
    appender->fd = fd;
    appender->id = cb_descriptor_claim(fd);
    appender->gzip = gzip;
    appender->filler = g_strdup(filler);
    appender->full = g_async_queue_new();
    appender->empty = g_async_queue_new_full(free_block);
    appender->bytes = g_string_new(NULL);
    return appender;
}

GString *cb_appender_swap(CbAppender *appender, GString *block)
{
    if (!appender->thread && !appender->finished && appender->size)
        appender->thread = g_thread_try_new("trace", write_blocks, appender, NULL);
    if (!appender->thread) {
        if (!appender->failure)
            appender->failure = cb_descriptor_is_ours(appender->fd, &appender->id)
                                    ? write_block(appender, block)
                                    : EBADF;
        return g_string_truncate(block, 0);
    }
    g_async_queue_push(appender->full, block);
    GString *next = g_async_queue_try_pop(appender->empty);
    if (next)
        return next;
    if (appender->n_blocks == N_BLOCKS)
        return g_async_queue_pop(appender->empty);
    appender->n_blocks++;
    return g_string_sized_new(CB_APPENDER_BLOCK_BYTES);
}

int cb_appender_failure(CbAppender *appender)
{
    return g_atomic_int_get(&appender->failure);
}

int cb_appender_finish(CbAppender *appender)
{
    appender->finished = TRUE;
    if (appender->thread) {
        g_async_queue_push(appender->full, appender);
        g_thread_join(g_steal_pointer(&appender->thread));
    }
    return appender->failure;
}

int cb_appender_close(CbAppender *appender)
{
    int failure = cb_appender_finish(appender);
    g_async_queue_unref(appender->full);
    g_async_queue_unref(appender->empty);
    g_string_free(appender->bytes, TRUE);
    g_free(appender->filler);
    g_free(appender);
    return failure;
}
