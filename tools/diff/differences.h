/* What differed between the machines and builds of two sides, and what else a reader must know. */
#pragma once

#include "tools/diff/diff.h"

/* CbDifference, by key. The caller frees the array. */
GPtrArray *cb_differences_find(const CbSideContents *old_side, const CbSideContents *new_side);

/* cb_profile_doubts, and how the side's files disagree, each after the side's name, as in "Old: ".
 */
void cb_side_warnings(const CbSideContents *side, const char *name, GStrvBuilder *remarks);
