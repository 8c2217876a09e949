/* Running totals under a bounded number of label sets. Only gains are added, so none goes back. */
#pragma once

#include "loader/model/profile.h"

#define CB_DEFAULT_MAX_REGIONS 500

typedef struct {
    char *labels; /* as they go between the braces */
    CbMetrics own;
    uint64_t inclusive_ns;
} CbRegionTotals;

/* Read its members freely; they are the meter's. */
typedef struct {
    GPtrArray *regions; /* CbRegionTotals, in the order of their first appearance */
    guint max_regions;  /* beside the rows that take the overflow */
    guint n_overflowed; /* regions of the last look that had to go to such a row */
    CbHealth health;

    GHashTable *by_labels;
    GHashTable *held_by_program;
    guint held;
    CbProfile *reached;
} CbMeter;

CbMeter *cb_meter_new(guint max_regions);
void cb_meter_free(CbMeter *meter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbMeter, cb_meter_free)

/* With each new look at the recording. */
void cb_meter_update(CbMeter *meter, const CbProfile *look);
