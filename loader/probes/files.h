/*
 * The files that have probes of --func and --usdt, and the processes that those are placed in.
 *
 * Only a probe that is placed for everyone who maps the file hears a forked child from its start.
 * But it slows all the others, and kills one under an emulator (bystanders.h). So each recorded
 * process is probed alone, unless children may come and nobody else has the file; and as soon as
 * somebody maps it, it goes back to that.
 */
#pragma once

#include "loader/attach/scope.h"
#include "loader/probes/plan.h"

typedef struct CbProbedFiles CbProbedFiles;

CbProbedFiles *cb_probed_files_new(CbKernel *kernel, CbScope *scope, CbPlanner *planner);
void cb_probed_files_free(CbProbedFiles *files);

typedef enum {
    CB_NOTHING_TO_PLACE,
    CB_IN_PLACE,
    CB_JUST_PLACED, /* probes that begin regions; until now the process lacked them */
    CB_TOO_EARLY,   /* for some of those (see CbAliasedSemaphore); visit it again */
} CbPlacement;

/* One file that the process has mapped, or is about to run. */
CbPlacement cb_probed_files_meet(CbProbedFiles *files, pid_t pid, pid_t tid, const CbMapping *code);
/* All that it has mapped. */
CbPlacement cb_probed_files_visit(CbProbedFiles *files, pid_t pid);

/* Somebody who is not recorded has met a probe of this file. */
void cb_probed_files_narrow(CbProbedFiles *files, uint32_t id);
/* Any process on the machine has mapped this. Takes probes away if it must not have them. */
void cb_probed_files_spare(CbProbedFiles *files, pid_t pid, const CbMapping *code);
/* The same, if such news was lost. */
void cb_probed_files_spare_all(CbProbedFiles *files);

gboolean cb_probed_files_have_refused(const CbProbedFiles *files, pid_t pid); /* an emulator */

/* Counts the process if it runs a copy of probed code (gate/copies.h), where no probe can fire. */
void cb_probed_files_look_for_copies(CbProbedFiles *files, pid_t pid);
/* Counts the child as late, if it lacks probes of its parent that could have fired. */
void cb_probed_files_note_fork(CbProbedFiles *files, pid_t parent, gboolean shares_memory);
void cb_probed_files_count_losses(const CbProbedFiles *files, CbHealth *health);

/* Whether any file has regions that can be probed. */
gboolean cb_probed_files_any(const CbProbedFiles *files);

/* Readable when a probed file has been written to. */
int cb_probed_files_changes_fd(const CbProbedFiles *files);
/* Takes the probes out of those, and gives whether there were any. */
gboolean cb_probed_files_drop_changed(CbProbedFiles *files);
void cb_probed_files_forget_ended(CbProbedFiles *files);

/* How many calls were ended at a tail call, and the function that had the most. */
uint64_t cb_probed_files_cut_short(const CbProbedFiles *files, const char **function);
