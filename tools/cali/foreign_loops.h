/* Caliper's time series: blocks of a loop's iterations, which become the series of its row. */
#pragma once

#include "loader/model/profile.h"

/* Of a row that is there only for its series or its counters. */
#define CB_UNKNOWN_ALL (((1U << CB_FIRST_OS_METRIC) - 1) | CB_UNKNOWN_INCLUSIVE)

typedef struct {
    const CbThread *thread;
    const CbPath *path;
    gboolean is_by_name; /* the path has only the loop's name, as in spot's files */
    double order;        /* among the loop's blocks */
    CbSpan span;         /* without max_ns */
} CbForeignBlock;

/* Once the rows are complete. Sorts `blocks`. A loop that has no row gets one with no time. */
void cb_foreign_loops_finish(GArray *blocks, CbProfile *profile);
