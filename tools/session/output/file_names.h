/* What recordings are called, and which of them a command takes when it is given none. */
#pragma once

#include "tools/session/output/launcher.h"

/* YYMMDD-HHMMSS_PID_RANDOM.cali, in local time. The caller frees it. */
char *cb_output_default_name(pid_t pid);
/* The same for a rank: the job, unless that is 0, is in place of RANDOM. */
char *cb_job_default_name(pid_t pid, uint64_t job);
/* The same for a recipe's file, whose RANDOM is as long as in Caliper. */
char *cb_recipe_default_name(pid_t pid, uint64_t job);
/* A pattern for cb_rank_file_wildcard that covers those. */
char *cb_job_default_wildcard(uint64_t job);

/*
 * Replaces %r with the rank (or 0), %h with the host, %p with `pid` and %% with %. With
 * `keep_apart`, one of several ranks gets ".rankN" before the extension of a name without %r.
 */
char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart);

/* Tells apart the default names of one process's recordings. It is alike in all ranks of a job. */
typedef struct {
    guint n_recordings; /* that the process has begun before */
    guint n_clears;     /* flushes of this channel so far that started again from nothing */
} CbSerial;

/* An attribute's value for a name. The caller frees it. */
typedef char *CbNameValue(const char *attribute, void *data);

/*
 * A recipe's name may also have Caliper's %attribute%. This replaces those, and gives a pattern for
 * cb_rank_file_name. Where "%r", "%h" or "%p" could begin an attribute, the reading that leaves no
 * % over is taken; if both do, it is an attribute if a letter follows. A value never adds a
 * directory: its slashes and control characters, and its dots if it has nothing else, become
 * underscores.
 */
char *cb_name_fill(const char *pattern, CbNameValue *value, void *data);
/* The attributes that it would ask for, which are appended. `names` frees them. */
void cb_name_list_attributes(const char *pattern, GPtrArray *names);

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
