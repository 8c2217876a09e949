/*
 * Adds profiles up by group and call path. Each is folded in as it comes, so thousands of files
 * need little more memory than their sum. view.h then picks and orders the lines to show.
 */
#pragma once

#include "loader/base/lines.h"
#include "tools/analysis/coverage.h"
#include "tools/analysis/ranks.h"
#include "tools/cali/intervals.h"

typedef enum {
    CB_BY_NOTHING,
    CB_BY_PROGRAM,
    CB_BY_RANK,
    CB_BY_PROCESS,
    CB_BY_THREAD,
} CbGrouping;

/* A group's rows that have the same values of the --group-by attributes. */
typedef struct {
    const CbThread *group;
    const CbGroup *values;
} CbPart;

/* Read its members freely; they are the report's. */
typedef struct {
    CbGrouping by;
    gboolean flat;
    gboolean nest_threads;
    gboolean merge_values; /* ignore --group-by; set it before adding */
    /* If set, told each region's row as it is added, with the sum's group and path for it. */
    void (*on_row)(const CbThread *group, const CbPath *path, const CbRow *row, void *data);
    void *on_row_data;
    /* Its threads are the groups. Each has only those members set that the grouping tells apart.
     * It has the samples, whatever their values, and a row without a path only for tallies. */
    CbProfile *sum;
    /* Rows that have values go to further threads of the sum, so that each part adds up alone. */
    GHashTable *parts;        /* from such a thread to its CbPart */
    GHashTable *part_threads; /* the other way */
    GHashTable *disputed_globals;
    /* If flat: for each group and last name, as a path of depth 1: how many threads have it. */
    CbProfile *threads_by_name;
    GPtrArray *files;
    GHashTable *file_of_group; /* by thread or process only */
    GHashTable *disputed_meta; /* the keys on which the files disagree */
    /* Of those that have regions, samples or tallies. The counts are 0 where the files do not say.
     */
    uint64_t n_threads;
    uint64_t n_processes;
    GHashTable *ranks;
    CbRankTimes *rank_times;       /* unless ranks, processes or threads are kept apart */
    GHashTable *builds_by_program; /* to a set of build ids */
    GHashTable *groups;
    CbCoverage *coverage;
    CbIntervals *intervals;
} CbReport;

/* A flat report has a line for each name, whatever its path.
 * With `nest_threads`, a thread's paths go below what was open in the thread that started it. */
CbReport *cb_report_new(CbGrouping by, gboolean flat, gboolean nest_threads);
void cb_report_free(CbReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbReport, cb_report_free)

/* Keeps nothing of `profile`. */
void cb_report_add(CbReport *report, const CbProfile *profile, const char *file);

/* Reads a file and adds it to `report`, a CbReport. */
gboolean cb_report_read(const char *path, const CbProgress *progress, gboolean *truncated,
                        void *report, GError **error);

/* NULL if no file has the key, or they disagree. duration_ns is the longest recording's. */
const CbMeta *cb_report_meta(const CbReport *report, const char *key);

/* The program's globals on which the files agree. The caller frees the array. */
GPtrArray *cb_report_globals(const CbReport *report);

/* cb_profile_warnings, and what comes of merging. The caller frees the list. */
GStrv cb_report_warnings(const CbReport *report);
