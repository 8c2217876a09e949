/* Runs a command under the profiler, for every subcommand that does. */
#pragma once

#include "tools/session/record_options.h"

/* Gives the command's status as a shell would. Call it once in a process, before any thread is
 * started. */
int cb_run_command(CbRecordArguments *arguments, char **words, GError **error);

/* As one line that a shell would take. The caller frees it. */
char *cb_run_command_line(char **words);

/* Fails if the recording, named `output` or NULL, would take the program's place. */
gboolean cb_run_spare_program(const char *program, const char *output, GError **error);
