/*
 * --func: which of a file's functions are meant, and the instructions at which their calls begin
 * and end. We use no uretprobes, which replace return addresses and so break exceptions, longjmp
 * and fibers. Instead a function is decoded, and each way out gets a probe: its returns, those of
 * the functions that it tail-calls, and where a jump's target is unknown, the places that the call
 * returns to.
 */
#pragma once

#include "loader/probes/sites.h"

/* Adds their sites, and gives how many functions that was. */
guint cb_plan_functions(CbSitePlan *sites);
