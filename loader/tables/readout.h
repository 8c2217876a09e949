/* An arena with its reader. */
#pragma once

#include "loader/tables/arena.h"
#include "loader/tables/reader.h"

typedef struct {
    CbArena arena;
    CbTableReader reader;
    CbTexts *texts;
    CbHarvest *harvest;
} CbReadout;

static inline void cb_readout_open(CbReadout *self, const CbRecordOptions *options, pid_t pid,
                                   const char *mode)
{
    cb_table_reader_init(&self->reader, &self->arena.tables, options);
    cb_table_reader_describe(&self->reader, pid, mode);
    self->texts = self->reader.texts;
    self->harvest = self->reader.harvest;
}

#define cb_readout_start(self, began) cb_arena_start(&(self)->arena, began)
#define cb_readout_clear(self)                                                                     \
    (cb_table_reader_clear(&(self)->reader), cb_arena_clear(&(self)->arena))
#define cb_readout_peek_at_batches(self) cb_tracer_peek((self)->reader.tracer)
#define cb_readout_profile(self, ...) cb_table_reader_profile(&(self)->reader, __VA_ARGS__)
