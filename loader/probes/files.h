/*
 * The files that have probes of --func and --usdt, and the processes that those are placed in.
 *
 * Only a system-wide uprobe, with no pid, covers a forked child from its first instruction. But it
 * slows every other process that maps the file, and kills one under an emulator (bystanders.h). So
 * each recorded process gets probes of its own, unless it may fork and no bystander maps the file.
 * As soon as one does, the file goes back to probes per process.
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
    CB_TOO_EARLY,   /* for some of those (see CbAliasedSemaphore); try again */
} CbProbeState;

/* One file that the process has mapped, or is about to run. */
CbProbeState cb_probed_files_probe_mapping(CbProbedFiles *files, pid_t pid, pid_t tid,
                                           const CbMapping *code);
/* All that it has mapped. */
CbProbeState cb_probed_files_probe_process(CbProbedFiles *files, pid_t pid);

/* A bystander has hit a probe of this file, which from now on is probed per process. */
void cb_probed_files_narrow(CbProbedFiles *files, uint32_t id);
/* Any process on the machine has mapped this. Does the same if that is a bystander. */
void cb_probed_files_check_mapping(CbProbedFiles *files, pid_t pid, const CbMapping *code);
/* The same, after records of mappings were lost. */
void cb_probed_files_check_all(CbProbedFiles *files);

gboolean cb_probed_files_have_refused(const CbProbedFiles *files, pid_t pid); /* an emulator */

/* Counts the process if it runs a copy of probed code (gate/copies.h), where no probe can fire. */
void cb_probed_files_check_copies(CbProbedFiles *files, pid_t pid);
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
