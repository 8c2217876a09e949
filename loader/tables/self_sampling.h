/*
 * What an arena's reader (samples/arena_source.h) and threads that sample themselves
 * (tools/collector/sampling.h) share. Two kinds of event go through the arena's queue:
 * CB_EVENT_CODE, with an executable line of /proc/self/maps, and CB_EVENT_SAMPLE, with a cb_sample
 * and its words. A process sends its lines anew before any sample for which they may have changed.
 */
#pragma once

#include "bpf/sample.h"
#include "bpf/shared.h"

#include <linux/perf_event.h>

/* Beside those of enum cb_event_type. */
enum {
    CB_EVENT_CODE = 256,
    CB_EVENT_SAMPLE
};

typedef struct {
    struct cb_event header;
    struct cb_sample sample;
    uint64_t words[CB_SAMPLE_WORDS];
} CbSampleEvent;

#define CB_SAMPLED_EVENTS 2
/* With so much in the queue, samples are dropped. It has more room, for names, which wait. */
#define CB_QUEUED_SAMPLE_BYTES (48U << 20)

/* In the arena's header. The reader sets it before any process joins; all zero means no samples.
 * With both a timer and an event, the timer samples the time in the kernel, and the event the rest.
 */
typedef struct {
    uint64_t timer_ns;       /* of a thread's CPU time; at least a tick */
    uint64_t tick_ns;        /* the kernel's, at which it looks at such timers */
    uint32_t user_time_only; /* timers must stand still in the kernel */
    struct perf_event_attr events[CB_SAMPLED_EVENTS]; /* of user mode; unused ones have no size */

    /* Losses, which the threads count. */
    uint64_t dropped, missed, throttles, unsampled_threads;
} CbSelfSampling;
