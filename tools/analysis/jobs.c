#include "tools/analysis/jobs.h"

#include "loader/base/keys.h"
#include "loader/model/intervals.h"
#include "tools/cali/reader.h"
#include "tools/cali/schema.h"
#include "tools/cali/summary.h"

#include <sys/stat.h>

/* How far apart the clocks of a job's hosts, and its recorders' starts, may be. */
#define SLACK_US (INT64_C(60) * G_USEC_PER_SEC)
#define MAX_RANKS (1U << 20)

/* One recording. From `size` on, 0 is unknown. */
typedef struct {
    const char *file;
    gboolean has_one_rank;
    int64_t rank;
    uint64_t size;
    const char *job, *host;   /* interned */
    int64_t start_us, end_us; /* no later, and no earlier, than the true ones */
    gboolean is_of_mpi;       /* its rank is MPI's own */
    uint64_t n_reduced;       /* the ranks that it holds, if it is a job's own file */
} JobPart;

typedef struct {
    guint number;
    const char *variant; /* interned */
    JobPart first;
    GHashTable *ranks;
} JobRun;

typedef struct {
    GArray *parts; /* JobPart */
    GArray *runs;  /* JobRun */
} RankedJob;

struct CbJobs {
    GArray *jobs; /* RankedJob */
    guint n_runs;
};

/* ---- Recordings ---- */

/* A set of pointer-sized ranks. Caliper may name a file's rank only in its records, or only in its
 * globals. The intervals of `serve` are of no job, whatever they saw. */
static GHashTable *ranks_of(const CbProfile *profile)
{
    GHashTable *ranks = g_hash_table_new(NULL, NULL);
    if (cb_profile_meta(profile, CB_META_SERVE_ID))
        return ranks;
    const GPtrArray *processes = cb_profile_contents(profile)->processes;
    for (guint i = 0; i < processes->len; i++) {
        const CbProcess *process = processes->pdata[i];
        if (process->has_rank)
            g_hash_table_add(ranks, GSIZE_TO_POINTER(process->rank));
    }
    const CbMeta *meta = cb_profile_meta(profile, "rank");
    meta = meta ? meta : cb_profile_meta(profile, "mpi.rank");
    if (meta && g_hash_table_size(ranks) == 0)
        g_hash_table_add(ranks, GSIZE_TO_POINTER(meta->text ? g_ascii_strtoull(meta->text, NULL, 10)
                                                            : meta->number));
    return ranks;
}

gboolean cb_profile_rank(const CbProfile *profile, int64_t *rank)
{
    g_autoptr(GHashTable) ranks = ranks_of(profile);
    g_autoptr(GList) all = g_hash_table_get_keys(ranks);
    *rank = INT64_MAX;
    for (const GList *item = all; item; item = item->next)
        *rank = MIN(*rank, (int64_t)GPOINTER_TO_SIZE(item->data));
    return all != NULL;
}

/* Small enough to add to another. */
static int64_t number_of(const CbProfile *profile, const char *key)
{
    return (int64_t)MIN(cb_profile_number(profile, key), INT64_MAX / 4);
}

static JobPart describe(const CbProfile *profile, const char *file)
{
    /* When a recorder attaches says nothing of when the rank started. */
    const gboolean attached = g_strcmp0(cb_profile_text(profile, "mode"), "attach") == 0;
    JobPart part = {file,
                    cb_profile_meta(profile, "rank") != NULL,
                    number_of(profile, "rank"),
                    cb_profile_number(profile, "world_size"),
                    g_intern_string(cb_profile_text(profile, CB_META_JOB)),
                    attached ? NULL : g_intern_string(cb_profile_text(profile, "host")),
                    number_of(profile, CB_META_RANK_START),
                    number_of(profile, CB_META_RANK_END),
                    cb_profile_meta(profile, CB_META_RANK_SOURCE) != NULL,
                    cb_profile_number(profile, CB_META_REDUCED)};
    const int64_t start_s = cb_profile_time_s(profile, "start");
    if (start_s && !part.start_us) {
        part.start_us = start_s * G_USEC_PER_SEC;
        part.end_us = part.start_us + G_USEC_PER_SEC + number_of(profile, "duration_ns") / 1000;
    }
    struct stat status; /* the head of a trace, or a benchmark, does not know when it ended */
    if ((!cb_profile_meta(profile, "duration_ns") || cb_profile_meta(profile, "runs")) &&
        stat(file, &status) == 0)
        part.end_us = MAX(part.end_us,
                          status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000);
    return part;
}

/* ---- The rule ---- */

static gboolean started_again(const JobPart *later, const JobPart *earlier)
{
    return later->has_one_rank && earlier->has_one_rank && later->host &&
           later->host == earlier->host && earlier->start_us && later->rank <= earlier->rank &&
           later->start_us > earlier->end_us;
}

/* No rank of MPI's ends before all have started, whatever their launcher calls them. */
static gboolean never_met(const JobPart *a, const JobPart *b)
{
    const int64_t slack_us = a->host && a->host == b->host ? 0 : SLACK_US;
    return a->is_of_mpi && b->is_of_mpi && a->host && b->host && a->start_us && b->start_us &&
           (a->start_us > b->end_us + slack_us || b->start_us > a->end_us + slack_us);
}

static gboolean admits(const GArray *parts, const JobPart *part)
{
    gboolean is_near = FALSE;
    for (guint i = 0; i < parts->len; i++) {
        const JobPart *other = &g_array_index(parts, JobPart, i);
        if (other->size != part->size || other->n_reduced || part->n_reduced ||
            never_met(other, part))
            return FALSE;
        if (other->job && part->job)
            return other->job == part->job;
        if (started_again(part, other) || started_again(other, part))
            return FALSE;
        is_near |= !other->start_us || !part->start_us ||
                   (part->start_us <= other->end_us + SLACK_US &&
                    other->start_us <= part->end_us + SLACK_US);
    }
    return is_near;
}

/* Between their starts, but any two that ran at once are nearer than any that did not: a rank that
 * is slow to start may do so just before the next run. */
static int64_t distance(const JobPart *a, const JobPart *b)
{
    if (!a->start_us || !b->start_us)
        return INT64_MAX;
    const gboolean overlap = a->start_us <= b->end_us && b->start_us <= a->end_us;
    return ABS(a->start_us - b->start_us) + (overlap ? 0 : INT64_MAX / 2);
}

static RankedJob *add_to_job(CbJobs *jobs, const JobPart *part)
{
    RankedJob *best = NULL;
    int64_t best_distance = 0;
    for (guint i = 0; i < jobs->jobs->len; i++) {
        RankedJob *job = &g_array_index(jobs->jobs, RankedJob, i);
        const JobPart *first = &g_array_index(job->parts, JobPart, 0);
        const int64_t job_distance =
            part->job && part->job == first->job ? -1 : distance(first, part);
        if ((!best || job_distance < best_distance) && admits(job->parts, part)) {
            best = job;
            best_distance = job_distance;
        }
    }
    if (!best) {
        const RankedJob job = {g_array_new(FALSE, FALSE, sizeof(JobPart)),
                               g_array_new(FALSE, FALSE, sizeof(JobRun))};
        g_array_append_val(jobs->jobs, job);
        best = &g_array_index(jobs->jobs, RankedJob, jobs->jobs->len - 1);
    }
    g_array_append_vals(best->parts, part, 1);
    return best;
}

static guint count_shared(GHashTable *ranks, GHashTable *others)
{
    guint shared = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ranks);
    for (gpointer rank; g_hash_table_iter_next(&iterator, &rank, NULL);)
        shared += g_hash_table_contains(others, rank);
    return shared;
}

guint cb_jobs_add(CbJobs *jobs, const CbProfile *profile, const char *file, const char *variant)
{
    g_autoptr(GHashTable) ranks = ranks_of(profile);
    if (g_hash_table_size(ranks) == 0)
        return jobs->n_runs++;
    JobPart part = describe(profile, file);
    part.file = NULL; /* the caller's text need not last */
    variant = g_intern_string(variant);
    GArray *runs = add_to_job(jobs, &part)->runs;
    const JobRun *best = NULL;
    for (guint i = 0; i < runs->len; i++) {
        const JobRun *run = &g_array_index(runs, JobRun, i);
        if (run->variant == variant && count_shared(ranks, run->ranks) == 0 &&
            (!best || distance(&run->first, &part) < distance(&best->first, &part)))
            best = run;
    }
    if (!best) {
        const JobRun run = {jobs->n_runs++, variant, part, g_steal_pointer(&ranks)};
        g_array_append_val(runs, run);
        return run.number;
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ranks);
    for (gpointer rank; g_hash_table_iter_next(&iterator, &rank, NULL);)
        g_hash_table_add(best->ranks, rank);
    return best->number;
}

guint cb_jobs_count(const CbJobs *jobs)
{
    return jobs->jobs->len;
}

static void clear_job(gpointer data)
{
    const RankedJob *job = data;
    for (guint i = 0; i < job->runs->len; i++)
        g_hash_table_unref(g_array_index(job->runs, JobRun, i).ranks);
    g_array_unref(job->runs);
    g_array_unref(job->parts);
}

CbJobs *cb_jobs_new(void)
{
    CbJobs *jobs = g_new0(CbJobs, 1);
    jobs->jobs = g_array_new(FALSE, FALSE, sizeof(RankedJob));
    g_array_set_clear_func(jobs->jobs, clear_job);
    return jobs;
}

void cb_jobs_free(CbJobs *jobs)
{
    g_array_unref(jobs->jobs);
    g_free(jobs);
}

/* ---- Stale files ---- */

/* Our recordings begin with globals, and have their run metadata there unless they are the traces
 * of a program that profiled itself. What cannot be read is for the command to complain of. */
static JobPart read_part(const char *path)
{
    g_autoptr(CbProfile) head = cb_profile_new();
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) reader =
        !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR)
            ? cb_reader_open(path, store, NULL)
            : NULL;
    gboolean is_ours = FALSE;
    while (reader && !cb_reader_is_json(reader) && !cb_profile_meta(head, "start")) {
        g_autoptr(GError) error = NULL;
        const CbRecord *record = cb_reader_next(reader, &error);
        CbEntry format;
        is_ours |= record && cb_record_find(record, CB_GLOBAL_FORMAT, &format);
        if (!record || !is_ours)
            break;
        g_autoptr(GPtrArray) globals =
            record->kind == CB_RECORD_GLOBALS ? cb_summary_nodes(store, record) : NULL;
        if (globals)
            cb_summary_read(head, globals);
    }
    return cb_profile_meta(head, CB_META_SERVE_ID) ? (JobPart){0} : describe(head, path);
}

static int latest_first(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const JobPart *)right)->end_us, ((const JobPart *)left)->end_us);
}

GHashTable *cb_jobs_find_stale(char **paths, gboolean are_summed)
{
    GHashTable *stale = g_hash_table_new(NULL, NULL);
    if (g_strv_length(paths) < 2)
        return stale;
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(JobPart));
    for (; *paths; paths++) {
        const JobPart part = read_part(*paths);
        if (part.has_one_rank || part.n_reduced)
            g_array_append_val(parts, part);
    }
    g_array_sort(parts, latest_first);
    g_autoptr(CbJobs) jobs = cb_jobs_new();
    for (guint i = 0; i < parts->len; i++)
        add_to_job(jobs, &g_array_index(parts, JobPart, i));

    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (guint j = 0; j < jobs->jobs->len; j++) {
        const GArray *job = g_array_index(jobs->jobs, RankedJob, j).parts;
        g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
        for (guint i = 0; i < job->len; i++)
            g_hash_table_add(ranks, GSIZE_TO_POINTER(g_array_index(job, JobPart, i).rank));
        /* Which ranks those are is not in the start of the file. */
        for (gsize r = 0; r < MIN(g_array_index(job, JobPart, 0).n_reduced, MAX_RANKS); r++)
            g_hash_table_add(ranks, GSIZE_TO_POINTER(r));
        gboolean fits = TRUE;
        for (guint k = 0; k < kept->len && fits; k++) {
            const guint shared = count_shared(ranks, kept->pdata[k]);
            fits = are_summed
                       ? shared == MAX(g_hash_table_size(ranks), g_hash_table_size(kept->pdata[k]))
                       : shared > 0;
        }
        if (fits)
            g_ptr_array_add(kept, g_steal_pointer(&ranks));
        for (guint i = 0; i < job->len && !fits; i++)
            g_hash_table_add(stale, (gpointer)g_array_index(job, JobPart, i).file);
    }
    return stale;
}
