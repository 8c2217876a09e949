/* One side of a comparison: what each of its runs measured, by call path. */
#pragma once

#include "loader/model/profile.h"
#include "tools/analysis/jobs.h"

/* Measures go by their names in the JSON report, and named counters by their attributes. */
#define CB_MEASURE_INCLUSIVE "inclusive_ns"
#define CB_MEASURE_SELF "self_ns"
#define CB_MEASURE_COUNT "count"
#define CB_MEASURE_ELAPSED "elapsed_ns" /* of a benchmark's command */

#define CB_COMMAND_LABEL "(command)"
#define CB_TOTAL_LABEL "(all regions)"

#define CB_MAX_DISTINCT 4

gboolean cb_measure_is_time(const char *measure);

/* What was measured of one region, or of the command. The side owns it. */
typedef struct CbMeasured CbMeasured;

/* Read its first members freely, once it is finished. */
typedef struct {
    GPtrArray *files;
    guint n_runs;
    uint64_t n_samples;
    gboolean from_bench; /* every file is a benchmark's */
    gboolean is_reduced; /* some file is spot's, or was otherwise reduced over ranks by Caliper */
    gboolean per_rank;   /* see cb_sides_align */
    /* The paths, the health, the notes, and the first value of each metadata key and global. Paths
     * go by their names alone: all are of CB_KIND_REGION, but one of CB_KIND_OVERFLOW for what
     * happened outside every region, which is no part of all regions together. */
    CbProfile *summary;
    /* From a metadata key or global to its distinct values: a GPtrArray of text, with one more
     * than CB_MAX_DISTINCT at most. */
    GHashTable *meta, *globals;

    GPtrArray *regions; /* CbMeasured or NULL, by path index */
    CbMeasured *total, *command;
    CbJobs *jobs;
    GArray *first_runs;       /* guint, for each run of `jobs` */
    GArray *n_ranks;          /* double, for each of the side's runs */
    GHashTable *runs_by_rank; /* how many each has so far; "" stands for no rank */
    GHashTable *fingerprints; /* to the file's name */
    GHashTable *runs_with_syscalls;
    double *zeros;
} CbSide;

CbSide *cb_side_new(void);
void cb_side_free(CbSide *side);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbSide, cb_side_free)

/*
 * A benchmark, as cb_profile_read_runs gives it, adds all its runs, and any other recording one.
 * The recordings of a job's ranks make one run together. Keeps nothing of `profile`.
 */
gboolean cb_side_add(CbSide *side, const CbProfile *profile, const char *file, GError **error);

/* Call once, after the last file and before any of the functions below. */
gboolean cb_side_finish(CbSide *side, GError **error);

/* Once both are finished. Reduced profiles are of runs at any scale, so if either side has one, the
 * sums of both become those of one rank, without MPI_Init and MPI_Finalize outside all regions. */
void cb_sides_align(CbSide *old_side, CbSide *new_side);

/* `path` is one of the summary's, or NULL for all regions together. NULL if no run has it. */
const CbMeasured *cb_side_region(const CbSide *side, const CbPath *path);
/* NULL unless every run is a benchmark's. */
const CbMeasured *cb_side_command(const CbSide *side);

/* Adds the names of its measures, from g_intern_string, unless they are there. */
void cb_measured_list(const CbMeasured *measured, GPtrArray *names);

/* A value for each run, summed over threads, or a rank's mean; 0 in a run that did not enter the
 * region. NULL if any part of it was not measured. */
const double *cb_side_values(const CbSide *side, const CbMeasured *measured, const char *measure);
