#include "tools/advisor/runs.h"

#include "loader/base/error.h"
#include "loader/model/main_program.h"
#include "tools/analysis/totals.h"
#include "tools/cali/encode.h"
#include "tools/cali/intervals.h"
#include "tools/cali/reader.h"
#include "tools/cali/schema.h"
#include "tools/query/rows.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *cb_recorded_text(const CbRecorded *recorded, const char *key)
{
    const CbMeta *meta = cb_profile_meta(recorded->profile, key);
    return meta && meta->text && *meta->text ? meta->text : NULL;
}

static int64_t time_us(const CbRecorded *recorded, const char *key, int64_t otherwise_us)
{
    const char *text = cb_recorded_text(recorded, key);
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC : otherwise_us;
}

CbRecorded *cb_recorded_new(const CbProfile *profile, const char *file)
{
    CbRecorded *recorded = g_new0(CbRecorded, 1);
    recorded->file = g_strdup(file);
    recorded->profile = cb_profile_new();
    cb_profile_append(recorded->profile, profile);
    recorded->main_process = cb_profile_main_process(recorded->profile);
    struct stat status;
    if (stat(file, &status) == 0)
        recorded->written_us =
            status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
    recorded->start_us = time_us(recorded, "start", recorded->written_us);
    recorded->part = cb_job_part(profile, recorded->file);
    return recorded;
}

void cb_recorded_free(CbRecorded *recorded)
{
    cb_profile_free(recorded->profile);
    g_free(recorded->file);
    g_free(recorded);
}

static int compare_ages(const CbRecorded *a, const CbRecorded *b)
{
    if (a->start_us != b->start_us)
        return a->start_us < b->start_us ? -1 : 1;
    if (a->written_us != b->written_us)
        return a->written_us < b->written_us ? -1 : 1;
    return strcmp(a->file, b->file);
}

/* ---- Builds ---- */

static const char *program_of(const CbRecorded *recorded)
{
    const CbProcess *process = recorded->main_process;
    return process && process->program ? process->program : "";
}

static gboolean is_same_build(const CbRecorded *a, const CbRecorded *b)
{
    if (a->main_process && b->main_process && a->main_process->build_id &&
        b->main_process->build_id)
        return g_str_equal(a->main_process->build_id, b->main_process->build_id);
    const int64_t a_us = time_us(a, "executable_modified", 0);
    const int64_t b_us = time_us(b, "executable_modified", 0);
    return g_str_equal(program_of(a), program_of(b)) && (!a_us || !b_us || a_us == b_us);
}

/* An old build may have been recorded last. */
static gboolean is_newer_build(const CbRecorded *recorded, const CbRecorded *than)
{
    const int64_t own_us = time_us(recorded, "executable_modified", 0);
    const int64_t other_us = time_us(than, "executable_modified", 0);
    if (own_us && other_us && own_us != other_us && !is_same_build(recorded, than))
        return own_us > other_us;
    return compare_ages(recorded, than) > 0;
}

const CbRecorded *cb_choose_focus(const GPtrArray *recordings)
{
    const CbRecorded *last = recordings->pdata[0];
    for (guint i = 1; i < recordings->len; i++) {
        const CbRecorded *next = recordings->pdata[i];
        const int fuller = !!next->main_process - !!last->main_process;
        if (fuller > 0 || (fuller == 0 && compare_ages(next, last) > 0))
            last = next;
    }
    const CbRecorded *focus = last;
    for (guint i = 0; i < recordings->len; i++) {
        const CbRecorded *next = recordings->pdata[i];
        if (next->main_process && g_str_equal(program_of(next), program_of(last)) &&
            is_newer_build(next, focus))
            focus = next;
    }
    return focus;
}

char *cb_recorded_misfit(const CbRecorded *recorded, const CbRecorded *focus)
{
    if (focus->main_process && !recorded->main_process)
        return g_strdup("nothing was recorded");
    if (is_same_build(recorded, focus))
        return NULL;
    if (!g_str_equal(program_of(recorded), program_of(focus)))
        return *program_of(recorded) ? g_strdup_printf("another program, %s", program_of(recorded))
                                     : g_strdup("it does not name its program");
    const char *modified = cb_recorded_text(recorded, "executable_modified");
    return modified ? g_strdup_printf("another build, modified %s", modified)
                    : g_strdup("another build");
}

/* ---- Runs ---- */

static void free_run(gpointer data)
{
    CbRun *run = data;
    g_ptr_array_unref(run->recordings);
    g_hash_table_unref(run->ranks);
    g_ptr_array_unref(run->records);
    cb_store_free(run->store);
    cb_profile_free(run->summary);
    g_free(run);
}

static CbRun *new_run(void)
{
    CbRun *run = g_new(CbRun, 1);
    *run = (CbRun){g_ptr_array_new(), g_hash_table_new(g_int64_hash, g_int64_equal),
                   cb_profile_new(), cb_store_new(), g_ptr_array_new_with_free_func(g_free)};
    return run;
}

/* Whether it holds other ranks of the same job, or another interval of the same `serve`. */
static gboolean belongs_to(const CbRecorded *recorded, const CbRun *run)
{
    const CbRecorded *first = run->recordings->pdata[0];
    const char *series = cb_recorded_text(recorded, CB_META_SERVE_ID);
    if (series)
        return g_strcmp0(series, cb_recorded_text(first, CB_META_SERVE_ID)) == 0;
    const GPtrArray *processes = cb_profile_contents(recorded->profile)->processes;
    gboolean ranked = FALSE;
    for (guint i = 0; i < processes->len; i++) {
        const CbProcess *process = processes->pdata[i];
        if (process->has_rank && g_hash_table_contains(run->ranks, &process->rank))
            return FALSE;
        ranked |= process->has_rank;
    }
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(CbJobPart));
    for (guint i = 0; ranked && i < run->recordings->len; i++)
        g_array_append_val(parts, ((const CbRecorded *)run->recordings->pdata[i])->part);
    return ranked && g_hash_table_size(run->ranks) > 0 &&
           g_strcmp0(cb_recorded_text(recorded, "counters"), cb_recorded_text(first, "counters")) ==
               0 &&
           cb_job_admits(parts, &recorded->part);
}

static void join(CbRun *run, CbRecorded *recorded)
{
    const GPtrArray *processes = cb_profile_contents(recorded->profile)->processes;
    for (guint i = 0; i < processes->len; i++) {
        CbProcess *process = processes->pdata[i];
        if (process->has_rank)
            g_hash_table_add(run->ranks, &process->rank);
    }
    g_ptr_array_add(run->recordings, recorded);
    cb_profile_append_summary(run->summary, recorded->profile);
}

static gboolean copy_records(CbRun *run, const CbProfile *profile, int fd, GError **error)
{
    CbWriter *writer = cb_writer_new(fd, "a copy of the recording in memory", FALSE);
    cb_profile_encode(profile, writer);
    if (!cb_writer_finish(writer, error))
        return FALSE;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(CbReader) reader = cb_reader_open(path, run->store, error);
    if (!reader)
        return FALSE;
    /* A shell or a launcher waits all the time, and that is no fault of the program. */
    const char *program = program_of(run->recordings->pdata[0]);
    GError *failure = NULL;
    for (const CbRecord *record; (record = cb_reader_next(reader, &failure));) {
        CbEntry own;
        if (!cb_record_find(record, cb_fields[CB_FIELD_PROGRAM].name, &own) ||
            g_str_equal(own.value.s, program))
            g_ptr_array_add(run->records, cb_record_copy(record, run->store));
    }
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}

/* By way of a profile, a trace and a file of Caliper's get the attributes that rules know, and the
 * ranks' processes and threads get indexes of their own. */
static gboolean make_records(CbRun *run, GError **error)
{
    g_autoptr(CbProfile) merged = cb_profile_new();
    g_autoptr(CbIntervals) intervals = cb_intervals_new();
    const GPtrArray *rows = cb_profile_contents(merged)->rows;
    for (guint i = 0, r = 0; i < run->recordings->len; i++) {
        const CbProfile *part = ((const CbRecorded *)run->recordings->pdata[i])->profile;
        cb_intervals_begin_file(intervals, part);
        cb_profile_append(merged, part);
        for (; r < rows->len; r++) {
            CbMetrics *metrics = &((CbRow *)rows->pdata[r])->metrics;
            cb_intervals_note_open(intervals, metrics, metrics->open);
        }
    }
    cb_intervals_describe(intervals, run->summary);
    /* A program's intervals would otherwise pass for threads that ran side by side. */
    if (cb_profile_meta(merged, CB_META_SERVE_ID)) {
        g_autoptr(CbProfile) parts = merged;
        merged = cb_totals_of(parts, NULL);
    }
    const int fd = memfd_create("run", MFD_CLOEXEC);
    if (fd < 0)
        return cb_fail(error, "cannot make a file in memory: %s", g_strerror(errno));
    const gboolean copied = copy_records(run, merged, fd, error);
    close(fd);
    return copied;
}

static int oldest_first(gconstpointer left, gconstpointer right)
{
    return compare_ages(*(const CbRecorded *const *)left, *(const CbRecorded *const *)right);
}

GPtrArray *cb_sort_into_runs(const GPtrArray *recordings, GError **error)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)recordings, NULL, NULL);
    g_ptr_array_sort(sorted, oldest_first);

    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func(free_run);
    for (guint i = 0; i < sorted->len; i++) {
        guint at = 0;
        while (at < runs->len && !belongs_to(sorted->pdata[i], runs->pdata[at]))
            at++;
        if (at == runs->len) {
            g_ptr_array_insert(runs, 0, new_run());
            at = 0;
        }
        join(runs->pdata[at], sorted->pdata[i]);
    }
    for (guint i = 0; i < runs->len; i++)
        if (!make_records(runs->pdata[i], error))
            return NULL;
    return g_steal_pointer(&runs);
}
