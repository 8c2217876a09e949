/*
 * A recording without BPF. The command and its descendants load the in-process collector, which
 * folds each mark at once into an arena that they share with us. So nothing is left in a process
 * when it is killed, or calls exec or _exit. The functions are those of recorder.h.
 */
#pragma once

#include "loader/tables/harvest.h"

typedef struct CbInProcess CbInProcess;

/* Makes the memory file for options->tables, and sets the variables that lead a program to it and
 * to the `collector` file. Call it before the command's process is made. -1 if it failed. */
int cb_in_process_invite(const char *invitation, const char *collector, GError **error);

CbInProcess *cb_in_process_start(const CbRecordOptions *options, GError **error);
void cb_in_process_free(CbInProcess *self);
void cb_in_process_work(CbInProcess *self, int wake_fd);
gboolean cb_in_process_targets_ended(CbInProcess *self);
CbActivity cb_in_process_activity(const CbInProcess *self);
void cb_in_process_stop(CbInProcess *self);
CbProfile *cb_in_process_profile(CbInProcess *self);
