#include "tools/session/record_options.h"

#include "loader/base/perf_events.h"
#include "loader/probes/request.h"
#include "tools/recipes/measurements.h"
#include "tools/session/destinations.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_HZ 99
#define LEAST_CLOCK_PERIOD_NS 10000 /* the kernel would use this in place of a shorter one */

/* ---- Samples ---- */

/* As they were typed. */
typedef struct {
    char *hz, *event, *period, *unwind;
    gboolean off_cpu;
} SampleOptions;

static void clear_sample_options(SampleOptions *options)
{
    g_free(options->hz);
    g_free(options->event);
    g_free(options->period);
    g_free(options->unwind);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SampleOptions, clear_sample_options)

static gboolean parse_rate(const SampleOptions *options, CbSampling *sampling, GError **error)
{
    uint32_t hz = 0, period = 0;
    if (options->hz && options->period)
        return cb_fail_usage(error, "give only one of --sample and --sample-period");
    if (!cb_parse_count("--sample", options->hz, 1, CB_MOST_SAMPLE_HZ, &hz, error) ||
        !cb_parse_count("--sample-period", options->period, 1, UINT32_MAX, &period, error))
        return FALSE;
    if (hz || period) {
        sampling->hz = hz;
        sampling->period = period;
    } else if (sampling->event && !sampling->hz && !sampling->period) {
        sampling->hz = DEFAULT_HZ;
    }
    return TRUE;
}

static gboolean check_event(const CbSampling *sampling, GError **error)
{
    CbPerfEvent event;
    if (!cb_perf_event_parse(sampling->event ? sampling->event : "cpu-clock", &event, error)) {
        g_prefix_error(error, "--sample-event: ");
        return FALSE;
    }
    if (sampling->period && sampling->period < LEAST_CLOCK_PERIOD_NS &&
        event.attr.type == PERF_TYPE_SOFTWARE && !cb_perf_event_is_discrete(&event))
        return cb_fail_usage(error,
                             "--sample-period: that of %s is in nanoseconds, and at least %d",
                             event.name, LEAST_CLOCK_PERIOD_NS);
    return TRUE;
}

/* What `record` holds already is a command's default. */
static gboolean parse_sampling(SampleOptions *options, CbRecordOptions *record, GError **error)
{
    CbSampling *sampling = &record->sampling;
    if (options->event) {
        g_free(sampling->event);
        sampling->event = g_steal_pointer(&options->event);
    }
    sampling->off_cpu |= options->off_cpu;
    if (!parse_rate(options, sampling, error) || !check_event(sampling, error))
        return FALSE;
    record->every_thread |= cb_sampling_is_on(sampling);
    if (!options->unwind)
        return TRUE;
    static const char *const methods[] = {"fp", "dwarf", NULL};
    guint method = 0;
    if (!CB_PARSE_CHOICE("--unwind", options->unwind, methods, &method, error))
        return FALSE;
    sampling->dwarf = method == 1;
    return cb_sampling_is_on(sampling) ||
           cb_fail_usage(error, "--unwind goes with --sample or --off-cpu");
}

/* ---- What every recording takes ---- */

static void log_to_stderr(const char *format, va_list arguments)
{
    vfprintf(stderr, format, arguments);
}

static gboolean parse_choices(const char *marks, const char *collector,
                              CbRecordArguments *arguments, GError **error)
{
    static const char *const modes[] = {"auto", "direct", NULL};
    static const char *const collectors[] = {"auto", "bpf", "in-process", NULL};
    arguments->record.direct = g_strcmp0(marks, "direct") == 0;
    arguments->record.in_process = g_strcmp0(collector, "in-process") == 0;
    arguments->demands_bpf = g_strcmp0(collector, "bpf") == 0;
    guint index;
    return CB_PARSE_CHOICE("--marks", marks, modes, &index, error) &&
           CB_PARSE_CHOICE("--collector", collector, collectors, &index, error);
}

/* To the reading commands these names are streams, so they must not make files here. */
static gboolean check_output(const char *path, GError **error)
{
    return !path || !g_strv_contains((const char *[]){"-", "stdout", "stderr", NULL}, path) ||
           cb_fail_usage(error, "a recording needs a file, so -o cannot be '%s'", path);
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
    arguments->adapters |= config->adapters;
    arguments->record.cpu_times |= config->cpu_times;
    arguments->record.counters.memory |= config->memory || config->monitors.gauges & CB_READ_PAGES;
    arguments->record.counters.io |= config->io;
    cb_config_add_counters(config, &arguments->record.counters);
    arguments->record.every_thread |= !cb_counter_list_is_empty(&arguments->record.counters);
    arguments->record.monitors = &config->monitors;
    if (config->sample_hz)
        arguments->record.sampling.hz = config->sample_hz;
    const CbConfigOutput *named = arguments->output ? NULL : cb_config_recording(config);
    if (named && (named->name || named->directory)) {
        arguments->output = named->name ? cb_pattern_of(named)
                                        : g_build_filename(named->directory, "%h_%p.cali", NULL);
        arguments->is_named_by_config = TRUE;
    }
    extend(&arguments->record.group_by, config->group_by);
    return TRUE;
}

static GArray *join_entries(const GOptionEntry *own, const GOptionEntry *shared, guint n_shared)
{
    GArray *entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; own && own->long_name; own++)
        g_array_append_vals(entries, own, 1);
    return g_array_append_vals(entries, shared, n_shared);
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
    g_auto(GStrv) with = NULL;
    g_auto(GStrv) counters = NULL;
    g_auto(GStrv) functions = NULL;
    g_auto(GStrv) pairs = NULL;
    g_auto(SampleOptions) samples = {0};
    gboolean verbose = FALSE;
    const GOptionEntry shared[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->output,
         "Write the recording here; .gz compresses, %r is the rank", "FILE"},
        {"collector", 0, 0, G_OPTION_ARG_FILENAME, &collector,
         "auto (the default), bpf or in-process: auto prefers bpf", "WHICH"},
        {"cpu-times", 0, 0, G_OPTION_ARG_NONE, &record->cpu_times,
         "Have the in-process collector measure user and system time", NULL},
        {"marks", 0, 0, G_OPTION_ARG_FILENAME, &marks,
         "auto (the default) or direct: with direct, every mark traps", "MODE"},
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
        {"with", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &with,
         cb_adapters_help(": make regions of these libraries' calls"), "LIST"},
        {"func", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &functions,
         "Make regions of the functions that match; may be repeated", "[LIB:]GLOB"},
        {"usdt", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &pairs,
         "Make regions of PROVIDER:BEGIN,END[,name=argN], or of a preset", "PROBES"},
        {"counters", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &counters,
         "Count these in each region: perf's events, syscalls, io, memory", "LIST"},
        {"config", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &config,
         "Caliper's recipes, such as runtime-report, or a file of them", "NAME|FILE[:PROFILE]"},
        {"no-children", 0, 0, G_OPTION_ARG_NONE, &record->no_children,
         "Do not follow child processes", NULL},
        {"max-paths", 0, 0, G_OPTION_ARG_FILENAME, &max_paths,
         "Fix the room for call paths, over all live threads; else it grows", "N"},
        {"max-threads", 0, 0, G_OPTION_ARG_FILENAME, &max_threads,
         "Fix the room for live threads; else it grows", "N"},
        {"verbose", 'v', 0, G_OPTION_ARG_NONE, &verbose,
         "Show the messages of libbpf and of the kernel's verifier", NULL},
        {"sample", 0, 0, G_OPTION_ARG_FILENAME, &samples.hz,
         "Also sample stacks, at this rate per second, such as 99", "HZ"},
        {"sample-event", 0, 0, G_OPTION_ARG_FILENAME, &samples.event,
         "Sample this perf event in place of CPU time", "NAME"},
        {"sample-period", 0, 0, G_OPTION_ARG_FILENAME, &samples.period,
         "Take a sample every N events in place of at a rate", "N"},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &samples.off_cpu,
         "Also record the stack and length of every wait", NULL},
        {"unwind", 0, 0, G_OPTION_ARG_FILENAME, &samples.unwind,
         "fp or dwarf: BPF's default, fp, needs frame pointers", "METHOD"},
    };
    g_autoptr(GArray) options = join_entries(own, shared, G_N_ELEMENTS(shared));
    if (!cb_parse_options(usage, (GOptionEntry *)options->data, argc, argv, error))
        return FALSE;

    record->log = verbose ? log_to_stderr : NULL;
    record->max_paths = CB_DEFAULT_MAX_PATHS;
    record->max_threads = CB_DEFAULT_MAX_THREADS;
    return parse_choices(marks, collector, arguments, error) &&
           cb_adapters_parse(with, &arguments->adapters, error) &&
           apply_config(config, arguments, error) && check_output(arguments->output, error) &&
           check_group_by(record->group_by, error) &&
           parse_trace_buffer(trace_buffer, arguments, error) &&
           parse_sampling(&samples, record, error) && parse_counters(counters, record, error) &&
           parse_probes(functions, pairs, record, error) &&
           cb_parse_count("--max-paths", max_paths, 1, CB_MOST_PATHS, &record->max_paths, error) &&
           cb_parse_count("--max-threads", max_threads, 1, CB_MOST_THREADS, &record->max_threads,
                          error);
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

/* ---- Running programs ---- */

gboolean cb_parse_targets(const CbUsage *usage, const GOptionEntry *own, int *argc, char ***argv,
                          CbTargets *targets, GError **error)
{
    CbRecordOptions *record = &targets->arguments.record;
    g_auto(GStrv) pids = NULL;
    g_autofree char *duration = NULL;
    const GOptionEntry shared[] = {
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &pids, "These processes, and their children",
         "PID[,PID...]"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &targets->cgroup,
         "The processes in this cgroup and below it", "DIR"},
        {"all", 0, 0, G_OPTION_ARG_NONE, &record->all,
         "Every marked process; with samples or counters, every process", NULL},
        {"duration", 'd', 0, G_OPTION_ARG_FILENAME, &duration, "Stop after this long", "SECONDS"},
    };
    g_autoptr(GArray) options = join_entries(own, shared, G_N_ELEMENTS(shared));
    if (!cb_parse_record_options(usage, (GOptionEntry *)options->data, argc, argv,
                                 &targets->arguments, error))
        return FALSE;
    record->cgroup = targets->cgroup;
    return cb_parse_seconds("-d", duration, &targets->seconds, error) &&
           (!pids || (record->pids = cb_parse_pids(pids, error)));
}

void cb_targets_clear(CbTargets *targets)
{
    cb_record_arguments_clear(&targets->arguments);
    g_free(targets->cgroup);
}

int cb_targets_count(const CbTargets *targets)
{
    const CbRecordOptions *record = &targets->arguments.record;
    return (record->pids != NULL) + (record->cgroup != NULL) + record->all;
}

static gboolean any_has_adapters(const GArray *pids)
{
    for (guint i = 0; pids && i < pids->len; i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/maps", g_array_index(pids, pid_t, i));
        g_autofree char *maps = NULL;
        if (g_file_get_contents(path, &maps, NULL, NULL) && strstr(maps, "/" ADAPTERS_FILE))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_targets_check(const CbTargets *targets, const char *command, GError **error)
{
    const CbRecordOptions *record = &targets->arguments.record;
    if (cb_targets_count(targets) != 1)
        return cb_fail_usage(error, "%s needs exactly one of -p PID, --cgroup DIR and --all",
                             command);
    if (record->no_children && !record->pids)
        return cb_fail_usage(error, "--no-children goes with -p: a cgroup or the whole machine "
                                    "takes in children as it does any process");
    g_autofree char *with = cb_adapters_list(targets->arguments.adapters);
    return !*with || any_has_adapters(record->pids) ||
           cb_fail_usage(error,
                         "%s cannot load an adapter into a program that is running; start that as "
                         "`env $(cali-bpf env --with %s) PROGRAM`, and %s then needs no --with",
                         command, with, command);
}

char *cb_targets_describe(const CbTargets *targets)
{
    const CbRecordOptions *record = &targets->arguments.record;
    if (record->all)
        return g_strdup(record->every_thread ? "every process" : "every marked process");
    if (record->cgroup)
        return g_strconcat("the cgroup ", record->cgroup, NULL);
    if (record->pids->len == 1)
        return g_strdup_printf("process %d", g_array_index(record->pids, pid_t, 0));
    return g_strdup_printf("%u processes", record->pids->len);
}

pid_t cb_targets_pid(const CbTargets *targets)
{
    const GArray *pids = targets->arguments.record.pids;
    return pids ? g_array_index(pids, pid_t, 0) : getpid();
}

static void add_option(GString *words, const char *option, const char *value)
{
    g_autofree char *quoted = g_shell_quote(value);
    g_string_append_printf(words, "%s%s %s", words->len ? " " : "", option, quoted);
}

static void add_probes(GString *words, const CbProbeRequest *probes)
{
    for (guint i = 0; i < probes->functions->len; i++) {
        const CbFunctionPattern *pattern = probes->functions->pdata[i];
        add_option(words, "--func", pattern->option + strlen("--func "));
    }
    const char *last = NULL; /* a preset makes several pairs */
    for (guint i = 0; i < probes->pairs->len; i++) {
        const CbPair *pair = probes->pairs->pdata[i];
        if (g_strcmp0(pair->option, last) != 0)
            add_option(words, "--usdt", pair->option + strlen("--usdt "));
        last = pair->option;
    }
}

void cb_targets_note(const CbRecordOptions *record, CbProfile *profile)
{
    g_autoptr(GString) targets = g_string_new(record->all ? "all" : NULL);
    for (guint i = 0; record->pids && record->pids->len > 1 && i < record->pids->len; i++)
        g_string_append_printf(targets, "%s%d", i ? "," : "",
                               g_array_index(record->pids, pid_t, i));
    if (targets->len > 0)
        cb_profile_set_text(profile, "targets", targets->str);

    g_autoptr(GString) words = g_string_new(record->no_children ? "--no-children" : NULL);
    if (record->probes)
        add_probes(words, record->probes);
    for (char **glob = record->include; glob && *glob; glob++)
        add_option(words, "--include", *glob);
    for (char **glob = record->exclude; glob && *glob; glob++)
        add_option(words, "--exclude", *glob);
    if (words->len > 0)
        cb_profile_set_text(profile, "region_options", words->str);
}
