/* Samples from the in-process collector (tables/self_sampling.h), for `run` or the writer. */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/reader.h"

typedef struct CbArenaSamples CbArenaSamples;

/* Chooses how threads are to sample themselves, so call it before a process joins. Fails, with the
 * reason, for what they cannot sample. From then on cb_arena_receive takes the samples in. */
CbArenaSamples *cb_arena_samples_new(CbArena *arena, CbTableReader *reader, GError **error);

/* These take NULL, for a recording with no samples. */
void cb_arena_samples_free(CbArenaSamples *samples);
/* Counts those that have got their symbols meanwhile. */
void cb_arena_samples_poll(CbArenaSamples *samples);
/* Counts all that have been sent, which can take seconds. */
void cb_arena_samples_finish(CbArenaSamples *samples);
/* Says in a profile how samples were taken, what they lack, and how many were not taken. */
void cb_arena_samples_describe(const CbArenaSamples *samples, CbProfile *profile);
