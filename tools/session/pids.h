/* The values of -p. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* Each value is pids with commas or blanks between, as pgrep and pidof print them. Gives pid_t. */
GArray *cb_parse_pids(char **values, GError **error);

/* The same, for a command that looks at one process. */
gboolean cb_parse_pid(char **values, pid_t *pid, GError **error);
