/*
 * A report's samples of one event, added up into a tree: by region and then function, say. A
 * function is a name in a module, inlined or not. Nothing is counted twice for being on a stack
 * twice.
 * Every wait ends in the scheduler, so its functions and lines are those outside the kernel.
 */
#pragma once

#include "loader/model/samples.h"
#include "tools/analysis/columns.h"
#include "tools/analysis/report.h"

typedef enum {
    CB_LEVEL_TOTAL, /* the root; it also ends a list of levels */
    CB_LEVEL_GROUP,
    CB_LEVEL_REGION,
    CB_LEVEL_STACK,
    CB_LEVEL_FUNCTION,
    CB_LEVEL_LINE,
    CB_LEVEL_CALLER,
    CB_LEVEL_CALLEE,
} CbLevel;

typedef struct {
    uint64_t count;
    uint64_t weight;
} CbAmount;

/* It has the members that its level and those above tell apart; the rest are zero. */
typedef struct CbCost {
    const struct CbCost *parent;
    CbLevel level;
    uint32_t line;
    const CbThread *group;
    const CbPath *path; /* NULL outside every region */
    const CbFrame *stack;
    const char *function;
    const char *module;
    const char *file;

    CbAmount self;       /* where it was the innermost frame */
    CbAmount inclusive;  /* where it was on the stack at all */
    GPtrArray *children; /* CbCost, the costliest first; NULL if it has none */
    const CbSample *last_counted;
} CbCost;

typedef struct {
    const char *event;
    const CbLevel *levels; /* from the outermost */
    /* Without it, what has no self cost is left out, and inclusive cost is not known. */
    gboolean with_inclusive;
    gboolean by_inclusive; /* order by that, not by self cost */
    /* If not NULL: only functions of this name, with or without its parameters, or that match this
     * glob. Each has its callers and callees below it. */
    const char *function;
} CbCostQuery;

/* Gives the root, which has all the samples. The report must outlive it. */
CbCost *cb_costs_new(const CbReport *report, const CbCostQuery *query);
void cb_costs_free(CbCost *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbCost, cb_costs_free)

/* `wanted` if the report has samples of it. If it is NULL: CPU time, else any other event, else
 * time off the CPU. Otherwise NULL, with an error that says what there is. */
const char *cb_choose_event(const CbReport *report, const char *wanted, GError **error);

/* The innermost frame outside the kernel; NULL if there is none. */
const CbFrame *cb_user_frame(const CbFrame *stack);

/* What an event's weights are in. */
CbUnit cb_event_unit(const char *event);
