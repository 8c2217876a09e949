/*
 * A report's samples of one event, added up into a tree: by region and then function, say. A
 * function is a name in a module, inlined or not. Nothing is counted twice for being on a stack
 * twice.
 * Every wait ends in the scheduler, so its functions and lines are those outside the kernel.
 */
#pragma once

#include "tools/analysis/report.h"

/* The costs of such a tree. Self is where the node was the innermost frame, and inclusive where it
 * was on the stack at all. */
enum {
    CB_COST_SAMPLES,
    CB_COST_WEIGHT,
    CB_N_SAMPLE_COSTS
};

typedef struct {
    const char *event;
    const CbLevel *levels; /* from the outermost, ending with CB_LEVEL_ROOT */
    /* Without it, what has no self cost is left out, and inclusive cost is not known. */
    gboolean with_inclusive;
    gboolean by_inclusive; /* order by that, not by self cost */
    /* If not NULL: only functions of this name, with or without its parameters, or that match this
     * glob. Each has its callers and callees below it. */
    const char *function;
} CbCostQuery;

/* The root has all the samples, and the costliest child comes first. A region is one node, with
 * its whole path, and a frame is a whole stack. The report must outlive the tree. */
CbTree *cb_costs_new(const CbReport *report, const CbCostQuery *query);

/* `wanted` if the report has samples of it. If it is NULL: CPU time, else any other event, else
 * time off the CPU. Otherwise NULL, with an error that says what there is. */
const char *cb_choose_event(const CbReport *report, const char *wanted, GError **error);

/* The innermost frame outside the kernel; NULL if there is none. */
const CbFrame *cb_user_frame(const CbFrame *stack);

/* What an event's weights are in. */
CbUnit cb_event_unit(const char *event);
