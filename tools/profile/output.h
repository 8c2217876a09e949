/*
 * Writes a recording atomically, from a process that may be root. The file under the given name is
 * always a whole one: each write makes a new file and renames it into place.
 */
#pragma once

#include "tools/profile/profile.h"

#include <sys/types.h>

typedef struct CbOutput CbOutput;

/*
 * Fails at once if the file could not be written, if it is anything but a regular file, or if the
 * way to it leads through a symbolic link of anyone but root, this process's user or `owner`.
 * Leaves nothing on disk. The files will belong to `owner` and `group`; -1 leaves either alone.
 */
CbOutput *cb_output_open(const char *path, uid_t owner, gid_t group, GError **error);

/* Replaces the file, compressed if the path ends in .gz. On failure the last one stays. */
gboolean cb_output_write_profile(CbOutput *output, const CbProfile *profile, GError **error);

/* For a file that grows instead: a descriptor that the output owns, or -1. The old file stays
 * until cb_output_publish puts this one in its place. */
int cb_output_stream(CbOutput *output, GError **error);
gboolean cb_output_publish(CbOutput *output, GError **error);

/* As the user gave it. */
const char *cb_output_path(const CbOutput *output);

void cb_output_free(CbOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbOutput, cb_output_free)

/* YYMMDD-HHMMSS_PID_RANDOM.cali, in local time. The caller frees it. */
char *cb_output_default_name(pid_t pid);
