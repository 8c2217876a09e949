#include "tools/cali/jobs.h"

#include "loader/base/keys.h"
#include "tools/cali/intervals.h"
#include "tools/cali/ranks.h"
#include "tools/cali/reader.h"
#include "tools/cali/schema.h"
#include "tools/cali/summary.h"

#include <sys/stat.h>

/* How far apart the clocks of a job's hosts, and its recorders' starts, may be. */
#define SLACK_US (INT64_C(60) * G_USEC_PER_SEC)

static const char *text_of(const CbProfile *profile, const char *key)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    return meta ? meta->text : NULL;
}

static uint64_t hash_of(const CbProfile *profile, const char *key)
{
    return text_of(profile, key) ? cb_job_hash(text_of(profile, key)) : 0;
}

static uint64_t number_of(const CbProfile *profile, const char *key)
{
    const CbMeta *meta = cb_profile_meta(profile, key);
    return meta ? MIN(meta->number, INT64_MAX / 4) : 0;
}

CbJobPart cb_job_part(const CbProfile *profile, const char *file)
{
    /* When a recorder attaches says nothing of when the rank started. */
    const gboolean attached = g_strcmp0(text_of(profile, "mode"), "attach") == 0;
    CbJobPart part = {file,
                      cb_profile_meta(profile, "rank") != NULL,
                      number_of(profile, "rank"),
                      number_of(profile, "world_size"),
                      hash_of(profile, CB_META_JOB),
                      attached ? 0 : hash_of(profile, "host"),
                      (int64_t)number_of(profile, CB_META_RANK_START),
                      (int64_t)number_of(profile, CB_META_RANK_END)};
    const char *text = text_of(profile, "start");
    g_autoptr(GDateTime) start = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    if (start && !part.start_us) { /* that is in whole seconds */
        part.start_us = g_date_time_to_unix(start) * G_USEC_PER_SEC;
        part.end_us =
            part.start_us + G_USEC_PER_SEC + (int64_t)(number_of(profile, "duration_ns") / 1000);
    }
    struct stat status; /* the head of a trace, or a benchmark, does not know when it ended */
    if ((!cb_profile_meta(profile, "duration_ns") || cb_profile_meta(profile, "runs")) &&
        stat(file, &status) == 0)
        part.end_us = MAX(part.end_us,
                          status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000);
    return part;
}

static gboolean started_again(const CbJobPart *later, const CbJobPart *earlier)
{
    return later->has_rank && earlier->has_rank && later->host && later->host == earlier->host &&
           earlier->start_us && later->rank <= earlier->rank && later->start_us > earlier->end_us;
}

gboolean cb_job_admits(const GArray *parts, const CbJobPart *part)
{
    gboolean is_near = FALSE;
    for (guint i = 0; i < parts->len; i++) {
        const CbJobPart *other = &g_array_index(parts, CbJobPart, i);
        if (other->size != part->size)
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

/* ---- Files ---- */

/* Our recordings begin with globals, and have their circumstances there unless they are the traces
 * of a program that profiled itself. What cannot be read is for the command to complain of. */
static CbJobPart read_part(const char *path)
{
    g_autoptr(CbProfile) head = cb_profile_new();
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbReader) reader =
        !g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR)
            ? cb_reader_open(path, store, NULL)
            : NULL;
    gboolean is_ours = FALSE;
    while (reader && !cb_profile_meta(head, "start")) {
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
    return cb_profile_meta(head, CB_META_SERVE_ID) ? (CbJobPart){0} : cb_job_part(head, path);
}

static int latest_first(gconstpointer left, gconstpointer right)
{
    return CB_COMPARE(((const CbJobPart *)right)->end_us, ((const CbJobPart *)left)->end_us);
}

/* Arrays of CbJobPart, the latest job first. */
static GPtrArray *sort_into_jobs(char **paths)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(CbJobPart));
    for (; *paths; paths++) {
        const CbJobPart part = read_part(*paths);
        if (part.has_rank)
            g_array_append_val(parts, part);
    }
    g_array_sort(parts, latest_first);
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < parts->len; i++) {
        const CbJobPart *part = &g_array_index(parts, CbJobPart, i);
        guint at = 0;
        while (at < jobs->len && !cb_job_admits(jobs->pdata[at], part))
            at++;
        if (at == jobs->len)
            g_ptr_array_add(jobs, g_array_new(FALSE, FALSE, sizeof(CbJobPart)));
        g_array_append_vals(jobs->pdata[at], part, 1);
    }
    return jobs;
}

static GHashTable *ranks_of(const GArray *job)
{
    GHashTable *ranks = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < job->len; i++)
        g_hash_table_add(ranks, &g_array_index(job, CbJobPart, i).rank);
    return ranks;
}

static gboolean goes_with(GHashTable *ranks, GHashTable *later, gboolean are_summed)
{
    guint shared = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, ranks);
    for (gpointer rank; g_hash_table_iter_next(&iterator, &rank, NULL);)
        shared += g_hash_table_contains(later, rank);
    return are_summed ? shared == MAX(g_hash_table_size(ranks), g_hash_table_size(later))
                      : shared > 0;
}

GHashTable *cb_jobs_find_stale(char **paths, gboolean are_summed)
{
    GHashTable *stale = g_hash_table_new(NULL, NULL);
    if (g_strv_length(paths) < 2)
        return stale;
    g_autoptr(GPtrArray) jobs = sort_into_jobs(paths);
    g_autoptr(GPtrArray) kept = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    for (guint j = 0; j < jobs->len; j++) {
        const GArray *job = jobs->pdata[j];
        g_autoptr(GHashTable) ranks = ranks_of(job);
        gboolean fits = TRUE;
        for (guint k = 0; k < kept->len && fits; k++)
            fits = goes_with(ranks, kept->pdata[k], are_summed);
        if (fits)
            g_ptr_array_add(kept, g_steal_pointer(&ranks));
        for (guint i = 0; i < job->len && !fits; i++)
            g_hash_table_add(stale, (gpointer)g_array_index(job, CbJobPart, i).file);
    }
    return stale;
}
