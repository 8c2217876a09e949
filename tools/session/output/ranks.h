/* Remembers the ranks of processes, since their environments end with them. */
#pragma once

#include "loader/model/profile.h"
#include "tools/session/output/launcher.h"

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
