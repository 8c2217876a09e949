/* An arena, and what reads a profile out of it: the in-process collector's counterpart of the
 * recorder's half that has nothing to do with the kernel. One thread at a time may use it. */
#pragma once

#include "loader/arena.h"
#include "loader/harvest.h"
#include "loader/latest.h"

typedef struct {
    CbArena arena;
    CbTexts *texts;
    CbHarvest *harvest;
    /* Private. */
    const CbRecordOptions *options;
    CbLatest *globals;
    CbTracer *tracer;
    CbProfile *circumstances;
} CbReadout;

/* `options` must outlive it, and `fd` is as for cb_arena_create. `pid` is the recorded process.
 * Without `counter`, marks are timed by the monotonic clock. */
CbReadout *cb_readout_new(const CbRecordOptions *options, int fd, pid_t pid, gboolean counter,
                          GError **error);
void cb_readout_free(CbReadout *readout);

/* A new profile of all up to `now_ns`. */
CbProfile *cb_readout_profile(CbReadout *readout, uint64_t now_ns, gboolean complete);
