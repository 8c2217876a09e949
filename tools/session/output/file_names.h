/* What recordings are called, and which of them a command takes when it is given none. */
#pragma once

#include "tools/session/output/launcher.h"

/* YYMMDD-HHMMSS_PID_RANDOM.cali, in local time. The caller frees it. */
char *cb_output_default_name(pid_t pid);
/* The same for a rank: the job, unless that is 0, is in place of RANDOM. */
char *cb_job_default_name(pid_t pid, uint64_t job);
/* A pattern for cb_rank_file_wildcard that covers those. */
char *cb_job_default_wildcard(uint64_t job);

/*
 * Replaces %r with the rank (or 0), %h with the host, %p with `pid` and %% with %. With
 * `keep_apart`, one of several ranks gets ".rankN" before the extension of a name without %r.
 */
char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart);

static inline gboolean cb_output_is_stream(const char *name)
{
    return g_str_equal(name, "stdout") || g_str_equal(name, "stderr");
}

/* Whether it has %r, %h or %p. */
gboolean cb_name_is_per_process(const char *pattern);
/* The names that a rank, or "*" for any, may have made of it; for glob() or a shell. */
char *cb_rank_file_wildcard(const char *pattern, const char *rank);

/* With `part` before the extension. The caller frees it. */
char *cb_name_with_part(const char *path, const char *part);

/* The name of the .cali or .cali.gz file in the working directory that was changed last, and if
 * that is NAME.rankN.cali, those of the other ranks. The caller frees the list. */
GStrv cb_newest_recordings(GError **error);

/* The names of all of them, sorted; an error if there is none. The caller frees the list. */
GStrv cb_list_recordings(GError **error);

/* Whether a directory's entry is taken for a recording. */
gboolean cb_is_recording_name(const char *name);
