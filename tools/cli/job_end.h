/*
 * How a recording ends when a launcher has started one recorder for each rank. The recorders share
 * nothing but the file system. Rank 0's speaks for the job, and the others only say what is wrong.
 */
#pragma once

#include "loader/model/profile.h"
#include "tools/session/output/launcher.h"

typedef struct {
    CbRank rank;
    const char *pattern; /* the user's name for the files, or NULL */
} CbJobFiles;

/* Call at the start and last of all, so that a warning that many ranks have is given once. */
void cb_job_end_expect(CbRank rank);
void cb_job_end_leave(CbRank rank, gboolean has_warned);
/* Gives whether it was this rank that said it. */
gboolean cb_job_end_warn(CbRank rank, const char *warning);

/* For rank 0: the sum of `own`, which is at `path`, and of the other ranks' files. It waits some
 * seconds for those, unless `interrupt` becomes readable. Appends their names to `paths`, by rank.
 */
CbProfile *cb_job_end_gather(const CbJobFiles *files, const CbProfile *own, const char *path,
                             int interrupt, GPtrArray *paths);

/* The job's one line. */
void cb_job_end_say_wrote(const CbJobFiles *files, const char *path, gboolean in_process);
