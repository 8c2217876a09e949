/* The files that come with the command, by their paths from its folder, so that a tree can be
 * moved. */
#pragma once

/* The caller frees these. The second looks below the configured prefix too, for a command that was
 * copied away by itself. */
char *cb_beside_command(const char *relative);
char *cb_installed_path(const char *relative);
