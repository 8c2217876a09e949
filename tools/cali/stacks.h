/*
 * A stack as a chain of nodes, outermost frame first. A frame is its module and file, where they
 * differ from its caller's, its line and whether it was inlined, and last its function.
 */
#pragma once

#include "loader/model/samples.h"
#include "tools/cali/context.h"

/* `fields` holds an attribute for each CbField, and `caller` is the node of the frame's caller. */
const CbNode *cb_frame_encode(CbStore *store, const CbAttribute *const *fields,
                              const CbNode *caller, const CbFrame *frame);

/* The sampled frame once more, with the event, under names that have one value in a record. */
const CbNode *cb_sample_encode(CbStore *store, const CbAttribute *const *fields,
                               const CbSample *sample);

/* The frame that ends in `node`, a node of CB_FIELD_STACK_FUNCTION. `known` remembers them. */
const CbFrame *cb_frame_decode(CbProfile *profile, const CbRole *roles, GHashTable *known,
                               const CbNode *node);
