/* Async events and tracked memory: snapshots with the attributes that Caliper gives them. */
#include "usdt/compat/compat.h"
#include "usdt/sanitizers.h"

#include <cali-bpf/async_event.h>
#include <caliper/cali_datatracker.h>

#define PLAIN CALI_ATTR_SKIP_EVENTS
#define SUMMED (CALI_ATTR_SKIP_EVENTS | CALI_ATTR_ASVALUE | CALI_ATTR_AGGREGATABLE)

#define MAX_ENTRIES 5

struct event {
    int count;
    cali_id_t ids[MAX_ENTRIES];
    cali_variant_t values[MAX_ENTRIES];
};

static void add(struct event *event, const char *attribute, int properties, cali_variant_t value)
{
    event->ids[event->count] =
        cali_create_attribute(attribute, cali_variant_get_type(value), properties);
    event->values[event->count++] = value;
}

static void push(const struct event *event)
{
    cali_push_snapshot(CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS, event->count, event->ids,
                       event->values);
}

struct cali_bpf_async_event *cali_bpf_async_begin(struct cali_bpf_async_event *event,
                                                  const char *name)
{
    struct thread *thread = cali_usdt_thread();
    struct event begin = {0};
    *event = (struct cali_bpf_async_event){0};
    mark_initialized(event, sizeof *event);
    if (!thread)
        return event;
    name = name ? name : "(null)";
    const struct name *copy = cali_usdt_intern(thread, CALI_ABI_STRING, name, false);
    if (copy->abi.kind != CALI_ABI_STRING) {
        drop_update(thread);
        return event;
    }
    add(&begin, "async.begin", PLAIN, cali_make_variant_from_string(name));
    push(&begin);
    *event = (struct cali_bpf_async_event){copy->text, clock_ns(CLOCK_MONOTONIC)};
    return event;
}

/* Values are summed for each path. So the name is on the path for a moment, which keeps the
 * durations of different events apart with no option to the recorder. */
void cali_bpf_async_end(const struct cali_bpf_async_event *event)
{
    struct event end = {0};
    if (!event->name)
        return;
    add(&end, "event.duration.ns", SUMMED,
        cali_make_variant_from_uint(clock_ns(CLOCK_MONOTONIC) - event->begin_ns));
    const cali_id_t id =
        cali_create_attribute("async.end", CALI_TYPE_STRING, PLAIN | CALI_ATTR_NESTED);
    cali_begin_string(id, event->name);
    push(&end);
    cali_end(id);
}

static void add_address(struct event *event, const void *block)
{
    add(event, "alloc.address", PLAIN | CALI_ATTR_ASVALUE,
        cali_make_variant(CALI_TYPE_ADDR, &block, sizeof block));
}

void cali_datatracker_track_dimensional(const void *block, const char *label, size_t element_size,
                                        const size_t *dimensions, size_t n_dimensions)
{
    struct event event = {0};
    uint64_t count = 1;
    for (size_t i = 0; i < n_dimensions; i++)
        count *= dimensions[i];
    add(&event, "mem.alloc", PLAIN, cali_make_variant_from_string(label ? label : "(null)"));
    add_address(&event, block);
    add(&event, "alloc.elem_size", PLAIN, cali_make_variant_from_uint(element_size));
    add(&event, "alloc.num_elems", PLAIN, cali_make_variant_from_uint(count));
    add(&event, "alloc.total_size", SUMMED, cali_make_variant_from_uint(count * element_size));
    push(&event);
}

void cali_datatracker_track(const void *block, const char *label, size_t size)
{
    cali_datatracker_track_dimensional(block, label, 1, &size, 1);
}

void cali_datatracker_untrack(const void *block)
{
    struct event event = {0};
    add(&event, "mem.free", PLAIN, cali_make_variant_from_bool(true));
    add_address(&event, block);
    push(&event);
}
