/* Finds where an output path leads, for a process that may be root among other users' files. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/*
 * Returns an O_PATH descriptor of the directory that holds the file, and the file's name there; the
 * caller owns both. The file need not exist. Only symbolic links that belong to root, to this
 * process's user or to `trusted` are followed. -1 on failure.
 */
int cb_resolve_output(const char *path, uid_t trusted, char **name, GError **error);
