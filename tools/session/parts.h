/* What the names of a configuration's outputs tell before any is written: which are streams, and
 * which are a job's. destinations.h writes them. */
#pragma once

#include "tools/recipes/config.h"

/* In an MPI job, some of a configuration's outputs are the job's, and the rest each rank's own.
 * This says which to write. */
typedef enum {
    CB_PART_OWN = 1 << 0,
    CB_PART_JOB_FILES = 1 << 1,   /* those that hold the last flush */
    CB_PART_JOB_STREAMS = 1 << 2, /* those that keep every flush */
    CB_PART_JOB = CB_PART_JOB_FILES | CB_PART_JOB_STREAMS,
    CB_PART_MEANWHILE = CB_PART_OWN | CB_PART_JOB_FILES, /* those under the rank's own names */
    CB_PART_ALL = CB_PART_OWN | CB_PART_JOB,
    CB_PART_UNASKED = 1 << 3, /* of the others, only those that MPI_Finalize writes by itself */
} CbOutputPart;

/* A job has one for all its ranks, unless its name is to tell them apart. */
CbOutputPart cb_part_of(const CbConfigOutput *output);
/* Those of CB_PART_JOB that it has. */
CbOutputPart cb_job_parts(const CbConfig *config);

/* Whether a flush that clears begins another of the job's files. */
gboolean cb_job_files_are_renewed(const CbConfig *config);

/* The name with its directory, as cb_name_fill takes it; NULL for the default one. The caller frees
 * it. */
char *cb_pattern_of(const CbConfigOutput *output);
/* The caller frees it. */
char *cb_in_directory_of(const CbConfigOutput *output, const char *name);
gboolean cb_name_has_attributes(const char *pattern);
/* Whether a flush that clears begins another file of it. */
gboolean cb_name_is_renewed(const CbConfigOutput *output);
/* Those that are in the names of its files. The caller frees the array. */
GPtrArray *cb_attributes_in_names(const CbConfig *config);
/* STDOUT_FILENO or STDERR_FILENO, or else -1. */
int cb_stream_of(const CbConfigOutput *output);

/* The one that only names the command's own recording, or NULL. */
const CbConfigOutput *cb_config_recording(const CbConfig *config);
/* Whether it has any other. It may be NULL. */
gboolean cb_config_has_reports(const CbConfig *config);
