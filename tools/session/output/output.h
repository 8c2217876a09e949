/*
 * Writes a recording atomically, from a process that may be root. The file under the given name is
 * always a whole one: each write makes a new file and renames it into place. The name is looked up
 * anew each time, since the recorded program may remove or rename its directory.
 */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

typedef struct CbOutput CbOutput;

/*
 * Fails at once if the file could not be written, if it is anything but a regular file, or if the
 * way to it leads through a symbolic link of anyone but root, this process's user or `owner`.
 * Leaves nothing on disk. The files will belong to `owner` and `group`; -1 leaves either alone.
 */
CbOutput *cb_output_open(const char *path, uid_t owner, gid_t group, GError **error);

/* The same with no check, for a name whose directory has passed it before. */
CbOutput *cb_output_new(const char *path, uid_t owner, gid_t group);

/* For a stream that never gets a name, in the temporary directory. */
CbOutput *cb_output_new_scratch(void);

/* Makes the directories that lead to a file, as carefully as cb_output_open looks them up. */
gboolean cb_output_make_directory(const char *path, uid_t owner, gid_t group, GError **error);

/*
 * cb_output_open for what cannot be made again: the results of process `pid`. A file of the same
 * job, or one written meanwhile, is never replaced (stamp.h); this one then gets the pid in its
 * name. If the last write fails, it is tried in other directories, and the error says where the
 * file is. A process that reserves a name again goes on where it left off.
 */
CbOutput *cb_output_reserve(const char *path, pid_t pid, uid_t owner, gid_t group, GError **error);

/* Replaces the file, compressed if the path ends in .gz. On failure the last one stays. A complete
 * profile gets its directory back if that is gone; a checkpoint leaves that to the program. */
gboolean cb_output_write_profile(CbOutput *output, const CbProfile *profile, GError **error);

/* The same for any text; `is_last` is not for a checkpoint. A .cali stream must leave its first
 * CB_STAMP_IDS ids unused. */
gboolean cb_output_write_text(CbOutput *output, const GString *text, gboolean is_cali,
                              gboolean is_last, GError **error);
/* Adds all of the text to the end of the file under the given name, whoever wrote that, or none. */
gboolean cb_output_append(CbOutput *output, const GString *text, GError **error);

/* Changes the error of a failed write, to say where the file has been saved instead. */
void cb_output_tell_of_rescue(GError **error, const char *path);

/* For a file that grows instead: a descriptor that the output owns, or -1. The old file stays
 * until cb_output_publish puts this one in its place. If more is written after that, call it again
 * at the end, in case the name has been lost. */
int cb_output_stream(CbOutput *output, GError **error);
gboolean cb_output_publish(CbOutput *output, GError **error);
/* The same as a checkpoint, which may fail. */
void cb_output_preview(CbOutput *output);

/* A name by which this thread can read the stream. The caller frees it. */
char *cb_output_stream_path(const CbOutput *output);

/* For a stream that is a recording: what to begin it with (cb_writer_append_stamp), or NULL. */
const char *cb_output_stamp(CbOutput *output);
/* Whether someone has truncated or overwritten such a stream. */
gboolean cb_output_is_overwritten(const CbOutput *output);

/* Where the file is: as the user gave it, unless that was taken. */
const char *cb_output_path(const CbOutput *output);
/* A sentence that says why it is not as the user gave it, or NULL. The caller frees it. */
char *cb_output_explain_path(const CbOutput *output);

void cb_output_free(CbOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbOutput, cb_output_free)
