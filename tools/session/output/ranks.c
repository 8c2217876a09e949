#include "tools/session/output/ranks.h"

#include "loader/base/memory.h"
#include "loader/base/procfs.h"
#include "tools/session/output/stamp.h"

#include <inttypes.h>

/* With --all, pids keep coming. Those that still run are read again anyway. */
#define MAX_REMEMBERED 65536

struct CbRanks {
    CbRank fallback;
    GHashTable *by_pid;
};

static CbRank read_rank(int64_t pid)
{
    g_auto(GStrv) environment = cb_procfs_environment((pid_t)pid);
    return cb_rank_of((pid_t)pid, environment);
}

CbRanks *cb_ranks_new(CbRank fallback)
{
    CbRanks *ranks = g_new(CbRanks, 1);
    *ranks = (CbRanks){fallback, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return ranks;
}

void cb_ranks_free(CbRanks *ranks)
{
    if (!ranks)
        return;
    g_hash_table_unref(ranks->by_pid);
    g_free(ranks);
}

static void remember(CbRanks *ranks, int64_t pid, CbRank rank)
{
    if (g_hash_table_size(ranks->by_pid) == MAX_REMEMBERED)
        g_hash_table_remove_all(ranks->by_pid);
    g_hash_table_insert(ranks->by_pid, GINT_TO_POINTER(pid), cb_memdup(&rank, sizeof rank));
}

CbRank cb_ranks_get(CbRanks *ranks, int64_t pid)
{
    /* Read again while it lives: a launcher's child gets its variables only when it calls exec. */
    const CbRank rank = read_rank(pid);
    const CbRank *known = g_hash_table_lookup(ranks->by_pid, GINT_TO_POINTER(pid));
    if (!rank.known)
        return known ? *known : ranks->fallback;
    remember(ranks, pid, rank);
    return rank;
}

void cb_ranks_add_process(pid_t pid, pid_t parent, void *data)
{
    CbRanks *ranks = data;
    cb_ranks_get(ranks, pid);
    if (g_hash_table_contains(ranks->by_pid, GINT_TO_POINTER(pid)) || !parent)
        return;
    const CbRank inherited = cb_ranks_get(ranks, parent);
    if (inherited.known)
        remember(ranks, pid, inherited);
}

/* What MPI says wins over the launcher's variables. A process that has the same variables as the
 * one rank of MPI's that is there, such as its child, is of that rank too. */
static CbRank rank_of_process(CbRanks *ranks, const CbProcess *process, const CbProcess *of_mpi,
                              uint64_t mpi_size)
{
    const CbRank rank = cb_ranks_get(ranks, process->pid);
    if (process->has_rank)
        return (CbRank){TRUE, process->rank, (int64_t)mpi_size, rank.job};
    const CbRank like = of_mpi ? cb_ranks_get(ranks, of_mpi->pid) : (CbRank){0};
    return like.known && rank.known && like.rank == rank.rank && like.job == rank.job
               ? (CbRank){TRUE, of_mpi->rank, (int64_t)mpi_size, rank.job}
               : rank;
}

static const CbProcess *only_ranked(const GPtrArray *processes)
{
    const CbProcess *found = NULL;
    for (guint i = 0; i < processes->len; i++) {
        const CbProcess *process = processes->pdata[i];
        if (process->has_rank && found)
            return NULL;
        found = process->has_rank ? process : found;
    }
    return found;
}

void cb_ranks_apply(CbRanks *ranks, CbProfile *profile)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    CbRank first = processes->len > 0 ? (CbRank){0} : ranks->fallback;
    const gboolean has_mpi = cb_profile_meta(profile, CB_META_RANK_SOURCE) != NULL;
    const CbProcess *of_mpi = has_mpi ? only_ranked(processes) : NULL;
    const uint64_t mpi_size = cb_profile_number(profile, "world_size");
    gboolean one_rank = TRUE;
    gboolean one_size = TRUE;
    gboolean one_job = TRUE;
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        const CbRank rank = has_mpi ? rank_of_process(ranks, process, of_mpi, mpi_size)
                                    : cb_ranks_get(ranks, process->pid);
        if (!rank.known)
            continue;
        process->has_rank = TRUE;
        process->rank = rank.rank;
        first = first.known ? first : rank;
        one_rank &= rank.rank == first.rank;
        one_size &= rank.size == first.size;
        one_job &= rank.job == first.job;
    }
    if (first.known && one_rank) {
        cb_profile_set_number(profile, "rank", (uint64_t)first.rank);
        cb_profile_set_number(profile, CB_META_RANK_START, (uint64_t)cb_stamp_birth_us());
        cb_profile_set_number(profile, CB_META_RANK_END, (uint64_t)g_get_real_time());
    }
    if (first.size > 0 && one_size)
        cb_profile_set_number(profile, "world_size", (uint64_t)first.size);
    g_autofree char *job = g_strdup_printf("%016" PRIx64, first.job);
    if (first.job && one_job)
        cb_profile_set_text(profile, CB_META_JOB, job);
}
