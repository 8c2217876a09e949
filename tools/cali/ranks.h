/* A process's place in a parallel job, from the variables that its launcher set. */
#pragma once

#include "loader/model/profile.h"

#include <sys/types.h>

typedef struct {
    gboolean known;
    int64_t rank;
    int64_t size; /* 0 if the launcher does not say */
    uint64_t job; /* a hash of the launcher's name for the job, or 0 likewise */
} CbRank;

/* Never 0. */
uint64_t cb_job_hash(const char *text);

/* Launchers nest, and the outer one's variables are inherited, so where they
 * disagree the ancestors' environments tell which came last. */
CbRank cb_rank_of(pid_t pid, char **environment);
CbRank cb_rank_from_environment(char **environment); /* of this process */

/* Remembers the ranks of processes, since their environments end with them. */
typedef struct CbRanks CbRanks;

/* `fallback` is for the processes whose environment cannot be read, or has no rank. */
CbRanks *cb_ranks_new(CbRank fallback);
void cb_ranks_free(CbRanks *ranks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CbRanks, cb_ranks_free)

CbRank cb_ranks_get(CbRanks *ranks, int64_t pid);

/* Looks at a new process. If it is gone already, it has its parent's rank. For CbRecordOptions. */
void cb_ranks_add_process(pid_t pid, pid_t parent, void *ranks);

/* Gives each process its rank, and the meta "rank", "world_size" and "job" where all agree. */
void cb_ranks_apply(CbRanks *ranks, CbProfile *profile);

/*
 * Replaces %r with the rank (or 0), %h with the host, %p with `pid` and %% with %. With
 * `keep_apart`, one of several ranks gets ".rankN" before the extension of a name without %r.
 */
char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart);

/* With `part` before the extension. The caller frees it. */
char *cb_name_with_part(const char *path, const char *part);
