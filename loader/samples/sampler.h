/*
 * --sample: stacks at a perf event's overflow and at each wait, charged to the region that is open.
 *
 * A BPF program (bpf/sample.h) copies the registers, the kernel stack and part of the user stack,
 * and sends them through a ring buffer. A stack that repeats is sent once, and then counted in a
 * slot of a shared array. We unwind in user space, while the recording runs:
 *
 *   spaces.c   replays mmap, fork and exec in time order: which file was where at the sample's time
 *   stacks.c   unwinds the copy by the call frame information, and later interns its frames
 *   images.c   keeps those files open, and symbolizes addresses in a thread of its own
 *   counts.c   sums each thread's samples, and adds the slots' counts when the thread is harvested
 *
 * Samples wait in a queue for their symbols, in the order in which they were sent. Whatever is
 * dropped, or cannot be unwound to its end, is a counted loss.
 *
 * The functions after cb_sampler_new take NULL, for a recording with no samples.
 */
#pragma once

#include "loader/attach/watch.h"
#include "loader/tables/harvest.h"

typedef struct CbSampler CbSampler;

/* Before the programs are loaded. */
void cb_sampler_configure(const CbSampling *sampling, struct record_bpf *bpf);

/* Before the recording is on. Fails if the machine lacks the event, or does not allow the rate. */
CbSampler *cb_sampler_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch,
                          CbHarvest *harvest, const CbRecordOptions *options, GError **error);
void cb_sampler_free(CbSampler *sampler);
/* On a CPU that has come online. */
void cb_sampler_reopen(CbSampler *sampler, uint32_t cpu);

/* Once the threads that were there have been adopted. */
void cb_sampler_start(CbSampler *sampler);

/* Readable when the kernel wants us to receive soon; or -1. */
int cb_sampler_fd(const CbSampler *sampler);
/* Takes a few milliseconds at most. */
void cb_sampler_receive(CbSampler *sampler);
/* Once all threads have retired: waits for the symbols. */
void cb_sampler_finish(CbSampler *sampler);

/* Says in a profile how samples were taken, and how many were not. */
void cb_sampler_describe(CbSampler *sampler, CbProfile *profile);
