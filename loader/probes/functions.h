/* --func: which of a file's functions are meant, and what each is called. */
#pragma once

#include "loader/probes/plan.h"
#include "loader/symbols/binary.h"

/* Adds their sites, and gives how many functions that was. */
guint cb_plan_functions(CbPlanner *planner, CbSitePlan *sites, const CbBinary *binary,
                        const char *path);
