/*
 * The threads that count for a job's efficiencies, with their self times, kept until all files are
 * read. A rank's team is the thread that leads it and the OpenMP workers. Any other thread is a
 * helper, whose time says nothing of how long the rank took. A rank that comes in several files has
 * their sum, and so have all the processes that have no rank.
 */
#pragma once

#include "tools/analysis/ranks.h"

#define CB_NO_RANK (-1)

/* The keys of a team's times. Each worker's follow. */
enum {
    CB_TEAM_LEADER,
    /* At each parallel region, from its counters: the work of all threads, and of the busiest. */
    CB_TEAM_WORK,
    CB_TEAM_BUSIEST,
    CB_TEAM_FIRST_WORKER,
};

typedef struct {
    int64_t rank;
    GHashTable *times;  /* of CbRankTimes */
    uint64_t n_threads; /* the most that worked at once */
    uint64_t n_processes;
    gboolean has_mpi; /* its MPI calls, if it made any, were recorded */
} CbTeam;

/* Read its members freely. */
typedef struct {
    GHashTable *all; /* a set of CbTeam */
    gboolean has_mpi, has_openmp;
    gboolean lacks_outside; /* some leader's time outside every region is unknown */
    gboolean has_sums;      /* some file has only the sum of each program's threads */
    gboolean lacks_workers; /* some were too many to keep apart */
    uint64_t n_mpi_helpers; /* threads of no team that called MPI */
    /* The leaders' time in parallel regions, and the part of it that their counters cover. */
    uint64_t parallel_ns, counted_ns;
} CbTeams;

CbTeams *cb_teams_new(void);
void cb_teams_free(CbTeams *teams);

/* The node for a row among those of `leader`: of its --group-by values if it is outside every
 * region, and below the region that it worked for if it is a worker's. May give NULL. */
typedef CbTreeNode *CbFindNode(const CbRow *row, const CbThread *leader, void *data);

void cb_teams_add(CbTeams *teams, const CbProfile *profile, CbFindNode *find_node, void *data);

gboolean cb_profile_has_path(const CbProfile *profile, gboolean (*is)(const CbPath *path));

/* MPI_Init and MPI_Finalize, whose time is the launcher's and not the program's. */
gboolean cb_path_is_mpi_setup(const CbPath *path);
