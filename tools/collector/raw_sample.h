/* What a thread sends of itself for a sample. All of it is safe in a signal handler. */
#pragma once

#include "tools/collector/collector.h"

#include <ucontext.h>

typedef struct {
    const ucontext_t *context;
    gboolean is_of_collector; /* it came in a call or in slow work, of which no sample is taken */

    /* Private. */
    gboolean is_in_fold;
    struct thread_state *state; /* if it is held, by us or by that fold */
    CbArena *arena;
    uint64_t began_ns;
} CbInterruption;

#pragma GCC visibility push(hidden)

void cb_raw_samples_init(void);
/* The slot's reader knows nothing of this process's code yet. */
void cb_raw_samples_start(uint32_t slot);
/* Before and after a dlclose: an address may come to mean other code. */
void cb_raw_samples_note_unload(void);

/* With all signals blocked. The time and the page faults between these two are not the program's.
 */
CbInterruption cb_interruption_begin(const ucontext_t *context);
void cb_interruption_end(const CbInterruption *interruption);
uint64_t cb_interrupted_at(const CbInterruption *interruption);

/* Sends the interrupted code's registers, stack and region, or counts the sample as dropped.
 * `draft` is the calling thread's own. */
void cb_raw_sample_send(const CbInterruption *interruption, uint32_t slot, uint64_t weight,
                        CbSampleEvent *draft);

#pragma GCC visibility pop
