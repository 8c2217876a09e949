/*
 * Running the fold from outside a thread, on the same tables as the kernel programs. A thread that
 * sleeps, or computes, through the start or the end of a recording causes no event to do it in.
 */
#pragma once

#include "loader/attach/blackboard.h"
#include "loader/attach/events.h"
#include "loader/tables/texts.h"

/* The index of the target's process, made if need be; 0 if there is no room. */
uint32_t cb_outside_process(CbKernel *kernel, CbTexts *texts, const CbTarget *target);

/* Starts following the threads listed at `blackboard` that are not followed yet. */
void cb_outside_adopt(CbKernel *kernel, CbTexts *texts, const CbTarget *target,
                      uint64_t blackboard);

/* The same for all the target's other threads. */
void cb_outside_adopt_unmarked(CbKernel *kernel, CbTexts *texts, const CbTarget *target);

/* Folds the last marks of threads whose rings the kernel could not read as they exited. */
void cb_outside_finish_orphans(CbKernel *kernel, CbTexts *texts, CbEvents *events);

/* Takes a live thread away from the kernel programs, folds its ring up to the stop, and retires it.
 */
void cb_outside_finish(CbKernel *kernel, CbTexts *texts, CbEvents *events,
                       struct cb_thread *thread);
