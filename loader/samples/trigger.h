/* Sets the kernel programs up to take samples: at a perf event's overflow, and at each wait. */
#pragma once

#include "bpf/sample.h"
#include "loader/attach/kernel.h"
#include "loader/model/profile.h"

typedef struct CbTrigger CbTrigger;

/* Before the programs are loaded. */
void cb_trigger_configure(const CbSampling *sampling, struct record_bpf *bpf);

/* Fails if the machine lacks the event, or does not allow the rate. */
CbTrigger *cb_trigger_new(CbKernel *kernel, const CbSampling *sampling, GError **error);
void cb_trigger_free(CbTrigger *trigger);
void cb_trigger_reopen(CbTrigger *trigger, uint32_t cpu);

const char *cb_trigger_event(const CbTrigger *trigger);
int cb_trigger_ring(const CbTrigger *trigger); /* the descriptor of the map that samples come by */
struct cb_sample_slot *cb_trigger_slots(const CbTrigger *trigger);

/* Calls `take` with a sample of each recorded thread that has slept since it was adopted. */
void cb_trigger_sleepers(CbTrigger *trigger, void (*take)(const struct cb_sample *, void *),
                         void *data);

/* Says in a profile how samples were taken, and how many were not. */
void cb_trigger_describe(CbTrigger *trigger, CbProfile *profile);
