/* A process's place in a parallel job, from the variables that its launcher set. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    gboolean known;
    int64_t rank;
    int64_t size; /* 0 if the launcher does not say */
    uint64_t job; /* a hash of the launcher's name for the job, or 0 likewise */
} CbRank;

static inline gboolean cb_rank_is_one_of_several(CbRank rank)
{
    return rank.known && (rank.size > 1 || (rank.size == 0 && rank.job));
}

/* Never 0. */
uint64_t cb_job_hash(const char *text);

/* Launchers nest, and the outer one's variables are inherited, so where they
 * disagree the ancestors' environments tell which came last. */
CbRank cb_rank_of(pid_t pid, char **environment);
CbRank cb_rank_from_environment(char **environment); /* of this process */
