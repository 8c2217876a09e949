#include "loader/attach/events.h"

#include "loader/attach/growth.h"
#include "loader/base/error.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>

#define BYTES_AT_A_TIME 524288
#define ASIDE_BYTES_PER_PATH 64
#define WRITER_WAIT_US 100

struct CbEvents {
    const CbKernel *kernel;
    struct ring_buffer *ring;
    CbEventFunc on_event;
    void *data;
    size_t received;

    GRecMutex lock;    /* for the ring and the rest */
    GByteArray *aside; /* sizes and events, which come before the ring's */
    gboolean setting_aside;
};

static void pass_on(const CbEvents *events, const struct cb_event *event)
{
    /* The process that it was about may have been forgotten, and its place taken. */
    if (event->type != CB_EVENT_WAKE_UP &&
        (!event->serial ||
         events->kernel->tables.processes[event->process].serial == event->serial))
        events->on_event(event, events->data);
}

static gboolean has_room_aside(const CbEvents *events)
{
    return events->aside->len < (uint64_t)events->kernel->tables.max_paths * ASIDE_BYTES_PER_PATH &&
           events->aside->len < G_MAXINT;
}

static int on_bytes(void *context, void *bytes, size_t size)
{
    CbEvents *events = context;
    if (events->setting_aside) {
        const uint64_t padded = (size + 7) / 8 * 8; /* as it is in the ring */
        g_byte_array_append(events->aside, (const guint8 *)&padded, sizeof padded);
        g_byte_array_append(events->aside, bytes, (guint)padded);
        return has_room_aside(events) ? 0 : -EAGAIN;
    }
    pass_on(events, bytes);
    events->received += size;
    return events->received < BYTES_AT_A_TIME ? 0 : -EAGAIN;
}

/* Empties the ring buffer while its reader is busy, say with a checkpoint of a million rows. */
static void set_aside(void *data)
{
    CbEvents *events = data;
    if (!g_rec_mutex_trylock(&events->lock))
        return;
    events->setting_aside = TRUE;
    if (has_room_aside(events))
        ring_buffer__consume(events->ring);
    events->setting_aside = FALSE;
    g_rec_mutex_unlock(&events->lock);
}

CbEvents *cb_events_new(const CbKernel *kernel, CbEventFunc on_event, void *data, GError **error)
{
    CbEvents *events = g_new(CbEvents, 1);
    *events = (CbEvents){kernel, ring_buffer__new(kernel->events, on_bytes, events, NULL), on_event,
                         .data = data};
    if (events->ring) {
        events->aside = g_byte_array_new();
        g_rec_mutex_init(&events->lock);
        if (!kernel->tables.batches) /* a trace is to take no more than its buffer */
            cb_growth_set_helper(kernel->growth, set_aside, events);
        return events;
    }
    cb_fail(error, "cannot open the kernel's ring buffer: %s; check `ulimit -a`",
            g_strerror(errno));
    g_free(events);
    return NULL;
}

void cb_events_free(CbEvents *events)
{
    if (!events)
        return;
    cb_growth_set_helper(events->kernel->growth, NULL, NULL);
    ring_buffer__free(events->ring);
    g_byte_array_unref(events->aside);
    g_rec_mutex_clear(&events->lock);
    g_free(events);
}

int cb_events_fd(const CbEvents *events)
{
    return ring_buffer__epoll_fd(events->ring);
}

gboolean cb_events_receive(CbEvents *events)
{
    g_rec_mutex_lock(&events->lock);
    if (events->aside->len) {
        g_autoptr(GByteArray) aside = events->aside;
        events->aside = g_byte_array_new();
        for (const uint64_t *size = (void *)aside->data; (guint8 *)size < aside->data + aside->len;
             size += 1 + *size / sizeof *size)
            pass_on(events, (const struct cb_event *)(size + 1));
    }
    events->received = 0;
    const gboolean all = ring_buffer__consume(events->ring) >= 0;
    g_rec_mutex_unlock(&events->lock);
    return all;
}

/* The map's own descriptor is readable while any room is taken, by an unfinished entry too. */
static gboolean is_empty(const CbEvents *events)
{
    return poll(&(struct pollfd){events->kernel->events, POLLIN, 0}, 1, 0) == 0;
}

void cb_events_receive_all(CbEvents *events)
{
    g_rec_mutex_lock(&events->lock);
    while (events->aside->len || !is_empty(events))
        if (cb_events_receive(events) && !events->received)
            g_usleep(WRITER_WAIT_US);
    g_rec_mutex_unlock(&events->lock);
}
