/* What a thread sends of itself for a sample. All of it is safe in a signal handler. */
#pragma once

#include "tools/collector/collector.h"

#include <ucontext.h>

#pragma GCC visibility push(hidden)

void cb_raw_samples_init(void);
/* The slot's reader knows nothing of this process's code yet. */
void cb_raw_samples_start(uint32_t slot);
/* Before and after a dlclose: an address may come to mean other code. */
void cb_raw_samples_note_unload(void);

/* Sends the interrupted code's registers, stack and region, or counts the sample as dropped. Call
 * it with all signals blocked. `draft` is the calling thread's own. */
void cb_raw_sample_send(uint32_t slot, uint64_t weight, const ucontext_t *context,
                        CbSampleEvent *draft);

#pragma GCC visibility pop
