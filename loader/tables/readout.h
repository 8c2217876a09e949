/* An arena, and what reads a profile out of it: the in-process collector's counterpart of the
 * recorder's half that has nothing to do with the kernel. One thread at a time may use it. */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/clock.h"
#include "loader/tables/harvest.h"
#include "loader/tables/latest.h"

typedef struct {
    CbArena arena;
    CbTexts *texts;
    CbHarvest *harvest;
    /* Private. */
    const CbRecordOptions *options;
    CbLatest *globals;
    CbTracer *tracer;
    GHashTable *peeked; /* a thread's index -> its next cb_batch, as far as it has been traced */
    CbProfile *circumstances;
} CbReadout;

/* `options` must outlive it, and `fd` is as for cb_arena_create. `pid` is the recorded process.
 * Without `counter`, marks are timed by the monotonic clock. */
CbReadout *cb_readout_new(const CbRecordOptions *options, int fd, pid_t pid, gboolean counter,
                          GError **error);
void cb_readout_free(CbReadout *readout);

/* The same in steps, on an arena that has been created. The first allocates nothing, and marks may
 * be folded from then on. `began` is an earlier reading, or NULL for no counter. */
void cb_readout_start(CbReadout *readout, const CbClockReading *began);
void cb_readout_open(CbReadout *readout, const CbRecordOptions *options, pid_t pid,
                     const char *mode);
void cb_readout_clear(CbReadout *readout);

/* Gives the trace the last marks of threads that are too idle to fill a batch. */
void cb_readout_peek_at_batches(CbReadout *readout);

/* A new profile of all up to `now_ns`. */
CbProfile *cb_readout_profile(CbReadout *readout, uint64_t now_ns, gboolean complete);
