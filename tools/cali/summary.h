/* The globals record of a profile or trace: run metadata, health and the program's globals. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/names.h"

/* Adds one entry to a chain of nodes. */
void cb_summary_add(CbStore *store, const CbNode **chain, const char *name, CbType type,
                    CbValue value);
void cb_summary_add_meta(CbStore *store, const CbNode **chain, const CbMeta *meta);

/* The nodes for a record with everything but CB_GLOBAL_COMPLETE. The caller frees the array. */
GPtrArray *cb_summary_make(CbStore *store, CbNames *names, const CbProfile *profile);

/* A globals record's entries as nodes, so that they last, and outermost first. The caller frees the
 * array. */
GPtrArray *cb_summary_nodes(CbStore *store, const CbRecord *record);
/* Adds what those nodes say to the profile. */
void cb_summary_read(CbProfile *profile, const GPtrArray *globals);

/* For those who read records and make no profile. `summary` starts as cb_summary_new() and takes
 * the globals records, of which it keeps the last of each of our recordings. */
CbProfile *cb_summary_new(void);
void cb_summary_take(CbProfile *summary, CbStore *store, const CbRecord *record);
