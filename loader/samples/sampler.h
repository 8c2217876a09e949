/*
 * --sample: stacks at a perf event's overflow, a timer's expiry or a wait, each charged to the
 * region that is open.
 *
 * A raw sample (bpf/sample.h) is the registers and a copy of part of the stack. They come from BPF
 * (kernel/source.h, which alone needs libbpf), or from threads that sample themselves in the
 * in-process collector (arena_source.h). We unwind them outside the program, while it runs:
 *
 *   space.c    which file a process has where; the source keeps these up to date
 *   stacks.c   unwinds the copy by the call frame information, and later interns its frames
 *   images.c   keeps those files open, and symbolizes addresses in a thread of its own
 *   counts.c   sums each thread's samples, and adds them to its rows when it is harvested
 *
 * Samples wait in a queue for their symbols, in the order in which they were sent. Whatever is
 * dropped, or cannot be unwound to its end, is a counted loss.
 */
#pragma once

#include "loader/samples/space.h"
#include "loader/tables/harvest.h"

typedef struct CbSampler CbSampler;

/* Whether there is more to it than --off-cpu. */
static inline gboolean cb_sampling_has_event(const CbSampling *sampling)
{
    return sampling->hz || sampling->period;
}

/* Fails if the machine lacks the event, or does not allow the rate. */
gboolean cb_sampling_find_event(const CbSampling *sampling, CbPerfEvent *event, GError **error);

/* `slots` may be NULL. `event` is the name of the samples that are not waits, and like `options`
 * must outlive the sampler. */
CbSampler *cb_sampler_new(const CbRecordOptions *options, uint32_t max_paths,
                          struct cb_sample_slot *slots, const char *event, CbHarvest *harvest,
                          GError **error);
/* Free the spaces first. Takes NULL. */
void cb_sampler_free(CbSampler *sampler);
CbImages *cb_sampler_images(const CbSampler *sampler);

/* Whether few enough samples wait for their symbols. If not, leave the next ones where they are. */
gboolean cb_sampler_has_room(const CbSampler *sampler);
/* `was_sent` is FALSE for one that its thread's samples_sent does not count. */
void cb_sampler_take(CbSampler *sampler, const CbSpace *space, const struct cb_sample *sample,
                     gboolean was_sent);
/* Counts up to so many of those that have their symbols. */
void cb_sampler_count(CbSampler *sampler, guint most);
/* Counts them all, which can take seconds. */
void cb_sampler_await_symbols(CbSampler *sampler);

/* Says in a profile how samples were taken, and how many it has yet to get. */
void cb_sampler_describe(const CbSampler *sampler, CbProfile *profile);
/* The part of the latter that is one member's (bpf/shared.h). */
uint64_t cb_sampler_count_pending(const CbSampler *sampler, const CbTables *tables, uint8_t member);
