/* What a reader of a recording needs to know about the machine and the run. */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

/* Sets the profile's meta keys as of now; with a pid, that process's command and affinity too. */
void cb_note_run_metadata(CbProfile *profile, pid_t pid);

/* Sets the keys "executable" and "executable_modified". */
void cb_note_executable(CbProfile *profile, const char *path, int64_t modified_s);

/* Moves the key "start" back, for a recording that began before its metadata was collected. */
void cb_note_start(CbProfile *profile, uint64_t ago_ns);
