#include "tools/advisor/runs.h"

#include "loader/base/keys.h"
#include "loader/base/lists.h"
#include "loader/model/intervals.h"
#include "tools/analysis/jobs.h"
#include "tools/analysis/totals.h"
#include "tools/cali/encode.h"
#include "tools/cali/schema.h"

#include <string.h>
#include <sys/stat.h>

const char *cb_recorded_text(const CbRecorded *recorded, const char *key)
{
    const char *text = cb_profile_text(recorded->profile, key);
    return text && *text ? text : NULL;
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
    const int64_t start_s = cb_profile_time_s(profile, "start");
    recorded->start_us = start_s ? start_s * G_USEC_PER_SEC : recorded->written_us;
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
    int order = CB_COMPARE(a->start_us, b->start_us);
    order = order ? order : CB_COMPARE(a->written_us, b->written_us);
    return order ? order : strcmp(a->file, b->file);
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
    const int64_t a_s = cb_profile_time_s(a->profile, "executable_modified");
    const int64_t b_s = cb_profile_time_s(b->profile, "executable_modified");
    return g_str_equal(program_of(a), program_of(b)) && (!a_s || !b_s || a_s == b_s);
}

/* An old build may have been recorded last. */
static gboolean is_newer_build(const CbRecorded *recorded, const CbRecorded *than)
{
    const int64_t own_s = cb_profile_time_s(recorded->profile, "executable_modified");
    const int64_t other_s = cb_profile_time_s(than->profile, "executable_modified");
    if (own_s && other_s && own_s != other_s && !is_same_build(recorded, than))
        return own_s > other_s;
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
    g_hash_table_unref(run->attributes);
    g_ptr_array_unref(run->records);
    cb_store_free(run->store);
    cb_profile_free(run->summary);
    cb_view_free(run->view);
    cb_report_free(run->report);
    g_free(run);
}

static CbRun *new_run(void)
{
    CbRun *run = g_new(CbRun, 1);
    *run = (CbRun){g_ptr_array_new(), cb_profile_new(), cb_store_new(),
                   g_hash_table_new(NULL, NULL), .records = g_ptr_array_new_with_free_func(g_free)};
    return run;
}

typedef struct {
    CbRun *run;
    GHashTable *seen; /* nodes */
} Collecting;

static void note_attributes(Collecting *collecting, const CbNode *node)
{
    for (; node && g_hash_table_add(collecting->seen, (gpointer)node); node = node->parent) {
        if (node->declares)
            g_hash_table_add(collecting->run->attributes, (gpointer)node->declares->name);
        note_attributes(collecting, node->attribute->node);
    }
}

static void collect(const CbRecord *record, void *data)
{
    CbRun *run = ((Collecting *)data)->run;
    for (size_t i = 0; i < record->n_refs; i++)
        note_attributes(data, record->refs[i]);
    for (size_t i = 0; i < record->n_entries; i++)
        note_attributes(data, record->entries[i].attribute->node);
    /* A shell or a launcher waits all the time, and that is no fault of the program. */
    CbEntry own;
    if (!cb_record_find(record, cb_fields[CB_FIELD_PROGRAM].name, &own) ||
        g_str_equal(own.value.s, program_of(run->recordings->pdata[0])))
        g_ptr_array_add(run->records, cb_record_copy(record, run->store));
}

/* By way of a profile, a trace and a file of Caliper's get the attributes that rules know, and the
 * ranks' processes and threads get indexes of their own. */
static void make_records(CbRun *run)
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
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    cb_profile_encode(merged, run->store, collect, &(Collecting){run, seen});
}

static gboolean is_parallel(const CbRun *run)
{
    for (guint i = 0; i < run->recordings->len; i++) {
        const CbProfile *profile = ((const CbRecorded *)run->recordings->pdata[i])->profile;
        if (cb_profile_has_path(profile, cb_path_is_mpi) ||
            cb_profile_has_path(profile, cb_path_is_openmp_parallel))
            return TRUE;
    }
    return FALSE;
}

/* The delays are found here, or each rule's process would find them anew. */
static void make_view(CbRun *run)
{
    if (!is_parallel(run))
        return;
    run->report = cb_report_new(CB_BY_NOTHING, FALSE, FALSE);
    run->report->merge_values = TRUE;
    for (guint i = 0; i < run->recordings->len; i++) {
        const CbRecorded *recorded = run->recordings->pdata[i];
        cb_report_add(run->report, recorded->profile, recorded->file);
    }
    run->view = cb_view_new(run->report, &(CbViewOptions){0});
    cb_report_delays(run->report);
}

static int oldest_first(gconstpointer left, gconstpointer right)
{
    return compare_ages(*(const CbRecorded *const *)left, *(const CbRecorded *const *)right);
}

GPtrArray *cb_sort_into_runs(const GPtrArray *recordings)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    cb_append_all(sorted, recordings);
    g_ptr_array_sort(sorted, oldest_first);

    GPtrArray *runs = g_ptr_array_new_with_free_func(free_run);
    g_autoptr(CbJobs) jobs = cb_jobs_new();
    g_autoptr(GHashTable) by_serve_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < sorted->len; i++) {
        CbRecorded *recorded = sorted->pdata[i];
        const char *serve_id = cb_recorded_text(recorded, CB_META_SERVE_ID);
        CbRun *run = serve_id ? g_hash_table_lookup(by_serve_id, serve_id) : NULL;
        if (!run) {
            /* A rule would take a counter that only some ranks have for the whole job's. */
            const guint number = cb_jobs_add(jobs, recorded->profile, recorded->file,
                                             cb_recorded_text(recorded, "counters"));
            if (number == runs->len)
                g_ptr_array_insert(runs, 0, new_run());
            run = runs->pdata[runs->len - 1 - number];
        }
        if (serve_id)
            g_hash_table_insert(by_serve_id, (gpointer)serve_id, run);
        g_ptr_array_add(run->recordings, recorded);
        cb_profile_append_summary(run->summary, recorded->profile);
    }
    for (guint i = 0; i < runs->len; i++) {
        make_records(runs->pdata[i]);
        make_view(runs->pdata[i]);
    }
    return runs;
}
