#include "tools/cali/ranks.h"

#include "loader/base/procfs.h"
#include "tools/cali/stamp.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* With --all, pids keep coming. Those that still run are read again anyway. */
#define MAX_REMEMBERED 65536

struct CbRanks {
    CbRank fallback;
    GHashTable *by_pid;
};

static gboolean read_number(char **environment, const char *name, int64_t *number)
{
    const char *text = g_environ_getenv(environment, name);
    return text && g_ascii_string_to_signed(text, 10, 0, INT32_MAX, number, NULL);
}

/* In order of precedence. Slurm comes last: under mpirun, it numbers the launcher's daemons. */
static const struct {
    const char *rank;
    const char *sizes[3]; /* the first that is set counts */
    const char *job[3];   /* all count */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK",
     {"OMPI_COMM_WORLD_SIZE"},
     {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
    {"MV2_COMM_WORLD_RANK", {"MV2_COMM_WORLD_SIZE"}, {"MPIRUN_ID"}},
    {"FLUX_TASK_RANK", {"FLUX_JOB_SIZE"}, {"FLUX_JOB_ID"}},
    {"PMI_RANK", {"PMI_SIZE"}, {"PMI_JOBID", "I_MPI_HYDRA_UUID"}},
    {"JSM_NAMESPACE_RANK", {"JSM_NAMESPACE_SIZE"}, {"PMIX_NAMESPACE"}},
    {"PALS_RANKID", {NULL}, {"PALS_APID"}},
    {"ALPS_APP_PE", {NULL}, {"ALPS_APP_ID"}},
    {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS"}, {"PMIX_NAMESPACE"}},
    {"MP_CHILD", {"MP_PROCS"}, {NULL}},
    {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};
#define N_LAUNCHERS G_N_ELEMENTS(launchers)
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
    /* A job of one task is likely to be the script that started the other launcher. */
    mask = mask & parallel ? mask & parallel : mask;
    return mask ? ranks[g_bit_nth_lsf(mask, -1)] : (CbRank){0};
}

CbRank cb_rank_from_environment(char **environment)
{
    return cb_rank_of(getpid(), environment);
}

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
    g_hash_table_insert(ranks->by_pid, GINT_TO_POINTER(pid), g_memdup2(&rank, sizeof rank));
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

void cb_ranks_apply(CbRanks *ranks, CbProfile *profile)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    CbRank first = processes->len > 0 ? (CbRank){0} : ranks->fallback;
    gboolean one_rank = TRUE;
    gboolean one_size = TRUE;
    gboolean one_job = TRUE;
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        CbRank rank = cb_ranks_get(ranks, process->pid);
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

char *cb_name_with_part(const char *path, const char *part)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    size_t length = strlen(base) - (g_str_has_suffix(base, ".gz") ? strlen(".gz") : 0);
    const char *dot = memrchr(base, '.', length);
    const char *at = dot && dot > base ? dot : base + length;
    return g_strdup_printf("%.*s%s%s", (int)(at - path), path, part, at);
}

char *cb_rank_file_name(const char *pattern, CbRank rank, pid_t pid, gboolean keep_apart)
{
    GString *name = g_string_new(NULL);
    gboolean has_rank = FALSE;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("rhp%", at[1])) {
            g_string_append_c(name, *at);
        } else if (*++at == 'r') {
            g_string_append_printf(name, "%" PRId64, rank.rank);
            has_rank = TRUE;
        } else if (*at == 'p') {
            g_string_append_printf(name, "%d", (int)pid);
        } else {
            g_string_append(name, *at == 'h' ? g_get_host_name() : "%");
        }
    }
    g_autofree char *plain = g_string_free(name, FALSE);
    g_autofree char *part = g_strdup_printf(".rank%" PRId64, rank.rank);
    /* What names a directory, or nothing, stays for the check of the file to refuse. */
    if (keep_apart && !has_rank && rank.known && rank.size != 1 && *plain &&
        !g_str_has_suffix(plain, "/") && !g_file_test(plain, G_FILE_TEST_IS_DIR))
        return cb_name_with_part(plain, part);
    return g_steal_pointer(&plain);
}
