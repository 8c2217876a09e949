/*
 * The files that have probes of --func and --usdt, and the processes that those are placed in.
 *
 * Only a probe that is placed for everyone who maps the file hears a new process from its start.
 * But it slows them all. So a file is probed for everyone while nobody else runs it, and otherwise
 * in each recorded process alone.
 */
#pragma once

#include "loader/probes/plan.h"
#include "loader/scope.h"

typedef struct CbProbedFiles CbProbedFiles;

CbProbedFiles *cb_probed_files_new(CbKernel *kernel, CbScope *scope, CbPlanner *planner);
void cb_probed_files_free(CbProbedFiles *files);

typedef enum {
    CB_NOTHING_TO_PLACE,
    CB_IN_PLACE,
    CB_JUST_PLACED, /* probes that begin regions; until now the process lacked them */
    CB_TOO_EARLY,   /* for some of those (see CbTwinSemaphore); visit it again */
} CbPlacement;

/* One file that the process has mapped, or is about to run. */
CbPlacement cb_probed_files_meet(CbProbedFiles *files, pid_t pid, pid_t tid, const CbMapping *code);
/* All that it has mapped. */
CbPlacement cb_probed_files_visit(CbProbedFiles *files, pid_t pid);

/* Somebody who is not recorded has met a probe of this file. */
void cb_probed_files_narrow(CbProbedFiles *files, uint32_t id);
/* Whether a new process lacks some probes that begin regions until it is visited. */
gboolean cb_probed_files_are_narrow(const CbProbedFiles *files);

/* Whether any file has regions that can be probed. */
gboolean cb_probed_files_any(const CbProbedFiles *files);

/* Readable when a probed file has been written to. */
int cb_probed_files_changes_fd(const CbProbedFiles *files);
/* Takes the probes out of those, and gives whether there were any. */
gboolean cb_probed_files_drop_changed(CbProbedFiles *files);
void cb_probed_files_forget_ended(CbProbedFiles *files);

/* How many calls were ended at a tail call, and the function that had the most. */
uint64_t cb_probed_files_cut_short(const CbProbedFiles *files, const char **function);
