/* What a reader of a recording needs to know about the machine and the run. */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

/* For a recording that began `ago_ns` ago. With a pid, that process's command and affinity too. */
void cb_note_run_metadata(CbProfile *profile, pid_t pid, uint64_t ago_ns);

/* Sets the keys "executable" and "executable_modified". */
void cb_note_executable(CbProfile *profile, const char *path, int64_t modified_s);
