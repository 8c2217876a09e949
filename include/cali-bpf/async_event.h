/*
 * Work that begins on one thread and ends on any: time in a queue, a request in flight. A recording
 * has the count and the durations of each name, and a trace has both ends.
 */
#ifndef CALI_BPF_ASYNC_EVENT_H
#define CALI_BPF_ASYNC_EVENT_H

#include <stdint.h>
#include <string.h>

/* A plain value, to copy and pass on. All zero is no event, and its end does nothing. */
struct cali_bpf_async_event {
    const char *name; /* the library's copy */
    uint64_t begin_ns;
};

// clang-format off
#include "api_begin.h"

/* Fills `event`, and gives it. */
CALI_API_(struct cali_bpf_async_event *, cali_bpf_async_begin(struct cali_bpf_async_event *event, const char *name), (struct cali_bpf_async_event *)memset(event, 0, sizeof *event))
CALI_API_(void, cali_bpf_async_end(const struct cali_bpf_async_event *event), )

#include "api_end.h"
// clang-format on

#endif
