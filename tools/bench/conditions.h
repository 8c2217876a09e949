/* What could have influenced a benchmark, beyond what every recording notes. It only reads. Each
 * sets meta keys, and leaves out what the system does not tell. */
#pragma once

#include "loader/model/profile.h"
#include "tools/bench/cpus.h"

/* From sys/ and proc/ below `root`, for a command that runs on `cpus`. */
void cb_note_machine(CbProfile *profile, const char *root, const CbCpus *cpus);

/* Only OpenMP's variables: the rest may hold secrets. */
void cb_note_environment(CbProfile *profile, char **environment);

/* The compilers and linkers that signed an ELF file. */
void cb_note_compiler(CbProfile *profile, const char *executable);
