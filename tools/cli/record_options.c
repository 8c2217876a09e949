#include "tools/cli/record_options.h"

#include "loader/probes/request.h"
#include "tools/cli/sample_options.h"

#include <stdio.h>

#define MOST_PATHS 10000000
#define MOST_THREADS 1000000

static void log_to_stderr(const char *format, va_list arguments)
{
    vfprintf(stderr, format, arguments);
}

gboolean cb_parse_limit(const char *option, const char *text, guint64 most, uint32_t *limit,
                        GError **error)
{
    guint64 value = *limit;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, most, &value, NULL))
        return cb_fail_usage(error,
                             "%s takes a whole number from 1 to %" G_GUINT64_FORMAT ", not '%s'",
                             option, most, text);
    *limit = (uint32_t)value;
    return TRUE;
}

static gboolean parse_trace_buffer(const char *text, CbRecordArguments *arguments, GError **error)
{
    guint64 size_mb = CB_DEFAULT_TRACE_BUFFER_MB;
    if (text &&
        (!g_ascii_string_to_unsigned(text, 10, 8, 1024, &size_mb, NULL) || size_mb & (size_mb - 1)))
        return cb_fail_usage(
            error, "--trace-buffer takes megabytes, a power of two from 8 to 1024, not '%s'", text);
    if (text && !arguments->trace)
        return cb_fail_usage(error, "--trace-buffer goes with --trace");
    arguments->record.trace_buffer_mb = (uint32_t)size_mb;
    return TRUE;
}

/* Drops repeats, in place. */
static gboolean check_group_by(char **names, GError **error)
{
    size_t n = 0;
    for (char **at = names; at && *at; at++) {
        char *name = g_steal_pointer(at);
        if (g_strv_contains((const char *const *)names, name))
            g_free(name);
        else
            names[n++] = name;
    }
    if (n > 0 && g_strv_contains((const char *const *)names, ""))
        return cb_fail_usage(
            error, "--group-by takes an attribute's name, such as solver or iteration#LOOP");
    return n <= CB_MAX_GROUP_BY ||
           cb_fail_usage(error,
                         "--group-by takes up to %d attributes, not %zu; --trace records them all",
                         CB_MAX_GROUP_BY, n);
}

static gboolean parse_probes(char **functions, char **pairs, CbRecordOptions *record,
                             GError **error)
{
    if (!functions && !pairs)
        return TRUE;
    record->every_thread = TRUE;
    record->probes = cb_probe_request_new(functions, pairs, error);
    return record->probes != NULL;
}

static gboolean parse_counters(char **lists, CbRecordOptions *record, GError **error)
{
    for (; lists && *lists; lists++) {
        record->every_thread = TRUE;
        if (!cb_counter_list_add(&record->counters, *lists, error)) {
            g_prefix_error(error, "--counters: ");
            return FALSE;
        }
    }
    return TRUE;
}

static void extend(char ***list, const GPtrArray *more)
{
    if (more->len == 0)
        return;
    guint n = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, n + more->len + 1);
    for (guint i = 0; i < more->len; i++)
        (*list)[n++] = g_strdup(more->pdata[i]);
    (*list)[n] = NULL;
}

static gboolean apply_config(char **given, CbRecordArguments *arguments, GError **error)
{
    if (!given)
        return TRUE;
    if (given[1])
        return cb_fail_usage(error,
                             "give --config once; recipes go in one list, with commas between");
    g_auto(GStrv) environment = g_get_environ();
    const CbConfig *config = arguments->config = cb_config_load(*given, environment, error);
    if (!config) {
        g_prefix_error(error, "--config: ");
        return FALSE;
    }
    arguments->trace |= config->trace;
    arguments->record.cpu_times |= config->cpu_times;
    if (!arguments->output)
        arguments->output = g_strdup(config->output);
    extend(&arguments->record.include, config->include);
    extend(&arguments->record.exclude, config->exclude);
    extend(&arguments->record.group_by, config->group_by);
    return TRUE;
}

gboolean cb_parse_record_options(const CbUsage *usage, const GOptionEntry *own, int *argc,
                                 char ***argv, CbRecordArguments *arguments, GError **error)
{
    CbRecordOptions *record = &arguments->record;
    g_autofree char *marks = NULL;
    g_autofree char *collector = NULL;
    g_autofree char *max_paths = NULL;
    g_autofree char *max_threads = NULL;
    g_autofree char *trace_buffer = NULL;
    g_auto(GStrv) config = NULL;
    g_auto(GStrv) counters = NULL;
    g_auto(GStrv) functions = NULL;
    g_auto(GStrv) pairs = NULL;
    g_auto(CbSampleOptions) samples = {0};
    gboolean verbose = FALSE;
    const GOptionEntry shared[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->output,
         "Write the recording here, compressed if the name ends in .gz; %r is the rank, %h the "
         "host",
         "FILE"},
        {"collector", 0, 0, G_OPTION_ARG_FILENAME, &collector,
         "bpf or in-process; with auto, the default, run takes the second if it lacks privilege",
         "WHICH"},
        {"cpu-times", 0, 0, G_OPTION_ARG_NONE, &record->cpu_times,
         "Have the in-process collector measure user and system time, as BPF always does", NULL},
        {"marks", 0, 0, G_OPTION_ARG_FILENAME, &marks,
         "auto (the default) or direct: whether marks share a trap, or each has its own", "MODE"},
        {"include", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &record->include,
         "Record only the regions whose name matches; may be repeated", "GLOB"},
        {"exclude", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &record->exclude,
         "Leave out the regions whose name matches; may be repeated", "GLOB"},
        {"group-by", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &record->group_by,
         "Keep rows apart by this attribute's value; may be repeated", "ATTRIBUTE"},
        {"trace", 0, 0, G_OPTION_ARG_NONE, &arguments->trace,
         "Also record every begin, end and set", NULL},
        {"trace-buffer", 0, 0, G_OPTION_ARG_FILENAME, &trace_buffer,
         "Room for events that wait to be written (" G_STRINGIFY(CB_DEFAULT_TRACE_BUFFER_MB) ")",
         "MB"},
        {"func", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions,
         "Make the program's or a library's functions regions; may be repeated", "[LIB:]GLOB"},
        {"usdt", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &pairs,
         "Make regions of a preset's probes (postgresql, python, caliper, or a file), or of "
         "PROVIDER:BEGIN,END[,name=argN]; may be repeated",
         "PROBES"},
        {"counters", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &counters,
         "Also count these in each region: perf's events, syscalls, io, memory", "LIST"},
        {"config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &config,
         "Caliper's recipes, such as runtime-report, or a key file of profiles",
         "NAME|FILE[:PROFILE]"},
        {"no-children", 0, 0, G_OPTION_ARG_NONE, &record->no_children,
         "Do not follow child processes", NULL},
        {"max-paths", 0, 0, G_OPTION_ARG_FILENAME, &max_paths,
         "Room for this many call paths, summed over live threads (" G_STRINGIFY(
             CB_DEFAULT_MAX_PATHS) ")",
         "N"},
        {"max-threads", 0, 0, G_OPTION_ARG_FILENAME, &max_threads,
         "Room for this many live threads (" G_STRINGIFY(CB_DEFAULT_MAX_THREADS) ")", "N"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &verbose,
         "Show the messages of libbpf and of the kernel's verifier", NULL},
    };
    g_autoptr(GArray) options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own && own->long_name; own++)
        g_array_append_vals(options, own, 1);
    g_array_append_vals(options, shared, G_N_ELEMENTS(shared));
    cb_sample_options_declare(&samples, options);
    if (!cb_parse_options(usage, (GOptionEntry *)options->data, argc, argv, error))
        return FALSE;

    record->log = verbose ? log_to_stderr : NULL;
    record->direct = g_strcmp0(marks, "direct") == 0;
    if (marks && !record->direct && !g_str_equal(marks, "auto"))
        return cb_fail_usage(error, "--marks takes auto or direct, not '%s'", marks);
    record->in_process = g_strcmp0(collector, "in-process") == 0;
    arguments->demands_bpf = g_strcmp0(collector, "bpf") == 0;
    if (collector && !record->in_process && !arguments->demands_bpf &&
        !g_str_equal(collector, "auto"))
        return cb_fail_usage(error, "--collector takes auto, bpf or in-process, not '%s'",
                             collector);
    record->max_paths = CB_DEFAULT_MAX_PATHS;
    record->max_threads = CB_DEFAULT_MAX_THREADS;
    return apply_config(config, arguments, error) && check_group_by(record->group_by, error) &&
           parse_trace_buffer(trace_buffer, arguments, error) &&
           cb_sample_options_apply(&samples, record, error) &&
           parse_counters(counters, record, error) &&
           parse_probes(functions, pairs, record, error) &&
           cb_parse_limit("--max-paths", max_paths, MOST_PATHS, &record->max_paths, error) &&
           cb_parse_limit("--max-threads", max_threads, MOST_THREADS, &record->max_threads, error);
}

void cb_record_arguments_clear(CbRecordArguments *arguments)
{
    if (arguments->record.pids)
        g_array_unref(arguments->record.pids);
    g_strfreev(arguments->record.include);
    g_strfreev(arguments->record.exclude);
    g_strfreev(arguments->record.group_by);
    g_free(arguments->record.sampling.event);
    cb_probe_request_free(arguments->record.probes);
    cb_config_free(arguments->config);
    g_free(arguments->output);
}
