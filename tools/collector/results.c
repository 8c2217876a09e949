#include "tools/collector/results.h"

#include "loader/base/text.h"
#include "loader/tables/polling.h"
#include "tools/recipes/measurements.h"
#include "tools/session/output/stamp.h"
#include "tools/session/output/trace.h"
#include "tools/session/output/trace_style.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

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
                                 .group_by = list_of(config->group_by),
                                 .monitors = &config->monitors,
                                 .trace_sink = &cb_trace_sink,
                                 .trace = config->trace ? (CbTrace *)config : NULL};
    cb_config_add_counters(config, &options->counters);
    if (options->counters.n_events > 0) {
        options->every_thread = TRUE;
        cb_counter_list_find_missing(&options->counters, TRUE, NULL);
    }
    if (config->trace_spec)
        cb_trace_style_plan(config->trace_spec, options);
    return !options->group_by || g_strv_length(options->group_by) <= CB_MAX_GROUP_BY ||
           cb_fail(error, "rows can be grouped by up to %d attributes; a trace has them all",
                   CB_MAX_GROUP_BY);
}

void cb_results_clear_plan(CbRecordOptions *options)
{
    g_free(options->group_by);
}

static gboolean open_trace(CbResults *results, GError **error)
{
    GError *failure = NULL;
    results->trace_output = cb_destinations_take_trace(results->destinations, &failure);
    if (failure) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    results->trace_has_name = results->trace_output != NULL;
    if (!results->trace_output)
        results->trace_output = cb_output_new_scratch();
    CbTrace *trace =
        cb_trace_open_for(results->config, results->trace_output, results->ranks, error);
    if (trace)
        cb_trace_write_directly(trace);
    if (trace && (results->running_query = cb_running_query_new(results->config)))
        cb_trace_divert(trace, cb_running_query_add, results->running_query);
    return (results->options.trace = trace) != NULL;
}

static void close_outputs(CbResults *results)
{
    if (!results->config)
        return;
    cb_destinations_drop_checkpoints(results->destinations, CB_PART_ALL);
    g_clear_pointer(&results->options.trace, cb_trace_free);
    g_clear_pointer(&results->trace_output, cb_output_free);
    g_clear_pointer(&results->running_query, cb_running_query_free);
    g_clear_pointer(&results->destinations, cb_destinations_free);
    g_clear_pointer(&results->ranks, cb_ranks_free);
    results->config = NULL;
}

gboolean cb_results_open(CbResults *results, const CbConfig *config, CbOwner owner, GError **error)
{
    cb_stamp_write_for(owner.pid);
    owner.rank = getauxval(AT_SECURE) ? (CbRank){0} : cb_rank_of(owner.pid, environ);
    owner.keeps_ranks_apart = owner.rank.known;
    owner.tells_losses = TRUE;
    results->config = config;
    results->options.trace = NULL;
    results->ranks = cb_ranks_new(owner.rank);
    results->destinations = cb_destinations_new(&owner);
    gboolean ok = TRUE;
    for (guint i = 0; ok && i < config->outputs->len; i++)
        ok = cb_destinations_add(results->destinations, config->outputs->pdata[i], TRUE, error);
    if (!ok || (config->trace && !open_trace(results, error))) {
        close_outputs(results);
        return FALSE;
    }
    results->part = CB_PART_ALL;
    cb_table_reader_init(&results->reader, &results->arena.tables, &results->options);
    cb_table_reader_describe(&results->reader, owner.pid, "self");
    return TRUE;
}

void cb_results_clear(CbResults *results)
{
    g_clear_pointer(&results->taken, cb_profile_free);
    cb_table_reader_clear(&results->reader);
    cb_arena_clear(&results->arena);
    close_outputs(results);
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
    if (results->config) {
        cb_adapters_note(results->config->adapters, results->taken);
        cb_config_note_missing_events(results->config, results->taken);
    }
    if (results->options.sampling.hz && !results->arena.header->sampling.tick_ns)
        cb_profile_add_note(
            results->taken,
            "No samples were taken: " CB_WRITER_FILE
            ", which unwinds them, could not be started; use `cali-bpf run --sample`.");
    if (results->options.readings & CB_READS_STACKS && results->arena.tables.is_own)
        cb_profile_add_note(results->taken, "The trace has no call paths: " CB_WRITER_FILE
                                            ", which unwinds them, could not be started.");
    return cb_profile_health(results->taken)->marks;
}

/* ---- Writing ---- */

GHashTable *cb_context_parse(const char *context)
{
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    while (*context) {
        const char *value = context + strlen(context) + 1;
        g_hash_table_insert(values, g_strdup(context), g_strdup(value));
        context = value + strlen(value) + 1;
    }
    return values;
}

/* A flush that only borrows its profile. */
typedef CbFlush LentFlush;

static void free_lent_flush(LentFlush *flush)
{
    flush->profile = NULL;
    cb_flush_free(flush);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LentFlush, free_lent_flush)

static LentFlush *lend(const CbResults *results, CbProfile *profile)
{
    cb_ranks_apply(results->ranks, profile);
    CbFlush *flush = cb_flush_new(profile);
    flush->has_mpi = cb_profile_meta(profile, CB_META_RANK_SOURCE) != NULL;
    flush->trace = results->trace_output ? cb_output_stream_path(results->trace_output) : NULL;
    if (results->running_query && cb_trace_flush(results->options.trace, NULL))
        flush->summed = cb_running_query_dump(results->running_query);
    flush->context = cb_context_parse(results->context);
    return flush;
}

static gboolean finish_trace(CbResults *results, int verbosity, GError **error)
{
    results->trace_has_totals = TRUE;
    if (!cb_trace_finish(results->options.trace, results->taken, error))
        return FALSE;
    cb_say_if_renamed(results->trace_output);
    g_autofree char *count =
        cb_format_count_of(cb_trace_records(results->options.trace), "record", "records");
    if (verbosity > 0 && results->trace_has_name)
        cb_say_wrote(cb_output_path(results->trace_output), count);
    return TRUE;
}

gboolean cb_results_write(CbResults *results, int verbosity, GError **error)
{
    results->written = TRUE;
    results->written_marks = cb_profile_health(results->taken)->marks;
    g_autoptr(LentFlush) flush = lend(results, results->taken);
    const gboolean traced = !results->options.trace || finish_trace(results, verbosity, error);
    /* What waits for MPI_Finalize must not be lost if the whole job is killed. */
    if (results->part == CB_PART_MEANWHILE)
        cb_destinations_write_checkpoint(results->destinations, flush, CB_PART_JOB_STREAMS);
    const gboolean written = cb_destinations_write(results->destinations, flush, results->part,
                                                   verbosity, traced ? error : NULL);
    if (results->trace_has_name)
        cb_destinations_tell_losses(results->destinations, results->taken, results->part);
    return written && traced;
}

gboolean cb_results_write_unreported(CbResults *results, CbProfile *profile, GError **error)
{
    g_autoptr(LentFlush) flush = lend(results, profile);
    return cb_destinations_write(results->destinations, flush, CB_PART_JOB_STREAMS, 0, error);
}

void cb_results_complete_trace(CbResults *results, int verbosity)
{
    g_autoptr(GError) error = NULL;
    if (!results->written || !results->trace_has_name ||
        cb_profile_health(results->taken)->marks == results->written_marks)
        return;
    cb_ranks_apply(results->ranks, results->taken);
    if (!finish_trace(results, verbosity, &error))
        cb_say("%s", error->message);
}

char *cb_results_validate(CbResults *results, int verbosity)
{
    CbTrace *trace = results->config ? results->options.trace : NULL;
    g_auto(GStrv) errors = trace ? cb_trace_validate(trace, results->taken) : NULL;
    GString *lines = g_string_new(NULL);
    for (char **error = errors; errors && *error; error++) {
        g_autofree char *safe = cb_text_for_terminal(*error);
        g_string_append_printf(lines, "%s\n", safe);
    }
    if (errors && (*errors || verbosity > 0))
        g_string_append(lines, *errors ? "Annotation nesting errors found"
                                       : "No annotation nesting errors found");
    return g_string_free(lines, FALSE);
}

gboolean cb_results_have_files(const CbResults *results)
{
    return results->trace_has_name || cb_destinations_have_files(results->destinations);
}

/* A trace without totals is read by its events. One that has some must be given newer ones. */
static void write_trace_so_far(CbResults *results)
{
    if (results->trace_has_totals) {
        cb_trace_finish(results->options.trace, results->taken, NULL);
        return;
    }
    if (!results->trace_is_described) {
        cb_trace_describe(results->options.trace, results->taken);
        cb_output_preview(results->trace_output);
        results->trace_is_described = TRUE;
    }
    cb_trace_flush(results->options.trace, NULL);
}

void cb_results_write_checkpoint(CbResults *results)
{
    g_autoptr(LentFlush) flush = lend(results, results->taken);
    if (results->trace_has_name)
        write_trace_so_far(results);
    cb_destinations_write_checkpoint(results->destinations, flush, results->part);
}

void cb_outputs_flush_stdout(const CbConfig *config)
{
    for (guint i = 0; i < config->outputs->len; i++) {
        /* A thread may be holding the stream for good. */
        if (cb_stream_of(config->outputs->pdata[i]) >= 0 && ftrylockfile(stdout) == 0) {
            fflush(stdout);
            funlockfile(stdout);
        }
    }
}

/* ---- For the job ---- */

void cb_results_set_part(CbResults *results, CbOutputPart part, GString *names)
{
    results->part = part;
    if (part == CB_PART_OWN)
        cb_destinations_drop_checkpoints(results->destinations, CB_PART_JOB);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, cb_destinations_job_files(results->destinations));
    for (gpointer name; g_hash_table_iter_next(&iterator, &name, NULL);)
        g_string_append_len(names, name, (gssize)strlen(name) + 1);
}

gboolean cb_results_report(CbResults *results, guint spec, const char *query, GString *text,
                           GError **error)
{
    const GPtrArray *specs = results->config->specs;
    g_autoptr(LentFlush) flush = lend(results, results->taken);
    return (!results->options.trace || cb_trace_flush(results->options.trace, error)) &&
           cb_spec_report(specs->pdata[spec % specs->len], query, flush, text, error);
}

GBytes *cb_results_traced(CbResults *results, guint output)
{
    const GPtrArray *outputs = results->config->outputs;
    if (output >= outputs->len || !cb_config_output_reads_trace(outputs->pdata[output]) ||
        !results->options.trace)
        return NULL;
    g_autoptr(LentFlush) flush = lend(results, results->taken);
    const CbConfigOutput *wanted = outputs->pdata[output];
    return cb_trace_flush(results->options.trace, NULL)
               ? cb_section_partial(wanted->sections->pdata[0], wanted, flush)
               : NULL;
}
