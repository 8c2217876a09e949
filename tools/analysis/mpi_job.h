/*
 * All ranks' classes of MPI calls and of bursts (loader/model/mpi_times.h), gathered from their
 * rows, and the estimate of waits that needs them all. A call's wait is its time beyond that of the
 * shortest like call in the job, which is taken to have found its partners ready.
 */
#pragma once

#include "tools/analysis/tree.h"

typedef enum {
    CB_ON_A_CPU,
    CB_BLOCKED,
    CB_IN_RUNQUEUE,
    CB_N_STATES
} CbState;

/* A region's time in a class of bursts. */
typedef struct {
    const CbPath *path;
    float ns[CB_N_STATES];
} CbBurstPart;

typedef struct CbMpiRank CbMpiRank;

typedef struct {
    uint64_t key;
    CbMpiRank *rank;
    double count, work_ns;
    GArray *parts; /* CbBurstPart; a path may be in it more than once */
} CbBursts;

typedef struct CbLikeCalls CbLikeCalls;

typedef struct {
    const CbLikeCalls *like;
    CbBursts *after;
    uint32_t peer; /* one more than its rank; 0 if not known */
    uint32_t lag;
    float count, sum_ns, lag_ns;
} CbLongCalls;

struct CbMpiRank {
    int64_t rank;   /* negative: all processes that have none */
    double n_ranks; /* that it stands for */
    gboolean lacks_states;
    GHashTable *bursts; /* a set of CbBursts, by key */
    GArray *long_calls; /* CbLongCalls */
};

/* Read its members freely; they are the job's. */
typedef struct {
    GHashTable *ranks; /* a set of CbMpiRank, by rank */
    GHashTable *likes, *sums;
    gboolean only_waits; /* no delays will be asked for, so keep nothing by rank; set it at once */
    gboolean has_waits;
    uint64_t wait_ns;
    double polled_ns, fruitless_ns; /* loops of polls: their whole waits, and their calls alone */
} CbMpiJob;

CbMpiJob *cb_mpi_job_new(void);
void cb_mpi_job_free(CbMpiJob *job);

/* Takes a row's classes. `node` has the row's path, and is NULL outside every region. */
void cb_mpi_job_add(CbMpiJob *job, const CbRow *row, CbTreeNode *node);

/* When all rows are in: gives the calls' nodes their CB_METRIC_MPI_WAIT_NS, and sets wait_ns. Only
 * the first call does anything. */
void cb_mpi_job_estimate_waits(CbMpiJob *job);

gboolean cb_like_calls_are_collective(const CbLikeCalls *like);
/* From then on: how long such a call takes without a wait. */
double cb_like_calls_rest_ns(const CbLikeCalls *like);
