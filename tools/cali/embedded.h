/*
 * An exact profile inside a file whose records are Caliper's: a trace, or a recipe's rows.
 *
 * The profile's own .cali text is deflated, and stored in base64 as a chain of nodes below a root
 * that says what it belongs to. No record refers to the chain, so other readers pass over it, and a
 * tool that rewrites the records drops it. Traces of the first release have the text as it is.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"

/* The roots. A trace's has the number in its CB_GLOBAL_TRACE, and comes before its last globals.
 * The other comes before the rows that it stands for, which end with one globals record. */
#define CB_EMBEDDED_IN_TRACE "cali-bpf.profile.of"
#define CB_EMBEDDED_FOR_ROWS "cali-bpf.profile.rows"

/* Gives the last node of the chain, for cb_writer_add_node. */
const CbNode *cb_embed_profile(CbStore *store, const char *root, uint64_t number,
                               const CbProfile *profile);

/* The last node of the last such chain, from the store's node `first` on; or NULL. `number` may be
 * NULL for any. */
const CbNode *cb_embedded_find(const CbStore *store, uint32_t first, const char *root,
                               const uint64_t *number);

/* The chain's .cali text, or NULL if it is damaged. */
GString *cb_embedded_text(const CbNode *last);
