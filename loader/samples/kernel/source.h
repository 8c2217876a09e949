/*
 * Samples from BPF. A program (bpf/sampling.h) copies the registers, the kernel stack and part of
 * the user stack, and sends them through a ring buffer. A stack that repeats is sent once, and then
 * counted in a slot of a shared array. spaces.c replays mmap, fork and exec in time order, to tell
 * which file was where at a sample's time.
 *
 * The functions after cb_kernel_samples_new take NULL, for a recording with no samples.
 */
#pragma once

#include "loader/attach/watch.h"
#include "loader/tables/harvest.h"

typedef struct CbKernelSamples CbKernelSamples;

/* Before the programs are loaded. */
void cb_kernel_samples_configure(const CbSampling *sampling, struct record_bpf *bpf);

/* Before the recording is on. Fails if the machine lacks the event, or does not allow the rate. */
CbKernelSamples *cb_kernel_samples_new(CbKernel *kernel, const CbScope *scope, CbWatch *watch,
                                       CbHarvest *harvest, const CbRecordOptions *options,
                                       GError **error);
void cb_kernel_samples_free(CbKernelSamples *samples);
/* On a CPU that has come online. */
void cb_kernel_samples_reopen(CbKernelSamples *samples, uint32_t cpu);

/* Once the threads that were there have been adopted. */
void cb_kernel_samples_start(CbKernelSamples *samples);

/* Readable when the kernel wants us to receive soon; or -1. */
int cb_kernel_samples_fd(const CbKernelSamples *samples);
/* Takes a few milliseconds at most. */
void cb_kernel_samples_receive(CbKernelSamples *samples);
/* Once all threads have retired: waits for the symbols. */
void cb_kernel_samples_finish(CbKernelSamples *samples);

/* Says in a profile how samples were taken, and how many were not. */
void cb_kernel_samples_describe(CbKernelSamples *samples, uint8_t member, CbProfile *profile);
