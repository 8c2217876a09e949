#include "tools/collector/results.h"

#include "loader/base/text.h"
#include "loader/tables/polling.h"
#include "tools/collector/mailbox.h"
#include "tools/session/end_report.h"
#include "tools/session/output/file_names.h"
#include "tools/session/output/stamp.h"
#include "tools/session/output/trace.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* ---- The files and reports ---- */

/* Only a trace keeps descriptors open, which the program could close or run short of. */
struct CbOutputs {
    const CbConfig *config;
    char *directory;
    CbRanks *ranks;        /* NULL for the job's */
    GHashTable *job_files; /* the absolute names of those that have been written */
    char *recording;       /* NULL if there is none */
    GPtrArray *reports;    /* their destinations */
    CbOutput *trace_output;
    CbTrace *trace;
    pid_t pid;
    const CbTerminal *streams;
    gboolean trace_is_described, trace_has_totals;
};

/* ".%p" goes before the extension. */
static char *with_pid(const char *pattern)
{
    const char *base = strrchr(pattern, '/') ? strrchr(pattern, '/') + 1 : pattern;
    const char *dot = *base ? strchr(base + 1, '.') : NULL;
    const int length = (int)(dot ? (size_t)(dot - pattern) : strlen(pattern));
    return g_strdup_printf("%.*s.%%p%s", length, pattern, pattern + length);
}

static char *file_name(const char *pattern, CbRank rank, pid_t pid, gboolean is_child)
{
    g_autofree char *own = is_child && !strstr(pattern, "%p") ? with_pid(pattern) : NULL;
    return cb_rank_file_name(own ? own : pattern, rank, pid, rank.known);
}

/* The program may have changed its directory since the start. */
static char *place_of(const CbOutputs *outputs, const char *name)
{
    g_autofree char *directory = g_get_current_dir();
    return cb_output_is_stream(name) || g_path_is_absolute(name) ||
                   g_str_equal(directory, outputs->directory)
               ? g_strdup(name)
               : g_build_filename(outputs->directory, name, NULL);
}

static CbOutput *open_file(const CbOutputs *outputs, const char *name, GError **error)
{
    const CbCaller caller = cb_caller();
    g_autofree char *place = place_of(outputs, name);
    return cb_output_reserve(place, outputs->pid, caller.uid, caller.gid, error);
}

static gboolean check_files(CbOutputs *outputs, GError **error)
{
    for (guint i = 0; i < outputs->reports->len; i++) {
        const char *name = outputs->reports->pdata[i];
        if (g_strcmp0(name, outputs->recording) == 0)
            return cb_fail(error, "the report and the recording cannot both be %s; name them apart",
                           name);
        g_autoptr(CbOutput) file =
            cb_output_is_stream(name) ? NULL : open_file(outputs, name, error);
        if (!file && !cb_output_is_stream(name))
            return FALSE;
    }
    if (!outputs->recording)
        return TRUE;
    g_autoptr(CbOutput) file = open_file(outputs, outputs->recording, error);
    if (!file || !outputs->config->trace)
        return file != NULL;
    outputs->trace_output = g_steal_pointer(&file);
    outputs->trace = cb_trace_open(outputs->trace_output, outputs->ranks, error);
    if (outputs->trace)
        cb_trace_write_directly(outputs->trace);
    return outputs->trace != NULL;
}

void cb_outputs_free(CbOutputs *outputs)
{
    if (!outputs)
        return;
    cb_trace_free(outputs->trace);
    cb_output_free(outputs->trace_output);
    cb_ranks_free(outputs->ranks);
    g_hash_table_unref(outputs->job_files);
    g_ptr_array_unref(outputs->reports);
    g_free(outputs->recording);
    g_free(outputs->directory);
    g_free(outputs);
}

/* Fixes their names, and checks that they can be written. A forked child's get its pid. */
CbOutputs *cb_outputs_open(const CbConfig *config, const CbResultsOwner *owner, GError **error)
{
    const pid_t pid = owner->pid;
    cb_stamp_write_for(pid);
    const CbRank rank =
        getauxval(AT_SECURE) || owner->is_job ? (CbRank){0} : cb_rank_of(pid, environ);
    CbOutputs *outputs = g_new(CbOutputs, 1);
    *outputs =
        (CbOutputs){config,
                    g_strdup(owner->directory),
                    owner->is_job ? NULL : cb_ranks_new(rank),
                    .job_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    .reports = g_ptr_array_new_with_free_func(g_free),
                    .pid = pid,
                    .streams = owner->streams};
    if (owner->is_job ? cb_config_records_for_job(config) : config->records) {
        g_autofree char *usual = cb_job_default_name(pid, rank.size != 1 ? rank.job : 0);
        outputs->recording = config->output ? file_name(config->output, rank, pid, owner->is_child)
                                            : file_name(usual, rank, pid, FALSE);
    }
    for (guint i = 0; i < config->reports->len; i++) {
        const char *name = ((const CbConfigReport *)config->reports->pdata[i])->output;
        g_ptr_array_add(outputs->reports, cb_output_is_stream(name)
                                              ? g_strdup(name)
                                              : file_name(name, rank, pid, owner->is_child));
    }
    if (owner->is_job || check_files(outputs, error))
        return outputs;
    cb_outputs_free(outputs);
    return NULL;
}

static CbOutputPart part_of_recording(const CbOutputs *outputs)
{
    return cb_config_records_for_job(outputs->config) ? CB_PART_JOB_FILES : CB_PART_OWN;
}

static CbOutputPart part_of_report(const CbConfigReport *report)
{
    return !cb_config_report_is_for_job(report)  ? CB_PART_OWN
           : cb_output_is_stream(report->output) ? CB_PART_JOB_STREAMS
                                                 : CB_PART_JOB_FILES;
}

CbOutputPart cb_job_parts(const CbConfig *config)
{
    CbOutputPart parts = cb_config_records_for_job(config) ? CB_PART_JOB_FILES : CB_PART_OWN;
    for (guint i = 0; i < config->reports->len; i++)
        parts |= part_of_report(config->reports->pdata[i]);
    return parts & CB_PART_JOB;
}

static void note_job_file(CbOutputs *outputs, CbOutputPart part, const CbOutput *file)
{
    char *name = part == CB_PART_JOB_FILES && file ? realpath(cb_output_path(file), NULL) : NULL;
    if (name)
        g_hash_table_add(outputs->job_files, g_strdup(name));
    free(name);
}

gboolean cb_outputs_have_written(const CbOutputs *outputs, const char *name)
{
    return g_hash_table_contains(outputs->job_files, name);
}

static gboolean write_recording(CbOutputs *outputs, CbProfile *profile, int verbosity,
                                GError **error)
{
    if (!outputs->recording)
        return TRUE;
    outputs->trace_has_totals = TRUE;
    g_autoptr(CbOutput) file =
        outputs->trace ? NULL : open_file(outputs, outputs->recording, error);
    if (outputs->trace ? !cb_trace_finish(outputs->trace, profile, error)
                       : !file || !cb_output_write_profile(file, profile, error))
        return FALSE;
    g_autofree char *count =
        outputs->trace ? cb_format_count_of(cb_trace_records(outputs->trace), "record", "records")
                       : cb_format_count_of(cb_profile_health(profile)->marks, "mark", "marks");
    const CbOutput *written = file ? file : outputs->trace_output;
    note_job_file(outputs, part_of_recording(outputs), written);
    cb_say_if_renamed(written);
    if (verbosity > 0)
        cb_say_wrote(cb_output_path(written), count);
    return TRUE;
}

static gboolean print_reports(CbOutputs *outputs, const CbProfile *profile, CbOutputPart part,
                              gboolean to_streams, GError **error)
{
    g_autoptr(GPtrArray) reports =
        g_ptr_array_new_with_free_func((GDestroyNotify)cb_end_report_free);
    for (guint i = 0; i < outputs->reports->len; i++) {
        if (!(part & part_of_report(outputs->config->reports->pdata[i])) ||
            (!to_streams && cb_output_is_stream(outputs->reports->pdata[i])))
            continue;
        g_autofree char *place = place_of(outputs, outputs->reports->pdata[i]);
        CbEndReport *report =
            cb_end_report_open(outputs->config->reports->pdata[i], place, outputs->pid, error);
        if (!report)
            return FALSE;
        g_ptr_array_add(reports, report);
    }
    if (!cb_end_reports_print(reports, profile, program_invocation_short_name, outputs->streams,
                              error))
        return FALSE;
    for (guint i = 0; i < reports->len; i++)
        note_job_file(outputs, part_of_report(cb_end_report_wanted(reports->pdata[i])),
                      cb_end_report_file(reports->pdata[i]));
    return TRUE;
}

gboolean cb_outputs_write(CbOutputs *outputs, CbProfile *profile, CbOutputPart part, int verbosity,
                          GError **error)
{
    if (outputs->ranks)
        cb_ranks_apply(outputs->ranks, profile);
    const CbOutputPart of_recording = part_of_recording(outputs);
    const gboolean stands_in = part == CB_PART_MEANWHILE && of_recording != CB_PART_OWN;
    const gboolean recorded = !(part & of_recording) ||
                              write_recording(outputs, profile, stands_in ? 0 : verbosity, error);
    return print_reports(outputs, profile, part, TRUE, recorded ? error : NULL) && recorded;
}

gboolean cb_outputs_have_files(const CbOutputs *outputs)
{
    gboolean any = outputs->recording != NULL;
    for (guint i = 0; i < outputs->reports->len; i++)
        any |= !cb_output_is_stream(outputs->reports->pdata[i]);
    return any;
}

/* A trace without totals is read by its events. One that has some must be given newer ones. */
static void write_trace_so_far(CbOutputs *outputs, const CbProfile *profile)
{
    if (outputs->trace_has_totals) {
        cb_trace_finish(outputs->trace, profile, NULL);
        return;
    }
    if (!outputs->trace_is_described) {
        cb_trace_describe(outputs->trace, profile);
        cb_output_preview(outputs->trace_output);
        outputs->trace_is_described = TRUE;
    }
    cb_trace_flush(outputs->trace, NULL);
}

void cb_outputs_write_checkpoint(CbOutputs *outputs, CbProfile *profile, CbOutputPart part)
{
    cb_ranks_apply(outputs->ranks, profile);
    g_autoptr(CbOutput) file =
        outputs->recording && !outputs->trace && part & part_of_recording(outputs)
            ? open_file(outputs, outputs->recording, NULL)
            : NULL;
    if (file && cb_output_write_profile(file, profile, NULL))
        note_job_file(outputs, part_of_recording(outputs), file);
    if (outputs->trace)
        write_trace_so_far(outputs, profile);
    print_reports(outputs, profile, part, FALSE, NULL);
}

void cb_outputs_flush_stdout(const CbConfig *config)
{
    for (guint i = 0; i < config->reports->len; i++) {
        /* A thread may be holding the stream for good. */
        if (cb_output_is_stream(((const CbConfigReport *)config->reports->pdata[i])->output) &&
            ftrylockfile(stdout) == 0) {
            fflush(stdout);
            funlockfile(stdout);
        }
    }
}

/* ---- From the arena to those ---- */

/* Threads that have ended wait for so many others, since each harvest goes through all. */
#define ENDED_THREADS_PER_HARVEST 64

/* Without repeats; NULL if it is empty. */
static char **list_of(const GPtrArray *names)
{
    char **list = names->len ? g_new0(char *, names->len + 1) : NULL;
    for (guint i = 0, n = 0; i < names->len; i++)
        if (!g_strv_contains((const char *const *)list, names->pdata[i]))
            list[n++] = names->pdata[i];
    return list;
}

gboolean cb_results_plan(CbRecordOptions *options, const CbConfig *config, GError **error)
{
    *options = (CbRecordOptions){.in_process = TRUE,
                                 .cpu_times = config->cpu_times,
                                 .every_thread = config->memory || config->io || config->sample_hz,
                                 .sampling.hz = config->sample_hz,
                                 .counters = {.io = config->io, .memory = config->memory},
                                 .include = list_of(config->include),
                                 .exclude = list_of(config->exclude),
                                 .group_by = list_of(config->group_by),
                                 .trace_sink = &cb_trace_sink,
                                 .trace = config->trace ? (CbTrace *)config : NULL};
    return !options->group_by || g_strv_length(options->group_by) <= CB_MAX_GROUP_BY ||
           cb_fail(error, "rows can be grouped by up to %d attributes; a trace has them all",
                   CB_MAX_GROUP_BY);
}

void cb_results_clear_plan(CbRecordOptions *options)
{
    g_free(options->include);
    g_free(options->exclude);
    g_free(options->group_by);
}

gboolean cb_results_open(CbResults *results, const CbConfig *config, const CbResultsOwner *owner,
                         GError **error)
{
    if (!(results->outputs = cb_outputs_open(config, owner, error)))
        return FALSE;
    results->options.trace = results->outputs->trace;
    results->part = CB_PART_ALL;
    cb_table_reader_init(&results->reader, &results->arena.tables, &results->options);
    cb_table_reader_describe(&results->reader, owner->pid, "self");
    return TRUE;
}

void cb_results_clear(CbResults *results)
{
    g_clear_pointer(&results->taken, cb_profile_free);
    cb_table_reader_clear(&results->reader);
    cb_arena_clear(&results->arena);
    g_clear_pointer(&results->outputs, cb_outputs_free);
}

gboolean cb_results_threads_ended(CbResults *results, uint64_t threads)
{
    const uint64_t retirements =
        __atomic_load_n(&results->arena.tables.control->retirements, __ATOMIC_RELAXED);
    if (retirements - results->harvested_retirements < threads)
        return FALSE;
    results->harvested_retirements = retirements;
    return TRUE;
}

void cb_results_poll(CbResults *results)
{
    cb_arena_receive(&results->arena);
    if (cb_results_threads_ended(results, ENDED_THREADS_PER_HARVEST))
        cb_harvest_collect(results->reader.harvest, FALSE);
}

uint64_t cb_results_take(CbResults *results, uint64_t now_ns, uint64_t duration_ns)
{
    cb_profile_free(results->taken);
    results->taken = cb_table_reader_profile(&results->reader, now_ns, !now_ns);
    cb_profile_set_number(results->taken, "duration_ns", duration_ns);
    cb_polling_describe(&results->arena, results->taken);
    if (results->outputs)
        cb_adapters_note(results->outputs->config->adapters, results->taken);
    if (results->options.sampling.hz && !results->arena.header->sampling.tick_ns)
        cb_profile_add_note(
            results->taken,
            "No samples were taken: " CB_WRITER_FILE
            ", which unwinds them, could not be started; use `cali-bpf run --sample`.");
    return cb_profile_health(results->taken)->marks;
}

gboolean cb_results_write(CbResults *results, int verbosity, GError **error)
{
    results->written = TRUE;
    results->written_marks = cb_profile_health(results->taken)->marks;
    return cb_outputs_write(results->outputs, results->taken, results->part, verbosity, error);
}

void cb_results_list_stand_ins(const CbResults *results, GString *names)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, results->outputs->job_files);
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_string_append_len(names, name, (gssize)strlen(name) + 1);
}

void cb_results_complete_trace(CbResults *results, int verbosity)
{
    g_autoptr(GError) error = NULL;
    if (!results->written || !results->options.trace ||
        cb_profile_health(results->taken)->marks == results->written_marks)
        return;
    cb_ranks_apply(results->outputs->ranks, results->taken);
    if (!write_recording(results->outputs, results->taken, verbosity, &error))
        cb_say("%s", error->message);
}
