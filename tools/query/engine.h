/*
 * Runs a query: records go through LET, WHERE, the aggregations and ORDER BY, and come out as rows.
 * A row is a record too, and has more than was selected; layout.h picks the columns.
 * Several engines may share a store, and so one reading of the files.
 */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/profile.h"
#include "tools/query/query.h"

typedef struct CbEngine CbEngine;

/* The query and the store must outlive it. The sink also gets the files' globals records. */
CbEngine *cb_engine_new(const CbQuery *query, CbStore *store, CbRecordFunc *sink, void *data);
void cb_engine_free(CbEngine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbEngine, cb_engine_free)

/* Whether rows come out while records still go in. */
gboolean cb_engine_streams(const CbEngine *engine);

void cb_engine_add(CbEngine *engine, const CbRecord *record);

/* Adds a file's records; "-" is standard input. `progress` may be NULL. */
gboolean cb_engine_read(CbEngine *engine, const char *path, const CbProgress *progress,
                        gboolean *truncated, GError **error);

/* The health and notes of the recordings so far. */
const CbProfile *cb_engine_summary(const CbEngine *engine);

/* Once, after the last record. Returns the globals of all the files, which are the engine's. */
const CbRecord *cb_engine_finish(CbEngine *engine);

/* In place of that, where the records are spread over several engines with one query: the sink gets
 * records that stand for all so far, and that another engine takes by cb_engine_merge. */
void cb_engine_dump(CbEngine *engine);
void cb_engine_merge(CbEngine *engine, const CbRecord *dumped);
