#include "tools/session/output/launcher.h"

#include "loader/base/procfs.h"

#include <string.h>
#include <unistd.h>

static gboolean read_number(char **environment, const char *name, int64_t *number)
{
    const char *text = g_environ_getenv(environment, name);
    return text && g_ascii_string_to_signed(text, 10, 0, INT32_MAX, number, NULL);
}

/* In order of precedence. Slurm comes last: under mpirun, it numbers the launcher's daemons. */
static const struct {
    const char *rank;
    const char *sizes[3]; /* the first that is set counts */
    const char *job[4];   /* all count */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     {"OMPI_COMM_WORLD_SIZE"},
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE"}, {"MPIRUN_ID"}},
    {"FLUX_TASK_RANK", {"FLUX_JOB_SIZE"}, {"FLUX_JOB_ID", "FLUX_JOB_ID_PATH"}},
    {"PMI_RANK", {"PMI_SIZE"}, {"PMI_JOBID", "I_MPI_HYDRA_UUID"}},
    {"JSM_NAMESPACE_RANK", {"JSM_NAMESPACE_SIZE"}, {"PMIX_NAMESPACE"}},
    {"PALS_RANKID", {NULL}, {"PALS_APID"}},
    {"ALPS_APP_PE", {NULL}, {"ALPS_APP_ID"}},
    {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS"}, {"PMIX_NAMESPACE"}},
    {"MP_CHILD", {"MP_PROCS"}, {NULL}},
    {"SLURM_PROCID",
     {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
     {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"}},
};
#define N_LAUNCHERS G_N_ELEMENTS(launchers)
#define OPEN_MPI 0
#define PMI 3
#define PMIX 7
#define SLURM (N_LAUNCHERS - 1)

uint64_t cb_job_hash(const char *text)
{
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    digest[16] = '\0';
    return g_ascii_strtoull(digest, NULL, 16) | 1;
}

/* A batch script has a rank of 0 too, but it is no task of a step. Nor is the shell of salloc,
 * whose step has a number out of range. */
static gboolean is_batch_script(char **environment)
{
    int64_t step;
    return g_environ_getenv(environment, "SLURM_JOB_ID") &&
           !read_number(environment, "SLURM_STEP_ID", &step) &&
           g_strcmp0(g_environ_getenv(environment, "SLURM_PROCID"), "0") == 0;
}

static CbRank rank_by(size_t launcher, char **environment)
{
    CbRank found = {0};
    if ((launcher == SLURM && is_batch_script(environment)) ||
        !(found.known = read_number(environment, launchers[launcher].rank, &found.rank)))
        return found;
    for (const char *const *name = launchers[launcher].sizes; *name && !found.size; name++)
        read_number(environment, *name, &found.size);
    g_autoptr(GString) job = g_string_new(NULL);
    for (const char *const *name = launchers[launcher].job; *name; name++)
        if (g_environ_getenv(environment, *name))
            g_string_append_printf(job, "%s ", g_environ_getenv(environment, *name));
    /* Without its step, Slurm's number is that of the whole allocation. */
    if (job->len && (launcher != SLURM || g_environ_getenv(environment, "SLURM_STEP_ID")))
        found.job = cb_job_hash(job->str);
    found.size = found.size > found.rank ? found.size : 0;
    return found;
}

/* Of the launchers in the mask, those that set their variables below the nearest ancestor that
 * differs in any. */
static guint innermost(guint mask, const CbRank *ranks, pid_t pid)
{
    CbProcessStatus status;
    while (cb_procfs_status(pid, &status) && (pid = status.parent)) {
        g_auto(GStrv) environment = cb_procfs_environment(pid);
        guint changed = 0;
        for (size_t i = 0; i < N_LAUNCHERS && *environment; i++) {
            const CbRank theirs = rank_by(i, environment);
            if (!theirs.known || theirs.rank != ranks[i].rank || theirs.size != ranks[i].size ||
                theirs.job != ranks[i].job)
                changed |= 1U << i;
        }
        if (changed & mask)
            return changed & mask;
    }
    return mask;
}

/* MPICH's Hydra names no job to its ranks, but starts its proxy on every host with the one address
 * at which mpiexec listens, and the number of the ranks' group. */
static char *hydra_address(pid_t pid)
{
    CbProcessStatus status;
    while (cb_procfs_status(pid, &status) && (pid = status.parent)) {
        gsize size = 0;
        g_autofree char *words = cb_procfs_read(pid, "cmdline", &size);
        if (!words || !g_str_has_suffix(words, "pmi_proxy"))
            continue;
        GString *address = g_string_new(NULL);
        for (const char *at = words, *before = ""; at < words + size;
             before = at, at += strlen(at) + 1)
            if (g_strv_contains(
                    (const char *const[]){"--control-port", "--upstream-port", "--pgid", NULL},
                    before))
                g_string_append_printf(address, "%s ", at);
        return g_string_free(address, address->len == 0);
    }
    return NULL;
}

/* Cray's and Slurm's launchers set PMI_RANK, but name the job in variables of their own. */
static uint64_t find_job(const CbRank *chosen, const CbRank *all, pid_t pid, char **environment)
{
    g_autofree char *address =
        g_environ_getenv(environment, "MPI_LOCALNRANKS") ? hydra_address(pid) : NULL;
    if (address && chosen == &all[PMI])
        return (chosen->job ^ cb_job_hash(address)) | 1;
    uint64_t job = chosen->job;
    for (const CbRank *other = all; other < all + N_LAUNCHERS && !job; other++)
        if (other->known && other->rank == chosen->rank &&
            (other->size == chosen->size || !other->size))
            job = other->job;
    return job;
}

CbRank cb_rank_of(pid_t pid, char **environment)
{
    CbRank ranks[N_LAUNCHERS];
    guint mask = 0, parallel = 0;
    for (size_t i = 0; i < N_LAUNCHERS; i++) {
        ranks[i] = rank_by(i, environment);
        mask |= (guint)ranks[i].known << i;
        parallel |= (guint)(ranks[i].size != 1 && i != SLURM) << i;
    }
    if (mask & (mask - 1))
        mask = innermost(mask, ranks, pid);
    /* Open MPI sets PMIx's rank too, which has no size. */
    if (mask & 1U << OPEN_MPI && !ranks[PMIX].size && ranks[PMIX].rank == ranks[OPEN_MPI].rank)
        mask &= ~(1U << PMIX);
    /* A job of one task is likely to be the script that started the other launcher. */
    mask = mask & parallel ? mask & parallel : mask;
    if (!mask)
        return (CbRank){0};
    CbRank *chosen = &ranks[g_bit_nth_lsf(mask, -1)];
    chosen->job = find_job(chosen, ranks, pid, environment);
    return *chosen;
}

CbRank cb_rank_from_environment(char **environment)
{
    return cb_rank_of(getpid(), environment);
}
