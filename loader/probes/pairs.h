/* --usdt: the probes or functions of a file that begin and end regions, and their arguments. */
#pragma once

#include "loader/probes/sites.h"

/* Adds their sites, and gives how many of the pairs the file has. */
guint cb_plan_pairs(CbSitePlan *sites);
