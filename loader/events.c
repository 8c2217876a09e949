#include "loader/events.h"

#include "tools/profile/error.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>

#define BYTES_AT_A_TIME 524288
#define WRITER_WAIT_US 100

struct CbEvents {
    const CbKernel *kernel;
    struct ring_buffer *ring;
    CbEventFunc on_event;
    void *data;
    size_t received;
};

static int on_bytes(void *context, void *bytes, size_t size)
{
    CbEvents *events = context;
    const struct cb_event *event = bytes;
    /* The process that it was about may have been forgotten, and its place taken. */
    if (event->type != CB_EVENT_WAKE_UP &&
        (!event->serial || events->kernel->processes[event->process].serial == event->serial))
        events->on_event(event, events->data);
    events->received += size;
    return events->received < BYTES_AT_A_TIME ? 0 : -EAGAIN;
}

CbEvents *cb_events_new(const CbKernel *kernel, CbEventFunc on_event, void *data, GError **error)
{
    CbEvents *events = g_new(CbEvents, 1);
    *events = (CbEvents){kernel, ring_buffer__new(kernel->events, on_bytes, events, NULL), on_event,
                         data, 0};
    if (events->ring)
        return events;
    cb_fail(error, "cannot open the kernel's ring buffer: %s; check `ulimit -a`",
            g_strerror(errno));
    g_free(events);
    return NULL;
}

void cb_events_free(CbEvents *events)
{
    if (events)
        ring_buffer__free(events->ring);
    g_free(events);
}

int cb_events_fd(const CbEvents *events)
{
    return ring_buffer__epoll_fd(events->ring);
}

gboolean cb_events_receive(CbEvents *events)
{
    events->received = 0;
    return ring_buffer__consume(events->ring) >= 0;
}

/* The map's own descriptor is readable while any room is taken, by an unfinished entry too. */
static gboolean is_empty(const CbEvents *events)
{
    return poll(&(struct pollfd){events->kernel->events, POLLIN, 0}, 1, 0) == 0;
}

void cb_events_receive_all(CbEvents *events)
{
    while (!is_empty(events))
        if (cb_events_receive(events) && !events->received)
            g_usleep(WRITER_WAIT_US);
}
