/* Turns one thread's nodes into rows of a profile. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/texts.h"

typedef struct CbRows CbRows;

/* Reads a thread that has retired, or one that runs as if it ended at `now_ns`. Its paths are made
 * in `profile`; if that is `closed`, those that it lacks go to overflow rows. So do those that the
 * set `admitted` lacks, unless that is NULL; while `profile` is open, they are added to the set. */
CbRows *cb_rows_read(CbTables *tables, CbTexts *texts, const CbRecordOptions *options,
                     CbProfile *profile, gboolean closed, GHashTable *admitted,
                     const struct cb_thread *thread, uint64_t now_ns);
void cb_rows_free(CbRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRows, cb_rows_free)

/* Makes them rows of `copy`, whose paths must be the first of those of their profile. */
void cb_rows_move(CbRows *rows, CbProfile *copy);

/* Whether there is nothing to show: it had no region, or it is a brief child that never marked. */
gboolean cb_rows_empty(const CbRows *rows);
const CbPath *cb_rows_origin(const CbRows *rows);

CbProfile *cb_rows_profile(const CbRows *rows);
const struct cb_thread *cb_rows_thread(const CbRows *rows); /* as it was when it was read */
/* The row that one of its nodes was charged to. */
void cb_rows_locate(const CbRows *rows, uint32_t node, const CbPath **path, const CbGroup **group);

/* Adds the rows under `owner`, which is NULL if they are empty, and the thread's losses. */
void cb_rows_add(const CbRows *rows, const CbThread *owner);
