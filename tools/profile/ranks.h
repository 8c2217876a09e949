/* A process's place in a parallel job, from the variables that its launcher set. */
#pragma once

#include "tools/profile/profile.h"

#include <sys/types.h>

typedef struct {
    gboolean known;
    int64_t rank;
    int64_t size; /* 0 if the launcher does not say */
} CbRank;

CbRank cb_rank_from_environment(char **environment);

/* Remembers the ranks of processes, since their environments end with them. */
typedef struct CbRanks CbRanks;

/* `fallback` is for the processes whose environment cannot be read, or has no rank. */
CbRanks *cb_ranks_new(CbRank fallback);
void cb_ranks_free(CbRanks *ranks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRanks, cb_ranks_free)

CbRank cb_ranks_get(CbRanks *ranks, int64_t pid);

/* Looks at the process and its descendants while they are there. */
void cb_ranks_survey(CbRanks *ranks, int64_t pid);

/* Gives each process its rank, and the meta "rank" and "world_size" where all agree. */
void cb_ranks_apply(CbRanks *ranks, CbProfile *profile);

/*
 * Replaces %r with the rank (or 0), %h with the host, %p with `pid` and %% with %. With
 * `keep_apart`, one of several ranks gets ".rankN" before the extension of a name without %r.
 */
char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart);
