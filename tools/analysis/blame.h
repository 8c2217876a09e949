/*
 * The accounts of delays.c: a class of bursts with its regions' mean times, and how much waiting
 * has been put down to each of those. A class is one rank's, or the sum of all ranks' of one key.
 */
#pragma once

#include "tools/analysis/mpi_job.h"

typedef struct {
    int64_t rank;       /* negative for one of the ranks that a job has merged */
    const CbPath *path; /* the report's; NULL outside every region */
    uint64_t caused_wait_ns;
    /* What the late rank was doing, as parts of that; all 0 if it was not measured. */
    uint64_t cpu_ns, blocked_ns, runqueue_ns;
} CbDelay;

typedef struct CbCause CbCause;

struct CbCause {
    uint64_t key;
    const CbMpiRank *rank; /* NULL for a sum */
    CbCause *sum;          /* the one that it is in; a sum's is itself */
    GPtrArray *members;    /* of a sum */
    const CbCause *usual;  /* of a sum: the commonest shorter one of its site, or NULL */
    double count;
    double late;    /* how many of them no wait followed */
    double work_ns; /* the mean; without a count, the sum, and so are the parts */
    GArray *parts;  /* CbBurstPart, by path */
    GArray *blame;  /* beside those; NULL until there is any */

    /* Of a sum, with its members'. */
    double delayed, caused_ns; /* how often it was matched with a wait, and for how long in all */
    double passed_on; /* how often it held further ranks up, by as much and the same regions */
};

/* Each of these adds sums, and is followed by cb_cause_finish. */
CbCause *cb_cause_new(uint64_t key, const CbMpiRank *rank);
void cb_cause_add(CbCause *cause, const CbBursts *bursts);
void cb_cause_finish(CbCause *cause);
void cb_cause_free(CbCause *cause);

/* The share of `waiter`'s work that `cause` has too, region by region. */
double cb_cause_overlap(const CbCause *cause, const CbCause *waiter);

/* Puts a wait down to the regions that took longer than in `base`, which may be NULL: the greatest
 * excess first, until `excess_ns` of a burst are accounted for. */
void cb_cause_blame(CbCause *cause, const CbCause *base, double excess_ns, double wait_ns);

/* A set of CbDelay in the making, by rank and path. */
GHashTable *cb_blame_new(void);
/* `excess_ns` says by state how the region differed. */
void cb_blame_add(GHashTable *blame, const CbMpiRank *rank, const CbPath *path, double wait_ns,
                  const double *excess_ns);
/* Adds all that a sum and its members were blamed for. */
void cb_blame_add_sum(GHashTable *blame, const CbCause *sum);

static inline double cb_part_ns(const CbBurstPart *part)
{
    return (double)part->ns[CB_ON_A_CPU] + part->ns[CB_BLOCKED] + part->ns[CB_IN_RUNQUEUE];
}

/* All zero if it has none of that path. `cause` may be NULL. */
CbBurstPart cb_cause_part(const CbCause *cause, const CbPath *path);
