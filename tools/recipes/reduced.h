/*
 * A cross query over the ranks that a large job's profile has only as a sum (analysis/reduce.h).
 *
 * The local query gives one row for each path of such a sum, and the path's spread says how many
 * ranks had it, and their least and greatest inclusive time. The row is dealt out to that many, so
 * that sums, means and those two come out exactly. What else depends on single ranks is left out.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/query/query.h"

gboolean cb_profile_is_reduced(const CbProfile *profile);

/* Takes out of the query what cannot be had, and the rows with no path. Appends the names of those
 * columns to `dropped`, which may be NULL. */
void cb_reduced_prune(const CbProfile *profile, CbQuery *cross, GString *dropped);

typedef struct CbDealer CbDealer;

CbDealer *cb_dealer_new(const CbProfile *profile, const CbProcess *sum, CbRecordFunc *take,
                        void *data);
/* A CbRecordFunc for the rows of the local query. */
void cb_dealer_add(const CbRecord *row, void *dealer);
/* Frees it. Fails if some row had no spread. */
gboolean cb_dealer_finish(CbDealer *dealer, GError **error);
