/* The globals of a recipe's output, under Caliper's names. */
#pragma once

#include "loader/model/profile.h"
#include "tools/cali/record.h"
#include "tools/recipes/spec.h"

/* The options and services that the configuration asked for in vain, with commas between. */
#define CB_GLOBAL_UNSERVED "cali-bpf.unserved"

/*
 * One globals record: Caliper's own, the spec's metadata, the program's, and Adiak's if the spec
 * imports their category. Thicket makes a column of each, so ours are there only if something is
 * missing from the profile.
 */
void cb_snapshots_globals(const CbProfile *profile, const CbChannelSpec *spec, CbStore *store,
                          CbRecordFunc *take, void *data);

/* The profile's losses and notes, but for notes on measurements that the spec's records lack. The
 * caller frees the list. */
GStrv cb_recipe_warnings(const CbProfile *profile, const CbChannelSpec *spec);
