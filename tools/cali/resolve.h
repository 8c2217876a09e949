/* Finds where an output path leads, for a process that may be root among other users' files. */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct {
    uid_t owner; /* trusted, and with `group` given the directories that are made; or -1 */
    gid_t group;
    gboolean create;      /* make the directories that are missing */
    gboolean follow_last; /* the file's own name may be a link */
} CbResolveOptions;

/*
 * Returns an O_PATH descriptor of the directory that holds the file, and the file's name there; the
 * caller owns both. The file need not exist. Only symbolic links that belong to root, to this
 * process's user or to the owner are followed. -1 on failure.
 */
int cb_resolve_output(const char *path, const CbResolveOptions *options, char **name,
                      GError **error);
