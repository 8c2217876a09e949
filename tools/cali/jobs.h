/*
 * Which ranks' recordings are of one job. A job with fewer ranks replaces only some of the files of
 * the one before it, and the rest must not pass for its own.
 *
 * The launcher's name for the job decides, if both recordings have it. Otherwise they are of
 * different jobs if their numbers of ranks differ, if they are over a minute apart, or if on one
 * host a rank started only after the same or a higher one had ended: launchers start them in order.
 */
#pragma once

#include "loader/model/profile.h"

#define CB_META_JOB "job"
/* When a rank's process started, and when its recording was taken, since 1970. */
#define CB_META_RANK_START "rank_start_us"
#define CB_META_RANK_END "rank_end_us"

typedef struct {
    const char *file;
    gboolean has_rank;
    uint64_t rank, size;      /* from the size on, 0 is unknown */
    uint64_t job, host;       /* hashes */
    int64_t start_us, end_us; /* no later, and no earlier, than the true ones */
} CbJobPart;

/* `file` must outlive the result. */
CbJobPart cb_job_part(const CbProfile *profile, const char *file);

/* Whether it is of the job of those CbJobParts. */
gboolean cb_job_admits(const GArray *parts, const CbJobPart *part);

/*
 * The paths, as a set of those pointers, that must not be read with the others: those of a job that
 * has no rank in common with a later one. If the files are to be added up, also those of any job
 * that has other ranks than the latest. It reads only the start of each regular file.
 */
GHashTable *cb_jobs_find_stale(char **paths, gboolean are_summed);
