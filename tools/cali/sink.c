#include "tools/cali/sink.h"

#include "loader/base/descriptor.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#define N_BLOCKS 16
#define PAGE_BYTES 4096
#define GZIP_WINDOW_BITS (15 + 16)

struct CbSink {
    int fd;
    CbDescriptorId id;
    gboolean gzip;
    char *filler;
    GThread *thread; /* from the second block on, unless the caller is to write */
    gboolean finished;
    GAsyncQueue *full; /* the sink itself is the last item */
    GAsyncQueue *empty;
    unsigned n_blocks;
    gint failure;
    /* The thread's. */
    size_t size;
    GString *bytes;
};

/* A kill ends a write between two pages, so no line lies across that boundary if it can be helped:
 * a filler takes the rest of the page. */
static void lay_out(CbSink *sink, const GString *block)
{
    const size_t least = strlen(sink->filler) + 2;
    const char *end = block->str + block->len;
    for (const char *at = block->str; at < end;) {
        size_t room = PAGE_BYTES - (sink->size + sink->bytes->len) % PAGE_BYTES;
        size_t left = (size_t)(end - at);
        const char *last = room > least ? memrchr(at, '\n', MIN(left, room - least)) : NULL;
        if (!last) {
            last = memchr(at, '\n', left);
            if (room >= least && (size_t)(last - at) < PAGE_BYTES - least) {
                g_string_append(sink->bytes, sink->filler);
                for (size_t i = least - 1; i < room; i++)
                    g_string_append_c(sink->bytes, 'x');
                g_string_append_c(sink->bytes, '\n');
                continue;
            }
        }
        g_string_append_len(sink->bytes, at, last + 1 - at);
        at = last + 1;
    }
}

/* A gzip member for each block, so that the file is valid after any of them. */
static int compress_block(CbSink *sink, const GString *block)
{
    z_stream stream = {.next_in = (const Bytef *)block->str, .avail_in = (uInt)block->len};
    if (deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return ENOMEM;
    g_string_set_size(sink->bytes, deflateBound(&stream, block->len));
    stream.next_out = (Bytef *)sink->bytes->str;
    stream.avail_out = (uInt)sink->bytes->len;
    int result = deflate(&stream, Z_FINISH);
    g_string_set_size(sink->bytes, stream.total_out);
    deflateEnd(&stream);
    return result == Z_STREAM_END ? 0 : EIO;
}

static int write_bytes(CbSink *sink)
{
    const GString *bytes = sink->bytes;
    for (size_t done = 0; done < bytes->len;) {
        ssize_t n = write(sink->fd, bytes->str + done, bytes->len - done);
        if (n >= 0) {
            done += (size_t)n;
        } else if (errno != EINTR) {
            int failure = errno;
            const char *last = sink->gzip ? NULL : memrchr(bytes->str, '\n', done);
            sink->size += last ? (size_t)(last + 1 - bytes->str) : 0;
            return ftruncate(sink->fd, (off_t)sink->size) == 0 ? failure : errno;
        }
    }
    sink->size += bytes->len;
    return 0;
}

static int write_block(CbSink *sink, const GString *block)
{
    int failure = 0;
    g_string_truncate(sink->bytes, 0);
    if (sink->gzip)
        failure = compress_block(sink, block);
    else
        lay_out(sink, block);
    return failure ? failure : write_bytes(sink);
}

static gpointer write_blocks(gpointer data)
{
    CbSink *sink = data;
    for (gpointer block; (block = g_async_queue_pop(sink->full)) != sink;) {
        if (!cb_sink_failure(sink))
            g_atomic_int_set(&sink->failure, write_block(sink, block));
        g_async_queue_push(sink->empty, g_string_truncate(block, 0));
    }
    return NULL;
}

static void free_block(gpointer block)
{
    g_string_free(block, TRUE);
}

CbSink *cb_sink_new(int fd, gboolean gzip, const char *filler)
{
    CbSink *sink = g_new0(CbSink, 1);
    sink->fd = fd;
    sink->id = cb_descriptor_claim(fd);
    sink->gzip = gzip;
    sink->filler = g_strdup(filler);
    sink->full = g_async_queue_new();
    sink->empty = g_async_queue_new_full(free_block);
    sink->bytes = g_string_new(NULL);
    return sink;
}

GString *cb_sink_swap(CbSink *sink, GString *block)
{
    if (!sink->thread && !sink->finished && sink->size)
        sink->thread = g_thread_try_new("trace", write_blocks, sink, NULL);
    if (!sink->thread) {
        if (!sink->failure)
            sink->failure =
                cb_descriptor_is_ours(sink->fd, &sink->id) ? write_block(sink, block) : EBADF;
        return g_string_truncate(block, 0);
    }
    g_async_queue_push(sink->full, block);
    GString *next = g_async_queue_try_pop(sink->empty);
    if (next)
        return next;
    if (sink->n_blocks == N_BLOCKS)
        return g_async_queue_pop(sink->empty);
    sink->n_blocks++;
    return g_string_sized_new(CB_SINK_BLOCK_BYTES);
}

int cb_sink_failure(CbSink *sink)
{
    return g_atomic_int_get(&sink->failure);
}

int cb_sink_finish(CbSink *sink)
{
    sink->finished = TRUE;
    if (sink->thread) {
        g_async_queue_push(sink->full, sink);
        g_thread_join(g_steal_pointer(&sink->thread));
    }
    return sink->failure;
}

int cb_sink_close(CbSink *sink)
{
    int failure = cb_sink_finish(sink);
    g_async_queue_unref(sink->full);
    g_async_queue_unref(sink->empty);
    g_string_free(sink->bytes, TRUE);
    g_free(sink->filler);
    g_free(sink);
    return failure;
}
