/* Moves what has retired from the kernel's tables into a profile, and frees its room. */
#pragma once

#include "loader/tracer.h"
#include "tools/profile/profile.h"

typedef struct CbHarvest CbHarvest;

CbHarvest *cb_harvest_new(CbKernel *kernel, CbTexts *texts, CbTracer *tracer,
                          const CbRecordOptions *options);
void cb_harvest_free(CbHarvest *harvest);

/* Cheap if nothing has retired. With `last`, what retired did so because the recording ended. */
void cb_harvest_collect(CbHarvest *harvest, gboolean last);

/* A new profile of all so far, with the threads that still run as they are at `now_ns`. */
CbProfile *cb_harvest_profile(CbHarvest *harvest, uint64_t now_ns);

typedef struct {
    uint64_t processes, threads; /* that are being followed now */
    uint64_t marks;              /* so far */
} CbActivity;

CbActivity cb_harvest_activity(const CbHarvest *harvest);
