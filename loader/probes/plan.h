/* Works out what a request comes to in each file. Needs no privilege. */
#pragma once

#include "loader/base/target.h"
#include "loader/probes/request.h"
#include "loader/probes/sites.h"
#include "loader/tables/options.h"

/* Lasts for a recording, and remembers what has been found in any file. */
typedef struct CbPlanner CbPlanner;

/* Told the text of each name that is known beforehand. */
typedef void (*CbDefineFunc)(uint64_t name, enum cali_abi_kind kind, const char *text, void *data);

CbPlanner *cb_planner_new(const CbRecordOptions *options, CbDefineFunc define, void *data);
void cb_planner_free(CbPlanner *planner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPlanner, cb_planner_free)

typedef struct {
    GPtrArray *sites; /* CbSite; those that begin a region come last, so no end is missed */
    guint functions, pairs;
    CbTwinSemaphore twin;
} CbPlan;

/* NULL if nothing in the file is to be probed. */
CbPlan *cb_planner_plan(CbPlanner *planner, int fd, const char *path);
void cb_plan_free(CbPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbPlan, cb_plan_free)

/* Whether the process has loaded the file, but has something else in the place of a site. */
gboolean cb_plan_is_displaced(const CbPlan *plan, const CbTarget *target, uint64_t inode);

/* Sentences about what was asked for and found, but is not probed. */
const GPtrArray *cb_planner_problems(const CbPlanner *planner);
G_GNUC_PRINTF(2, 3) void cb_planner_add_problem(CbPlanner *planner, const char *format, ...);

/* A sentence for each option that has come to nothing so far. A library that has not been seen is
 * one of them only `at_end`. The caller frees them. */
GStrv cb_planner_misses(const CbPlanner *planner, gboolean at_end);

/* ---- For functions.c and pairs.c ---- */

struct CbPlanner {
    const CbRecordOptions *options;
    CbDefineFunc define;
    void *data;
    GPtrArray *problems;
    GStringChunk *texts;
    GHashTable *found;   /* the options that have come to something */
    GHashTable *present; /* and those whose library or provider has been seen */
};

/* `of_pair` is 0 or CB_NAME_OF_PAIR. */
uint64_t cb_planner_name(CbPlanner *planner, enum cali_abi_kind kind, const char *text,
                         uint64_t of_pair);
gboolean cb_planner_keeps(const CbPlanner *planner, const char *text);
