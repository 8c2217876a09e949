#include "tools/profile/ranks.h"

#include <inttypes.h>
#include <string.h>

/* With --all, pids keep coming. Those that still run are read again anyway. */
#define MAX_REMEMBERED 65536
#define MAX_SURVEYED 1024

struct CbRanks {
    CbRank fallback;
    GHashTable *by_pid;
};

static gboolean read_number(char **environment, const char *name, int64_t *number)
{
    const char *text = g_environ_getenv(environment, name);
    return text && g_ascii_string_to_signed(text, 10, 0, INT32_MAX, number, NULL);
}

/* A batch script has a rank of 0 too, but it is no task of a step. */
static gboolean is_batch_script(char **environment)
{
    return g_environ_getenv(environment, "SLURM_JOB_ID") &&
           !g_environ_getenv(environment, "SLURM_STEP_ID") &&
           g_strcmp0(g_environ_getenv(environment, "SLURM_PROCID"), "0") == 0;
}

CbRank cb_rank_from_environment(char **environment)
{
    /* Slurm comes last: under mpirun in an allocation, it numbers the launcher's daemons. */
    static const struct {
        const char *rank;
        const char *sizes[2];
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE"}},
        {"PMI_RANK", {"PMI_SIZE"}},
        {"PMIX_RANK", {"SLURM_STEP_NUM_TASKS"}},
        {"SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}},
    };
    CbRank found = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(launchers) && !found.known; i++) {
        if (g_str_has_prefix(launchers[i].rank, "SLURM") && is_batch_script(environment))
            continue;
        found.known = read_number(environment, launchers[i].rank, &found.rank);
        for (size_t s = 0; s < 2 && found.known && !found.size && launchers[i].sizes[s]; s++)
            read_number(environment, launchers[i].sizes[s], &found.size);
    }
    found.size = found.size > found.rank ? found.size : 0;
    return found;
}

static CbRank read_rank(int64_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%" PRId64 "/environ", pid);
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return (CbRank){0};
    g_autoptr(GPtrArray) environment = g_ptr_array_new();
    for (char *at = text; at < text + length; at += strlen(at) + 1)
        g_ptr_array_add(environment, at);
    g_ptr_array_add(environment, NULL);
    return cb_rank_from_environment((char **)environment->pdata);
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

CbRank cb_ranks_get(CbRanks *ranks, int64_t pid)
{
    /* Read again while it lives: a launcher's child gets its variables only when it calls exec. */
    const CbRank rank = read_rank(pid);
    const CbRank *known = g_hash_table_lookup(ranks->by_pid, GINT_TO_POINTER(pid));
    if (!rank.known)
        return known ? *known : ranks->fallback;
    if (g_hash_table_size(ranks->by_pid) == MAX_REMEMBERED)
        g_hash_table_remove_all(ranks->by_pid);
    g_hash_table_insert(ranks->by_pid, GINT_TO_POINTER(pid), g_memdup2(&rank, sizeof rank));
    return rank;
}

static void list_children(int64_t pid, GArray *pids)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%" PRId64 "/task", pid);
    g_autoptr(GDir) directory = g_dir_open(tasks, 0, NULL);
    for (const char *task; directory && (task = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(tasks, task, "children", NULL);
        g_autofree char *text = NULL;
        uint64_t child = 0;
        g_file_get_contents(path, &text, NULL, NULL);
        for (const char *at = text; at && (at = cb_scan_uint(at, &child)); at += *at == ' ')
            g_array_append_val(pids, child);
    }
}

void cb_ranks_survey(CbRanks *ranks, int64_t pid)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof pid);
    g_array_append_val(pids, pid);
    for (guint i = 0; i < MIN(pids->len, MAX_SURVEYED); i++) {
        cb_ranks_get(ranks, g_array_index(pids, int64_t, i));
        list_children(g_array_index(pids, int64_t, i), pids);
    }
}

void cb_ranks_apply(CbRanks *ranks, CbProfile *profile)
{
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    CbRank first = processes->len > 0 ? (CbRank){0} : ranks->fallback;
    gboolean one_rank = TRUE;
    gboolean one_size = TRUE;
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
    }
    if (first.known && one_rank)
        cb_profile_set_number(profile, "rank", (uint64_t)first.rank);
    if (first.size > 0 && one_size)
        cb_profile_set_number(profile, "world_size", (uint64_t)first.size);
}

static void insert_rank(GString *name, int64_t rank)
{
    const char *slash = strrchr(name->str, '/');
    const char *base = slash ? slash + 1 : name->str;
    size_t length = strlen(base) - (g_str_has_suffix(base, ".gz") ? strlen(".gz") : 0);
    const char *dot = memrchr(base, '.', length);
    g_autofree char *part = g_strdup_printf(".rank%" PRId64, rank);
    /* What names a directory, or nothing, stays for the check of the file to refuse. */
    if (*base && !g_file_test(name->str, G_FILE_TEST_IS_DIR))
        g_string_insert(name, (dot && dot > base ? dot : base + length) - name->str, part);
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
    if (keep_apart && !has_rank && rank.known && rank.size != 1)
        insert_rank(name, rank.rank);
    return g_string_free(name, FALSE);
}
