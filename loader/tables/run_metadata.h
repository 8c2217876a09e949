/* What a reader of a recording needs to know about the machine and the run. */
#pragma once

#include "loader/model/profile.h"
#include "loader/tables/options.h"

#include <sys/types.h>

/* Sets the profile's meta keys as of now; with a pid, that process's command and affinity too. */
void cb_note_run_metadata(CbProfile *profile, pid_t pid);

/* Sets the keys "executable" and "executable_modified". */
void cb_note_executable(CbProfile *profile, const char *path, int64_t modified_s);

/* What was asked for; and, of a profile that has its rows, what came of it. */
/* For a recording that began before its circumstances were noted. */
void cb_note_start(CbProfile *profile, uint64_t ago_ns);

void cb_note_options(CbProfile *profile, const CbRecordOptions *options);
void cb_note_outcome(CbProfile *profile, const CbRecordOptions *options);
