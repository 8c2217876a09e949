#include "tools/analysis/report.h"

#include "loader/base/keys.h"
#include "loader/base/lists.h"
#include "loader/base/memory.h"
#include "loader/base/text.h"
#include "tools/analysis/attributes.h"
#include "tools/analysis/nesting.h"
#include "tools/analysis/warnings.h"
#include "tools/cali/decode.h"

#include <inttypes.h>
#include <string.h>

/* What is known while one profile is being added. */
typedef struct {
    CbReport *report;
    const CbPath **paths; /* the report's, by the index of the profile's */
    GHashTable *sections; /* by thread */
    GHashTable *places;   /* by thread, in the report's `threads` */
    GHashTable *counted;  /* threads and processes */
    GHashTable *images;   /* by pid, the last process counted */
    GHashTable *leaders;  /* by pid, the process whose main thread was last counted */
    CbNesting *nesting;
    CbProfile *seen_by_name; /* how many threads each thread has been counted as, for each name */
    CbProfile *seen_by_path; /* the same for whole paths, where values or origins are merged */
} Adding;

static guint hash_sample(gconstpointer key)
{
    const CbSectionSample *sample = key;
    return CB_HASH((uintptr_t)sample->section, (uintptr_t)sample->path, (uintptr_t)sample->stack);
}

static gboolean equal_samples(gconstpointer left, gconstpointer right)
{
    return memcmp(left, right, offsetof(CbSectionSample, count)) == 0;
}

static void free_section(gpointer data)
{
    CbSection *section = data;
    cb_metrics_clear(&section->outside.own);
    g_ptr_array_unref(section->lines);
    g_free(section->title);
    g_free(section);
}

CbReport *cb_report_new(CbGrouping by, gboolean flat, gboolean nest_threads)
{
    CbReport *report = g_new(CbReport, 1);
    *report = (CbReport){
        .by = by,
        .flat = flat,
        .nest_threads = nest_threads,
        .tree = cb_tree_new(CB_N_REPORT_COSTS, TRUE),
        .sections = g_ptr_array_new_with_free_func(free_section),
        .samples = g_ptr_array_new_with_free_func(g_free),
        .summary = cb_profile_new(),
        .files = g_ptr_array_new_with_free_func(g_free),
        .ranks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .merged_ranks = cb_merged_ranks_new(),
        .jobs = cb_jobs_new(),
        .inits = g_hash_table_new(NULL, NULL),
        .rank_times = cb_rank_times_new(),
        .thread_times = cb_rank_times_new(),
        .threads = g_array_new(FALSE, FALSE, sizeof(CbIdentity)),
        .coverage = cb_coverage_new(),
        .intervals = cb_intervals_new(),
        .teams = cb_teams_new(),
        .mpi = cb_mpi_job_new(),
        .disputed_meta = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .disputed_globals = g_hash_table_new(NULL, NULL),
        .builds_by_program = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                   (GDestroyNotify)g_hash_table_unref),
        .sections_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .found_samples = g_hash_table_new(hash_sample, equal_samples),
        .strings = g_string_chunk_new(256),
    };
    return report;
}

void cb_report_free(CbReport *report)
{
    if (!report)
        return;
    cb_tree_free(report->tree);
    g_ptr_array_unref(report->sections);
    g_ptr_array_unref(report->samples);
    cb_profile_free(report->summary);
    g_ptr_array_unref(report->files);
    g_hash_table_unref(report->ranks);
    cb_merged_ranks_free(report->merged_ranks);
    cb_jobs_free(report->jobs);
    g_hash_table_unref(report->inits);
    g_hash_table_unref(report->rank_times);
    g_hash_table_unref(report->thread_times);
    g_array_unref(report->threads);
    cb_coverage_free(report->coverage);
    cb_intervals_free(report->intervals);
    cb_teams_free(report->teams);
    cb_mpi_job_free(report->mpi);
    cb_delays_free(report->delays);
    g_hash_table_unref(report->disputed_meta);
    g_hash_table_unref(report->disputed_globals);
    g_hash_table_unref(report->builds_by_program);
    g_hash_table_unref(report->sections_by_key);
    g_hash_table_unref(report->found_samples);
    g_string_chunk_free(report->strings);
    g_free(report);
}

const CbDelays *cb_report_delays(const CbReport *report)
{
    if (!report->delays && report->n_jobs > 1) {
        const CbDelays none = {g_array_new(FALSE, FALSE, sizeof(CbDelay)), 0};
        ((CbReport *)report)->delays = cb_memdup(&none, sizeof none);
    }
    if (!report->delays)
        ((CbReport *)report)->delays = cb_delays_find(report->mpi);
    return report->delays;
}

uint64_t cb_report_n_ranks(const CbReport *report)
{
    return MAX(g_hash_table_size(report->ranks), report->merged_ranks->n_ranks);
}

const CbPath *cb_report_name(const CbReport *report, const CbPath *path)
{
    return cb_profile_path_like(report->summary, NULL, path);
}

/* ---- Metadata ---- */

const CbMeta *cb_report_meta(const CbReport *report, const char *key)
{
    return g_hash_table_contains(report->disputed_meta, key)
               ? NULL
               : cb_profile_meta(report->summary, key);
}

const char *cb_report_text(const CbReport *report, const char *key)
{
    const CbMeta *meta = cb_report_meta(report, key);
    return meta && meta->text && *meta->text ? meta->text : NULL;
}

GPtrArray *cb_report_globals(const CbReport *report)
{
    const GPtrArray *all = cb_profile_contents(report->summary)->globals;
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
        const CbGlobal *known = cb_profile_global(report->summary, global->attribute);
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
        const CbMeta *known = cb_profile_meta(report->summary, meta->key);
        if (known && !meta->text && strcmp(meta->key, "duration_ns") == 0)
            cb_profile_set_number(report->summary, meta->key, MAX(known->number, duration_ns));
        else if (known && (g_strcmp0(known->text, meta->text) || known->number != meta->number))
            g_hash_table_add(report->disputed_meta, g_strdup(meta->key));
    }
    compare_globals(report, profile);
    cb_profile_append_summary(report->summary, profile);
}

/* ---- Sections ---- */

static char *section_key(const CbReport *report, const CbThread *thread)
{
    const CbProcess *process = thread->process;
    switch (report->by) {
    case CB_BY_PROGRAM:
        return g_strdup(process->program ? process->program : "");
    case CB_BY_RANK:
        return process->has_rank ? g_strdup_printf("%" PRId64, process->rank)
                                 : g_strdup(process->n_ranks ? "merged" : "");
    case CB_BY_PROCESS:
    case CB_BY_THREAD:
        /* Not by number: numbers are reused, and other files are of other runs or machines. */
        return g_strdup_printf("%u %p", report->files->len,
                               report->by == CB_BY_THREAD ? (void *)thread : (void *)process);
    default:
        return g_strdup("");
    }
}

static const char *keep(CbReport *report, const char *text)
{
    return text ? g_string_chunk_insert_const(report->strings, text) : NULL;
}

static CbIdentity identify(CbReport *report, const CbThread *thread, CbGrouping by)
{
    const CbProcess *process = thread->process;
    CbIdentity identity = {.by = by};
    if (by == CB_BY_PROGRAM || by >= CB_BY_PROCESS)
        identity.program = keep(report, process->program);
    if (by >= CB_BY_RANK) {
        identity.has_rank = process->has_rank;
        identity.rank = process->rank;
        identity.n_ranks = process->n_ranks;
        identity.is_whole_job = process->n_ranks && process->merged == 0;
    }
    if (by >= CB_BY_PROCESS) {
        identity.file = report->files->pdata[report->files->len - 1];
        identity.pid = process->pid;
        identity.merged_processes = process->merged;
    }
    if (by == CB_BY_THREAD) {
        identity.tid = thread->tid;
        identity.merged_threads = thread->merged;
        identity.thread_name = keep(report, thread->name);
    }
    return identity;
}

static CbSection *add_section(CbReport *report, const CbThread *thread)
{
    CbSection *section = g_new(CbSection, 1);
    *section = (CbSection){
        .identity = identify(report, thread, report->by),
        .node = cb_tree_child(report->tree, report->tree->root, CB_LEVEL_SECTION, section),
        .outside.own.unknown = UINT32_MAX,
        .lines = g_ptr_array_new()};
    g_ptr_array_add(report->sections, section);
    cb_tree_child(report->tree, section->node, CB_LEVEL_VALUES, NULL);
    return section;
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
        g_hash_table_add(report->ranks, cb_memdup(&process->rank, sizeof process->rank));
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

static CbSection *find_section(Adding *adding, const CbThread *thread)
{
    CbReport *report = adding->report;
    CbSection *section = g_hash_table_lookup(adding->sections, thread);
    if (section)
        return section;

    count_thread(adding, thread);
    note_rank_and_build(report, thread->process);
    g_autofree char *key = section_key(report, thread);
    section = g_hash_table_lookup(report->sections_by_key, key);
    if (!section) {
        section = add_section(report, thread);
        g_hash_table_insert(report->sections_by_key, g_steal_pointer(&key), section);
    }
    g_hash_table_insert(adding->sections, (gpointer)thread, section);
    return section;
}

static void append_merged(GString *title, uint64_t merged, const char *one, const char *many)
{
    g_autofree char *count = cb_format_count(merged);
    g_string_append_printf(title, "%s short-lived %s", count, merged == 1 ? one : many);
}

static void append_thread(GString *title, const CbIdentity *who)
{
    if (who->n_ranks)
        g_string_append(title, "threads");
    else if (who->tid != 0)
        g_string_append_printf(title, "thread %" PRId64, who->tid);
    else if (who->merged_threads > 0)
        append_merged(title, who->merged_threads, "thread", "threads");
    else
        g_string_append(title, "unnumbered threads");
    if (who->thread_name && *who->thread_name)
        g_string_append_printf(title, " \"%s\"", who->thread_name);
    g_string_append(title, " of ");
}

static void append_process(GString *title, const CbIdentity *who)
{
    if (who->has_rank)
        g_string_append_printf(title, "rank %" PRId64 "%s", who->rank,
                               who->merged_processes > 0 ? ", " : "");
    if (who->n_ranks)
        g_string_append_printf(title, "%" PRIu64 " %sranks", who->n_ranks,
                               who->is_whole_job ? "" : "other ");
    else if (who->pid != 0)
        g_string_append_printf(title, "process %" PRId64, who->pid);
    else if (who->merged_processes > 0)
        append_merged(title, who->merged_processes, "process", "processes");
    else if (!who->has_rank)
        g_string_append(title, "unnumbered processes");
    if (who->program)
        g_string_append_printf(title, " (%s)", who->program);
}

char *cb_identity_title(const CbIdentity *who, gboolean with_file)
{
    g_autoptr(GString) title = g_string_new(NULL);
    if (who->by == CB_BY_THREAD)
        append_thread(title, who);
    if (who->by >= CB_BY_PROCESS || who->has_rank || who->n_ranks)
        append_process(title, who);
    else if (who->program)
        g_string_append_printf(title, "program %s", who->program);
    else
        g_string_append(title, who->by == CB_BY_RANK ? "without a rank" : "unnamed program");
    if (with_file && who->file)
        g_string_append_printf(title, " in %s", who->file);
    title->str[0] = g_ascii_toupper(title->str[0]);
    return cb_text_for_terminal(title->str);
}

/* ---- Rows and samples ---- */

/* A thread that reaches one name by several paths is still one thread. */
static void count_threads_by_name(Adding *adding, CbTreeNode *node, const CbRow *row)
{
    const CbPath *name = cb_report_name(adding->report, node->path);
    const CbGroup *values = adding->report->merge_values ? NULL : row->group;
    uint64_t *seen =
        &cb_profile_group_row(adding->seen_by_name, row->thread, name, values)->threads;
    if (row->metrics.threads > *seen) {
        node->costs[CB_COST_THREADS].self += row->metrics.threads - *seen;
        *seen = row->metrics.threads;
    }
}

static void add_thread_time(Adding *adding, CbTreeNode *node, const CbRow *row)
{
    CbReport *report = adding->report;
    gpointer place = NULL;
    if (!g_hash_table_lookup_extended(adding->places, row->thread, NULL, &place)) {
        place = GUINT_TO_POINTER(report->threads->len);
        g_hash_table_insert(adding->places, (gpointer)row->thread, place);
        const CbIdentity identity = identify(report, row->thread, CB_BY_THREAD);
        g_array_append_val(report->threads, identity);
    }
    cb_rank_times_add(report->thread_times, GPOINTER_TO_UINT(place), node, row->metrics.self_ns);
}

static const CbPath *find_path(Adding *adding, const CbThread *thread, const CbPath *origin,
                               const CbPath *path)
{
    if (adding->report->nest_threads)
        return cb_nesting_place(adding->nesting, thread, origin, path);
    return cb_path_copy(adding->paths, path);
}

static void add_outside(Adding *adding, const CbRow *row)
{
    CbSection *section = find_section(adding, row->thread);
    if (!section->outside_order)
        section->outside_order = ++adding->report->n_outside;
    cb_counters_merge(&section->outside.own.counters, &row->metrics.counters);
}

static void add_samples(Adding *adding, const CbProfile *profile)
{
    const GPtrArray *samples = cb_profile_contents(profile)->samples;
    CbReport *report = adding->report;
    g_autofree const CbFrame **frames = cb_profile_copy_frames(report->summary, profile);
    for (guint i = 0; i < samples->len; i++) {
        const CbSample *sample = samples->pdata[i];
        const CbSectionSample key = {.section = find_section(adding, sample->thread),
                                     .path = find_path(adding, sample->thread, NULL, sample->path),
                                     .stack = frames[sample->stack->index],
                                     .event = keep(report, sample->event)};
        CbSectionSample *sum = g_hash_table_lookup(report->found_samples, &key);
        if (!sum) {
            sum = cb_memdup(&key, sizeof key);
            g_hash_table_add(report->found_samples, sum);
            g_ptr_array_add(report->samples, sum);
        }
        sum->count += sample->count;
        sum->weight += sample->weight;
    }
}

static void add_row(Adding *adding, const CbRow *row)
{
    CbReport *report = adding->report;
    const CbGroup *values =
        report->merge_values ? NULL : cb_profile_group_like(report->summary, row->group);
    CbTreeNode *top = cb_tree_child(report->tree, find_section(adding, row->thread)->node,
                                    CB_LEVEL_VALUES, values);
    const CbPath *path = find_path(adding, row->thread, row->origin, row->path);
    CbTreeNode *node = cb_tree_region(report->tree, top, path);
    CbMetrics *sum = &node->figures->own;
    CbMetrics own = row->metrics;
    own.mpi = (CbMpiTimes){0}; /* those are kept by rank */
    cb_metrics_merge(sum, &own);
    cb_mpi_job_add(report->mpi, row, node);
    if (report->by < CB_BY_PROCESS) /* or each file has rows of its own */
        cb_intervals_note_open(report->intervals, sum, row->metrics.open);
    if (adding->seen_by_path) {
        uint64_t *seen =
            &cb_profile_group_row(adding->seen_by_path, row->thread, path, values)->threads;
        sum->threads -= MIN(*seen, row->metrics.threads);
        *seen = MAX(*seen, row->metrics.threads);
    }
    /* A row without ticks only has no split of its CPU time. */
    const uint32_t ticks = 1U << CB_METRIC_USER_TICKS | 1U << CB_METRIC_SYSTEM_TICKS;
    if (row->metrics.self_ns > 0)
        sum->unknown |= CB_OS_METRICS & ~ticks & ~row->metrics.measured;
    const CbProcess *process = row->thread->process;
    if (process->has_rank && process->rank >= 0 && report->by < CB_BY_RANK)
        cb_rank_times_add(report->rank_times, process->rank, node, row->metrics.self_ns);
    if (report->keep_threads)
        add_thread_time(adding, node, row);
    if (report->flat)
        count_threads_by_name(adding, node, row);
}

static CbTreeNode *find_team_node(const CbRow *row, const CbThread *leader, void *data)
{
    Adding *adding = data;
    CbReport *report = adding->report;
    const CbGroup *values =
        report->merge_values ? NULL : cb_profile_group_like(report->summary, row->group);
    CbTreeNode *top =
        cb_tree_child(report->tree, find_section(adding, leader)->node, CB_LEVEL_VALUES, values);
    return cb_tree_find_region(report->tree, top,
                               row->origin && row->path && !report->nest_threads
                                   ? cb_nesting_graft(adding->nesting, row->origin, row->path)
                                   : find_path(adding, leader, row->origin, row->path));
}

/* Apart, a process's threads have no one line that its spreads would be of. */
static void add_spreads(Adding *adding, const CbProfile *profile)
{
    CbReport *report = adding->report;
    const CbContents *from = cb_profile_contents(profile);
    cb_merged_ranks_begin_file(report->merged_ranks, profile, report->nest_threads);
    g_autoptr(GHashTable) threads = g_hash_table_new(NULL, NULL);
    for (guint i = from->threads->len; from->spreads->len && i-- > 0;) {
        CbThread *thread = from->threads->pdata[i];
        g_hash_table_insert(threads, (gpointer)thread->process, thread);
    }
    for (guint i = 0; i < from->spreads->len; i++) {
        const CbSpread *spread = from->spreads->pdata[i];
        const CbThread *thread = g_hash_table_lookup(threads, spread->process);
        if (!thread || (spread->path && report->by == CB_BY_THREAD))
            continue;
        CbTreeNode *node = find_section(adding, thread)->node;
        const CbGroup *values =
            report->merge_values ? NULL : cb_profile_group_like(report->summary, spread->group);
        if (spread->path)
            node = cb_tree_region(report->tree,
                                  cb_tree_child(report->tree, node, CB_LEVEL_VALUES, values),
                                  adding->paths[spread->path->index]);
        cb_merged_ranks_add(report->merged_ranks, spread, node);
    }
}

/* One file may hold several too, as when a script that was recorded starts them. A benchmark's runs
 * are of one command, and are meant to be added up. */
static void count_jobs(CbReport *report, const CbProfile *profile, const char *file)
{
    int64_t lowest = 0;
    cb_jobs_add(report->jobs, profile, file, NULL);
    if (cb_profile_rank(profile, &lowest) && g_hash_table_contains(report->ranks, &lowest))
        report->n_jobs = MAX(report->n_jobs, cb_jobs_count(report->jobs));

    const GPtrArray *rows = cb_profile_contents(profile)->rows;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < rows->len && !report->is_part_of_job; i++) {
        const CbRow *row = rows->pdata[i];
        const CbProcess *process = row->thread->process;
        if (!process->has_rank || process->run > 1 || !row->metrics.count ||
            !cb_path_is_mpi(row->path) || !g_str_has_prefix(row->path->name, "MPI_Init") ||
            !g_hash_table_add(seen, (gpointer)process))
            continue;
        gpointer rank = GSIZE_TO_POINTER(process->rank);
        const guint n = GPOINTER_TO_UINT(g_hash_table_lookup(report->inits, rank)) + 1;
        g_hash_table_insert(report->inits, rank, GUINT_TO_POINTER(n));
        report->n_jobs = MAX(report->n_jobs, n);
    }
}

void cb_report_add(CbReport *report, const CbProfile *profile, const char *file)
{
    const CbContents *from = cb_profile_contents(profile);
    g_autofree const CbPath **paths = cb_profile_copy_paths(report->summary, profile);
    g_autoptr(GHashTable) sections = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) images = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) leaders = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(CbNesting) nesting = cb_nesting_new(profile, report->summary);
    g_autoptr(CbProfile) seen_by_name = cb_profile_new();
    g_autoptr(CbProfile) seen_by_path =
        report->merge_values || report->nest_threads ? cb_profile_new() : NULL;
    Adding adding = {report, paths,   sections, places,       counted,
                     images, leaders, nesting,  seen_by_name, seen_by_path};

    g_ptr_array_add(report->files, g_strdup(file));
    add_summary(report, profile);
    count_jobs(report, profile, file);
    for (guint i = 0; i < from->rows->len; i++) {
        const CbRow *row = from->rows->pdata[i];
        if (row->origin && report->nest_threads) {
            CbRow nested = *row; /* its thread may have been counted for another origin */
            nested.metrics.threads = MAX(nested.metrics.threads, 1);
            add_row(&adding, &nested);
            continue;
        }
        if (!row->path)
            cb_mpi_job_add(report->mpi, row, NULL);
        if (row->path)
            add_row(&adding, row);
        else if (row->metrics.counters.n > 0)
            add_outside(&adding, row);
        else if (!row->origin) /* it ran, but too briefly for a sample */
            count_thread(&adding, row->thread);
    }
    cb_teams_add(report->teams, profile, find_team_node, &adding);
    add_samples(&adding, profile);
    add_spreads(&adding, profile);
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

/* ---- Warnings ---- */

static void warn_of_sum(const CbReport *report, GPtrArray *warnings)
{
    g_autoptr(GArray) regions = g_array_new(FALSE, FALSE, sizeof(CbRegionMetrics));
    CbRecordedSum sum = {regions, report->n_outside > 0, report->samples->len > 0, 0};
    for (guint i = 0; i < report->tree->nodes->len; i++) {
        const CbTreeNode *node = cb_tree_node(report->tree, i);
        if (node->level == CB_LEVEL_REGION)
            g_array_append_vals(regions, &(CbRegionMetrics){node->path, &node->figures->own}, 1);
    }
    for (guint i = 0; i < report->samples->len; i++)
        sum.n_samples += ((const CbSectionSample *)report->samples->pdata[i])->count;
    g_auto(GStrv) of_sum = cb_summary_warnings(report->summary, &sum);
    cb_append_strv(warnings, of_sum);
}

static void warn_of_ranks(const CbReport *report, GPtrArray *warnings)
{
    if (report->n_jobs > 1 && report->by < CB_BY_PROCESS)
        cb_warnings_add(
            warnings,
            "These are %u jobs, added up, so nothing here compares ranks; report one job "
            "by itself, or compare them with `cali-bpf diff`.",
            report->n_jobs);
    if (report->merged_ranks->misfits_some)
        cb_warnings_add(warnings,
                        "%" PRIu64 " ranks were added up in the program, so figures over ranks are "
                        "known only for one job, with its own groups and nesting.",
                        report->merged_ranks->n_merged);
    const CbMeta *size = cb_report_meta(report, "world_size");
    /* In a job's own file, a rank that made no mark is not missing. */
    const uint64_t n_reduced = cb_profile_number(report->summary, CB_META_REDUCED);
    const uint64_t n_ranks = MAX(cb_report_n_ranks(report), n_reduced);
    if (!size || size->text || n_ranks == 0 || n_ranks >= size->number)
        return;
    g_autofree char *sentence = g_strdup_printf(
        CB_SOME_RANKS "%s.", n_ranks, size->number,
        n_reduced ? CB_OTHERS_HAD_NONE : "`cali-bpf report FILE...` merges the ranks' recordings");
    if (!g_ptr_array_find_with_equal_func(cb_profile_contents(report->summary)->notes, sentence,
                                          g_str_equal, NULL))
        g_ptr_array_add(warnings, g_strdup(sentence));
}

GStrv cb_report_warnings(const CbReport *report)
{
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    guint n_programs = g_hash_table_size(report->builds_by_program);
    if (report->by < CB_BY_PROCESS && report->by != CB_BY_PROGRAM && n_programs > 1)
        cb_warnings_add(
            warnings,
            "The regions of %u different programs are merged; --by program keeps them apart.",
            n_programs);

    g_autoptr(GList) programs =
        g_list_sort(g_hash_table_get_keys(report->builds_by_program), (GCompareFunc)strcmp);
    for (const GList *item = programs; item && report->by < CB_BY_PROCESS; item = item->next) {
        guint n_builds =
            g_hash_table_size(g_hash_table_lookup(report->builds_by_program, item->data));
        if (n_builds < 2)
            continue;
        g_autofree char *name = cb_text_for_terminal(item->data);
        cb_warnings_add(warnings,
                        "%u different builds named %s are merged; --by process keeps them apart.",
                        n_builds, name);
    }

    warn_of_ranks(report, warnings);
    cb_coverage_add_warnings(report->coverage, warnings);
    warn_of_sum(report, warnings);
    return cb_take_strv(warnings);
}
