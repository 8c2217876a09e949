/* Moves threads and processes that have retired from the tables into a profile, and frees their
 * elements. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/rows.h"
#include "loader/tables/tracer.h"

typedef struct CbHarvest CbHarvest;

CbHarvest *cb_harvest_new(CbTables *tables, CbTexts *texts, CbTracer *tracer,
                          const CbRecordOptions *options);
void cb_harvest_free(CbHarvest *harvest);

/* What else a thread has, outside the tables: its samples. */
typedef struct {
    gboolean (*has_all)(const struct cb_thread *thread, void *data); /* of one that has retired */
    void (*add)(const CbRows *rows, const CbThread *owner, void *data);
    void (*forget)(const struct cb_thread *thread, void *data);
    void *data;
} CbHarvestExtension;

void cb_harvest_extend(CbHarvest *harvest, const CbHarvestExtension *extension);
/* That of `other`, if it has one. */
void cb_harvest_extend_like(CbHarvest *harvest, const CbHarvest *other);
/* Whether it has yet to get something of a thread that has retired. */
gboolean cb_harvest_awaits_extension(const CbHarvest *harvest);

/* Cheap if nothing has retired. With `last`, what retired did so because the recording ended. */
void cb_harvest_collect(CbHarvest *harvest, gboolean last);

/* A new profile of all so far, with the threads that still run as they are at `now_ns`. */
CbProfile *cb_harvest_profile(CbHarvest *harvest, uint64_t now_ns);

typedef struct {
    uint64_t processes, threads; /* that are being followed now */
    uint64_t marks;              /* so far */
} CbActivity;

CbActivity cb_harvest_activity(const CbHarvest *harvest);
