/*
 * Adds profiles up into one tree. Each is added as it is read, so thousands of files need little
 * more memory than their sum. view.h then picks and orders the lines to show.
 */
#pragma once

#include "loader/base/lines.h"
#include "loader/model/intervals.h"
#include "tools/analysis/coverage.h"
#include "tools/analysis/delays.h"
#include "tools/analysis/jobs.h"
#include "tools/analysis/merged_ranks.h"
#include "tools/analysis/teams.h"

typedef enum {
    CB_BY_NOTHING,
    CB_BY_PROGRAM,
    CB_BY_RANK,
    CB_BY_PROCESS,
    CB_BY_THREAD,
} CbGrouping;

/* Whose time it is. Only the members that the grouping tells apart are set. */
typedef struct {
    CbGrouping by;
    const char *file; /* by process or thread, since numbers mean nothing across files */
    const char *program;
    gboolean has_rank;
    int64_t rank;
    uint64_t n_ranks;      /* in place of one: so many were added up in the program */
    gboolean is_whole_job; /* by Caliper, which keeps none apart */
    int64_t pid, tid;      /* 0 where several short-lived ones were merged: */
    uint64_t merged_processes, merged_threads;
    const char *thread_name;
} CbIdentity;

/* The part of a report that has one identity. */
struct CbSection {
    CbIdentity identity;
    CbTreeNode *node;
    CbFigures outside;   /* of what happened outside every region: its counters alone are known */
    guint outside_order; /* from 1, in the order in which sections got such counters; else 0 */
    /* Set by the view. */
    char *title;      /* NULL if it needs none */
    GPtrArray *lines; /* the regions to show, as CbTreeNode, each before its children */
    guint place;      /* among the view's sections */
};

/* A section's samples of one stack and event, whatever their --group-by values. */
typedef struct {
    CbSection *section;
    const CbPath *path;
    const CbFrame *stack;
    const char *event;
    uint64_t count, weight;
} CbSectionSample;

/* The costs of a report's tree. */
enum {
    CB_COST_RANK_NS, /* for cb_tree_sum_times */
    CB_COST_THREADS, /* if flat: the threads that came to the node's name first by this path */
    CB_N_REPORT_COSTS
};

/* Read its members freely; they are the report's. */
typedef struct {
    CbGrouping by;
    gboolean flat;
    gboolean nest_threads;
    gboolean merge_values;   /* ignore --group-by; set it before adding */
    gboolean keep_threads;   /* fill thread_times; set it before adding */
    gboolean is_part_of_job; /* even a single rank gets figures over ranks */

    CbTree *tree;
    GPtrArray *sections; /* CbSection */
    GPtrArray *samples;  /* CbSectionSample */
    /* The files' health, notes, metadata and globals. It has no threads or rows, but owns the
     * paths, values and frames of the tree and the samples. */
    CbProfile *summary;
    GPtrArray *files;
    /* Of those that have regions, samples or counters. The counts are 0 where the files do not say.
     */
    uint64_t n_threads;
    uint64_t n_processes;
    GHashTable *ranks; /* those that are whole; see cb_report_n_ranks */
    CbMergedRanks *merged_ranks;
    /* Above 1, so many were added up rank by rank, and nothing compares their ranks. */
    guint n_jobs;
    GHashTable *rank_times;   /* unless ranks, processes or threads are kept apart */
    GHashTable *thread_times; /* the same, with a place in `threads` for a rank */
    GArray *threads;          /* CbIdentity */
    CbCoverage *coverage;
    CbIntervals *intervals;
    CbTeams *teams;
    CbMpiJob *mpi;
    CbDelays *delays; /* see cb_report_delays */

    CbJobs *jobs;
    GHashTable *inits;         /* by rank, how many processes have called MPI_Init */
    GHashTable *disputed_meta; /* the keys on which the files disagree */
    GHashTable *disputed_globals;
    GHashTable *builds_by_program; /* to a set of build ids */
    GHashTable *sections_by_key;
    GHashTable *found_samples;
    guint n_outside;
    GStringChunk *strings;
} CbReport;

/* A flat report has a line for each name, whatever its path.
 * With `nest_threads`, a thread's paths go below the path that it worked for. */
CbReport *cb_report_new(CbGrouping by, gboolean flat, gboolean nest_threads);
void cb_report_free(CbReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbReport, cb_report_free)

/* Keeps nothing of `profile`. */
void cb_report_add(CbReport *report, const CbProfile *profile, const char *file);

/* Reads a file and adds it to `report`, a CbReport. */
gboolean cb_report_read(const char *path, const CbProgress *progress, gboolean *truncated,
                        void *report, GError **error);

/* Once all files are in. They are found at the first call, and are the report's. */
const CbDelays *cb_report_delays(const CbReport *report);

/* Whether the files have what waits and delays are estimated from; Caliper's do not. */
static inline gboolean cb_report_knows_waits(const CbReport *report)
{
    return g_hash_table_size(report->mpi->likes) > 0;
}

static inline gboolean cb_report_knows_delays(const CbReport *report)
{
    return cb_report_knows_waits(report) && report->n_jobs <= 1;
}

uint64_t cb_report_n_ranks(const CbReport *report);

/* The path's last name alone, as a flat report has it. */
const CbPath *cb_report_name(const CbReport *report, const CbPath *path);

/* Such as `Thread 12 "worker" of process 10 (solver)`, safe for a terminal. The caller frees it. */
char *cb_identity_title(const CbIdentity *identity, gboolean with_file);

/* NULL if no file has the key, or they disagree. duration_ns is the longest recording's. */
const CbMeta *cb_report_meta(const CbReport *report, const char *key);
const char *cb_report_text(const CbReport *report, const char *key); /* NULL if it is empty, too */

/* The program's globals on which the files agree. The caller frees the array. */
GPtrArray *cb_report_globals(const CbReport *report);

/* cb_profile_warnings, and what comes of merging. The caller frees the list. */
GStrv cb_report_warnings(const CbReport *report);
