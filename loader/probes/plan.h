/* Works out which probes a request needs in each file. Needs no privilege. */
#pragma once

#include "loader/base/target.h"
#include "loader/probes/sites.h"

CbPlanner *cb_planner_new(const CbRecordOptions *options, CbDefineFunc define, void *data);
void cb_planner_free(CbPlanner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPlanner, cb_planner_free)

typedef struct {
    GPtrArray *sites; /* CbSite; those that begin a region come last, so no end is missed */
    guint functions, pairs;
    CbAliasedSemaphore aliased;
} CbPlan;

/* NULL if nothing in the file is to be probed. */
CbPlan *cb_planner_plan(CbPlanner *planner, int fd, const char *path);
void cb_plan_free(CbPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPlan, cb_plan_free)

/* Whether the process has loaded the file, but has something else in the place of a site. */
gboolean cb_plan_is_displaced(const CbPlan *plan, const CbTarget *target, uint64_t inode);

/* A sentence for each option that has matched nothing so far. A library that has not been seen is
 * one of them only `at_end`. The caller frees them. */
GStrv cb_planner_misses(const CbPlanner *planner, gboolean at_end);

/* What any file of code says about the processes that run it. */
typedef enum {
    CB_TRAIT_FORKS = 1,
    CB_TRAIT_RUNS_AFTER_VFORK = 2, /* its functions may, in the child */
    CB_TRAIT_STATIC = 4,           /* so it does not wait at the gate */
} CbTrait;

/* CbTrait bits. */
guint cb_traits_of(int fd, const char *path);
