/*
 * Which recordings are the ranks of one parallel job, and of one run of it. Every command that
 * reads several files goes by this rule.
 *
 * The launcher's name for the job decides, if both recordings have it. Otherwise they are of
 * different jobs if their numbers of ranks differ, if they are over a minute apart, or if on one
 * host a rank started only after the same or a higher one had ended: launchers start them in order.
 *
 * Two ranks that MPI has numbered are of one job only if they ran at the same time, so steps that
 * share a name are told apart. A file that a job has reduced its ranks into is a job by itself.
 *
 * A job has a further run for each further recording of one of its ranks, as when a script starts
 * the program twice. Where a recording fits several jobs or runs, it prefers one that ran at the
 * same time, then the one that started nearest to it, then the first. A recording with no rank is a
 * run by itself.
 */
#pragma once

#include "loader/model/profile.h"

typedef struct CbJobs CbJobs;

CbJobs *cb_jobs_new(void);
void cb_jobs_free(CbJobs *jobs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbJobs, cb_jobs_free)

/* Gives the recording's run. The runs of all jobs are numbered together, from 0, as they appear.
 * Recordings that differ in `variant`, which may be NULL, share no run. Keeps no argument. */
guint cb_jobs_add(CbJobs *jobs, const CbProfile *profile, const char *file, const char *variant);

/* Of the recordings so far that have ranks. */
guint cb_jobs_count(const CbJobs *jobs);

/* The lowest of its processes' ranks, or else the one in its metadata. FALSE if it has none. */
gboolean cb_profile_rank(const CbProfile *profile, int64_t *rank);

/*
 * A job with fewer ranks replaces only some of the files of the one before it, and the rest must
 * not pass for its own. Gives the paths, as a set of those pointers, of each job that has no rank
 * in common with a later one. If the files are to be added up, also those of any job that has other
 * ranks than the latest. It reads only the start of each regular file.
 */
GHashTable *cb_jobs_find_stale(char **paths, gboolean are_summed);
