/*
 * Samples, from the kernel to the profile: trigger.c starts them; stack.c unwinds each in its
 * process's space (spaces.c); images.c finds the source of its instructions; frames.c makes it a
 * stack of functions; and counts.c holds it until its thread is harvested.
 *
 * All but the first function take NULL, for a recording with no samples.
 */
#pragma once

#include "loader/attach/watch.h"
#include "loader/tables/harvest.h"

typedef struct CbSampler CbSampler;

/* Before the recording is on. */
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

void cb_sampler_describe(CbSampler *sampler, CbProfile *profile);
