#include "tools/analysis/report.h"

#include "loader/base/text.h"
#include "loader/model/samples.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"

#include <inttypes.h>
#include <string.h>

/* What is known while one profile is being added. */
typedef struct {
    CbReport *report;
    const CbPath **paths;    /* the sum's, by the index of the profile's */
    GHashTable *groups;      /* by thread */
    GHashTable *counted;     /* threads and processes */
    GHashTable *images;      /* by pid, the last process counted */
    GHashTable *leaders;     /* by pid, the process whose main thread was last counted */
    GHashTable *nested;      /* by origin, a table like `paths` */
    CbProfile *seen_by_name; /* threads_by_name, but for each of the profile's threads */
    CbProfile *seen_by_path; /* the same for whole paths, where values are merged */
} Adding;

static guint hash_part(gconstpointer key)
{
    const CbPart *part = key;
    return g_direct_hash(part->group) * 31 + g_direct_hash(part->values);
}

static gboolean equal_parts(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, sizeof(CbPart)) == 0;
}

CbReport *cb_report_new(CbGrouping by, gboolean flat, gboolean nest_threads)
{
    CbReport *report = g_new0(CbReport, 1);
    report->by = by;
    report->flat = flat;
    report->nest_threads = nest_threads;
    report->sum = cb_profile_new();
    report->threads_by_name = cb_profile_new();
    report->parts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    report->part_threads = g_hash_table_new(hash_part, equal_parts);
    report->disputed_globals = g_hash_table_new(NULL, NULL);
    report->files = g_ptr_array_new_with_free_func(g_free);
    report->file_of_group = g_hash_table_new(NULL, NULL);
    report->disputed_meta = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->ranks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    report->rank_times = cb_rank_times_new();
    report->builds_by_program =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    report->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    report->coverage = cb_coverage_new();
    report->intervals = cb_intervals_new();
    return report;
}

void cb_report_free(CbReport *report)
{
    if (!report)
        return;
    cb_profile_free(report->sum);
    cb_profile_free(report->threads_by_name);
    g_hash_table_unref(report->part_threads);
    g_hash_table_unref(report->parts);
    g_hash_table_unref(report->disputed_globals);
    g_ptr_array_unref(report->files);
    g_hash_table_unref(report->file_of_group);
    g_hash_table_unref(report->disputed_meta);
    g_hash_table_unref(report->ranks);
    cb_rank_times_free(report->rank_times);
    g_hash_table_unref(report->builds_by_program);
    g_hash_table_unref(report->groups);
    cb_coverage_free(report->coverage);
    cb_intervals_free(report->intervals);
    g_free(report);
}

const CbMeta *cb_report_meta(const CbReport *report, const char *key)
{
    return g_hash_table_contains(report->disputed_meta, key) ? NULL
                                                             : cb_profile_meta(report->sum, key);
}

GPtrArray *cb_report_globals(const CbReport *report)
{
    const GPtrArray *all = cb_profile_contents(report->sum)->globals;
    GPtrArray *agreed = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++)
        if (!g_hash_table_contains(report->disputed_globals, all->pdata[i]))
            g_ptr_array_add(agreed, all->pdata[i]);
    return agreed;
}

static void compare_globals(CbReport *report, const CbProfile *profile)
{
    const GPtrArray *all = cb_profile_contents(profile)->globals;
    for (guint i = 0; i < all->len; i++) {
        const CbGlobal *global = all->pdata[i];
        const CbGlobal *known = cb_profile_global(report->sum, global->attribute);
        if (!known)
            continue;
        g_autofree char *old = cb_value_to_text(known->type, known->value);
        g_autofree char *new = cb_value_to_text(global->type, global->value);
        if (strcmp(old, new) != 0)
            g_hash_table_add(report->disputed_globals, (gpointer)known);
    }
}

static void add_summary(CbReport *report, const CbProfile *profile)
{
    const uint64_t duration_ns = cb_intervals_begin_file(report->intervals, profile);
    const GPtrArray *all = cb_profile_contents(profile)->meta;
    for (guint i = 0; i < all->len; i++) {
        const CbMeta *meta = all->pdata[i];
        const CbMeta *known = cb_profile_meta(report->sum, meta->key);
        if (known && !meta->text && strcmp(meta->key, "duration_ns") == 0)
            cb_profile_set_number(report->sum, meta->key, MAX(known->number, duration_ns));
        else if (known && (g_strcmp0(known->text, meta->text) || known->number != meta->number))
            g_hash_table_add(report->disputed_meta, g_strdup(meta->key));
    }
    compare_globals(report, profile);
    cb_profile_append_summary(report->sum, profile);
}

static char *group_key(const CbReport *report, const CbThread *thread)
{
    const CbProcess *process = thread->process;
    switch (report->by) {
    case CB_BY_PROGRAM:
        return g_strdup(process->program ? process->program : "");
    case CB_BY_RANK:
        return process->has_rank ? g_strdup_printf("%" PRId64, process->rank) : g_strdup("");
    case CB_BY_PROCESS:
    case CB_BY_THREAD:
        /* Not by number: numbers are reused, and other files are of other runs or machines. */
        return g_strdup_printf("%u %p", report->files->len,
                               report->by == CB_BY_THREAD ? (void *)thread : (void *)process);
    default:
        return g_strdup("");
    }
}

static CbThread *make_group(CbReport *report, const CbThread *thread)
{
    CbProcess process = {0};
    if (report->by >= CB_BY_PROCESS)
        process = *thread->process;
    else if (report->by == CB_BY_PROGRAM)
        process.program = thread->process->program;
    else if (report->by == CB_BY_RANK)
        process = (CbProcess){.has_rank = thread->process->has_rank, .rank = thread->process->rank};

    CbThread group = report->by == CB_BY_THREAD ? *thread : (CbThread){0};
    group.process = cb_profile_add_process(report->sum, &process);
    group.origin = NULL;
    CbThread *made = cb_profile_add_thread(report->sum, &group);
    if (report->by >= CB_BY_PROCESS)
        g_hash_table_insert(report->file_of_group, made,
                            report->files->pdata[report->files->len - 1]);
    return made;
}

/* Whether `seen` has another image of the same process, where the file does not say. One with the
 * same command is taken for a worker that got the pid again. */
static gboolean is_seen_again(GHashTable *seen, const CbProcess *process)
{
    if (process->has_continued)
        return FALSE;
    const CbProcess *other = g_hash_table_lookup(seen, &process->pid);
    g_hash_table_replace(seen, (gpointer)&process->pid, (gpointer)process);
    return process->pid && other && other->run == process->run &&
           (g_strcmp0(other->program, process->program) != 0 ||
            g_strcmp0(other->command, process->command) != 0);
}

static void count_thread(Adding *adding, const CbThread *thread)
{
    CbReport *report = adding->report;
    const CbProcess *process = thread->process;
    if (!g_hash_table_add(adding->counted, (gpointer)thread))
        return;
    if (thread->tid != process->pid || !is_seen_again(adding->leaders, process))
        report->n_threads += thread->merged - MIN(thread->continued, thread->merged);
    if (g_hash_table_add(adding->counted, (gpointer)process) &&
        !is_seen_again(adding->images, process))
        report->n_processes += process->merged - MIN(process->continued, process->merged);
}

static void note_rank_and_build(CbReport *report, const CbProcess *process)
{
    if (process->has_rank)
        g_hash_table_add(report->ranks, g_memdup2(&process->rank, sizeof process->rank));
    if (!process->program)
        return;
    GHashTable *builds = g_hash_table_lookup(report->builds_by_program, process->program);
    if (!builds) {
        builds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(report->builds_by_program, g_strdup(process->program), builds);
    }
    if (process->build_id && *process->build_id)
        g_hash_table_add(builds, g_strdup(process->build_id));
}

static const CbThread *find_group(Adding *adding, const CbThread *thread)
{
    CbReport *report = adding->report;
    CbThread *group = g_hash_table_lookup(adding->groups, thread);
    if (group)
        return group;

    count_thread(adding, thread);
    note_rank_and_build(report, thread->process);
    g_autofree char *key = group_key(report, thread);
    group = g_hash_table_lookup(report->groups, key);
    if (!group) {
        group = make_group(report, thread);
        g_hash_table_insert(report->groups, g_steal_pointer(&key), group);
    }
    g_hash_table_insert(adding->groups, (gpointer)thread, group);
    return group;
}

static const CbThread *find_part(CbReport *report, const CbThread *group, const CbGroup *values)
{
    if (!values || report->merge_values)
        return group;
    CbPart key = {group, cb_profile_group_like(report->sum, values)};
    CbThread *thread = g_hash_table_lookup(report->part_threads, &key);
    if (!thread) {
        CbPart *part = g_memdup2(&key, sizeof key);
        thread = cb_profile_add_thread(report->sum, group);
        g_hash_table_insert(report->parts, thread, part);
        g_hash_table_insert(report->part_threads, part, thread);
    }
    return thread;
}

static const CbPath *nest_path(Adding *adding, const CbPath *origin, const CbPath *path)
{
    GHashTable *known = g_hash_table_lookup(adding->nested, origin);
    if (!known) {
        known = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(adding->nested, (gpointer)origin, known);
    }
    const CbPath *nested = g_hash_table_lookup(known, path);
    if (!nested) {
        nested = cb_profile_graft(adding->report->sum, adding->paths[origin->index], path);
        g_hash_table_insert(known, (gpointer)path, (gpointer)nested);
    }
    return nested;
}

/* A thread that reaches one name by several paths is still one thread. */
static void count_threads_by_name(Adding *adding, const CbThread *group, const CbRow *row)
{
    CbProfile *totals = adding->report->threads_by_name;
    const CbPath *name = cb_profile_path_like(totals, NULL, row->path);
    const CbGroup *values = adding->report->merge_values ? NULL : row->group;
    uint64_t *seen =
        &cb_profile_group_row(adding->seen_by_name, row->thread, name, values)->threads;
    if (row->metrics.threads > *seen) {
        cb_profile_row(totals, group, name)->threads += row->metrics.threads - *seen;
        *seen = row->metrics.threads;
    }
}

static const CbPath *find_path(Adding *adding, const CbThread *thread, const CbPath *path)
{
    if (path && adding->report->nest_threads && thread->origin)
        return nest_path(adding, thread->origin, path);
    return cb_path_copy(adding->paths, path);
}

static void add_outside(Adding *adding, const CbRow *row)
{
    CbMetrics *sum = cb_profile_row(adding->report->sum, find_group(adding, row->thread), NULL);
    cb_counters_merge(&sum->counters, &row->metrics.counters);
}

static void add_samples(Adding *adding, const CbProfile *profile)
{
    const CbContents *from = cb_profile_contents(profile);
    CbProfile *sum = adding->report->sum;
    g_autofree const CbFrame **frames = cb_profile_copy_frames(sum, profile);
    for (guint i = 0; i < from->samples->len; i++) {
        CbSample sample = *(const CbSample *)from->samples->pdata[i];
        sample.path = find_path(adding, sample.thread, sample.path);
        sample.thread = find_group(adding, sample.thread);
        sample.group = NULL;
        sample.stack = frames[sample.stack->index];
        cb_profile_add_sample(sum, &sample);
    }
}

static void add_row(Adding *adding, const CbRow *row)
{
    CbReport *report = adding->report;
    const CbThread *group = find_part(report, find_group(adding, row->thread), row->group);
    const CbPath *path = find_path(adding, row->thread, row->path);
    CbMetrics *sum = cb_profile_row(report->sum, group, path);
    cb_metrics_merge(sum, &row->metrics);
    if (report->by < CB_BY_PROCESS) /* or each file has rows of its own */
        cb_intervals_note_open(report->intervals, sum, row->metrics.open);
    if (report->merge_values) {
        uint64_t *seen = &cb_profile_row(adding->seen_by_path, row->thread, path)->threads;
        sum->threads -= MIN(*seen, row->metrics.threads);
        *seen = MAX(*seen, row->metrics.threads);
    }
    /* A row without ticks only has no split of its CPU time. */
    const uint32_t ticks = 1U << CB_METRIC_USER_TICKS | 1U << CB_METRIC_SYSTEM_TICKS;
    if (row->metrics.self_ns > 0)
        sum->unknown |= CB_OS_METRICS & ~ticks & ~row->metrics.measured;
    const CbProcess *process = row->thread->process;
    if (process->has_rank && process->rank >= 0 && report->by < CB_BY_RANK)
        cb_rank_times_add(report->rank_times, group, process->rank, path, row->metrics.self_ns);
    if (report->on_row)
        report->on_row(group, path, row, report->on_row_data);
    if (report->flat)
        count_threads_by_name(adding, group, row);
}

void cb_report_add(CbReport *report, const CbProfile *profile, const char *file)
{
    const CbContents *from = cb_profile_contents(profile);
    g_autofree const CbPath **paths = cb_profile_copy_paths(report->sum, profile);
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) images = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) leaders = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) nested =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    g_autoptr(CbProfile) seen_by_name = cb_profile_new();
    g_autoptr(CbProfile) seen_by_path = report->merge_values ? cb_profile_new() : NULL;
    Adding adding = {report,  paths,  groups,       counted,     images,
                     leaders, nested, seen_by_name, seen_by_path};

    g_ptr_array_add(report->files, g_strdup(file));
    add_summary(report, profile);
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        if (row->path)
            add_row(&adding, row);
        else if (row->metrics.counters.n > 0)
            add_outside(&adding, row);
        else /* it ran, but too briefly for a sample */
            count_thread(&adding, row->thread);
    }
    add_samples(&adding, profile);
    cb_coverage_add(report->coverage, profile);
}

gboolean cb_report_read(const char *path, const CbProgress *progress, gboolean *truncated,
                        void *report, GError **error)
{
    g_autoptr(CbProfile) profile = cb_profile_read_watched(path, progress, error);
    if (!profile)
        return FALSE;
    *truncated = cb_profile_health(profile)->truncated;
    cb_report_add(report, profile, path);
    return TRUE;
}

static void warn_of_ranks(const CbReport *report, GStrvBuilder *builder)
{
    const CbMeta *size = cb_report_meta(report, "world_size");
    const guint n_ranks = g_hash_table_size(report->ranks);
    if (!size || size->text || n_ranks == 0 || n_ranks >= size->number)
        return;
    g_autofree char *sentence =
        g_strdup_printf("This is %u of the job's %" PRIu64
                        " ranks; `cali-bpf report FILE...` merges the ranks' recordings.",
                        n_ranks, size->number);
    g_strv_builder_add(builder, sentence);
}

GStrv cb_report_warnings(const CbReport *report)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    guint n_programs = g_hash_table_size(report->builds_by_program);
    if (report->by < CB_BY_PROCESS && report->by != CB_BY_PROGRAM && n_programs > 1) {
        g_autofree char *sentence = g_strdup_printf(
            "The regions of %u different programs are merged; --by program keeps them apart.",
            n_programs);
        g_strv_builder_add(builder, sentence);
    }

    g_autoptr(GList) programs =
        g_list_sort(g_hash_table_get_keys(report->builds_by_program), (GCompareFunc)strcmp);
    for (const GList *item = programs; item && report->by < CB_BY_PROCESS; item = item->next) {
        guint n_builds =
            g_hash_table_size(g_hash_table_lookup(report->builds_by_program, item->data));
        if (n_builds < 2)
            continue;
        g_autofree char *name = cb_text_for_terminal(item->data);
        g_autofree char *sentence = g_strdup_printf(
            "%u different builds named %s are merged; --by process keeps them apart.", n_builds,
            name);
        g_strv_builder_add(builder, sentence);
    }

    warn_of_ranks(report, builder);
    cb_coverage_warning(report->coverage, builder);
    g_auto(GStrv) remarks = cb_profile_warnings(report->sum);
    for (char **sentence = remarks; *sentence; sentence++)
        g_strv_builder_add(builder, *sentence);
    return g_strv_builder_end(builder);
}
