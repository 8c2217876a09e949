/* Hands a file's plan to the kernel, and places its probes. */
#pragma once

#include "loader/attach/kernel.h"
#include "loader/probes/plan.h"

struct record_bpf;

/* Before the programs are loaded. */
void cb_placing_configure(const CbRecordOptions *options, struct record_bpf *bpf);

/* After: measures what a trap costs. FALSE, with errno, if no probe can be placed. */
gboolean cb_placing_start(CbKernel *kernel);

/* Asks for a CB_EVENT_FORK of each new process; the second gives how many could not be sent. */
void cb_placing_watch_forks(CbKernel *kernel);
uint32_t cb_placing_unreported_forks(const CbKernel *kernel);

void cb_placing_count_losses(const CbKernel *kernel, CbHealth *health);

/* FALSE, with errno, if the kernel's table is full. */
gboolean cb_placing_load(CbKernel *kernel, const CbPlan *plan, uint32_t file);

/* In one process, or with NULL in all that map the file. Gives descriptors, as int, and the probes
 * go when the array does. NULL, with errno, if it failed. probe_sites.h explains the epoch. */
GArray *cb_placing_place(CbKernel *kernel, const CbPlan *plan, uint32_t file, int fd,
                         const CbTarget *only, uint64_t epoch);

uint64_t cb_placing_cut_short(const CbKernel *kernel, const CbSite *site, uint32_t file);
