#include "loader/base/lists.h"
#include "loader/base/optional.h"
#include "tools/cli/cli.h"
#include "tools/cli/export_spot.h"
#include "tools/cli/reading.h"
#include "tools/html/html.h"
#include "tools/session/output/stamp.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_MIN_PERCENT 0.5

/* The options that mean something to a format. */
enum {
    TAKES_BY = 1 << 0, /* and --nest-threads */
    TAKES_EVENT = 1 << 1,
    TAKES_MIN_PERCENT = 1 << 2,
    TAKES_OPTIONS = 1 << 3,
    WRITES_CALI = 1 << 4, /* so -o may have a recording's name */
    OF_CALLS = TAKES_BY | TAKES_EVENT,
};

typedef struct {
    const char *name;
    CbExportWrite *write;
    unsigned options;
    gboolean is_binary;
    const char *summary;
} Format;

#ifndef CALI_BPF_PPROF
#define cb_export_pprof NULL
#endif

static const Format formats[] = {
    {"callgrind", cb_export_callgrind, OF_CALLS, FALSE, "For KCachegrind and callgrind_annotate"},
    {"folded", cb_export_folded, OF_CALLS, FALSE, "A stack a line, for flame graphs"},
    {"pprof", cb_export_pprof, OF_CALLS, TRUE, "For 'go tool pprof'"},
    {"perfetto", cb_export_perfetto, 0, FALSE, "A trace's timeline, for ui.perfetto.dev"},
    {"dot", cb_export_dot, OF_CALLS | TAKES_MIN_PERCENT, FALSE, "A call graph, for Graphviz"},
    {"html", cb_export_html, OF_CALLS, FALSE, "One page to open in a browser, or to mail"},
    {"spot", cb_export_spot, TAKES_OPTIONS | WRITES_CALI, FALSE,
     "A job's .cali file for Thicket, Hatchet and SPOT"},
    {"cali", cb_export_cali, WRITES_CALI, FALSE, "Our own records of a recipe's file, for queries"},
    {0},
};

/* As typed. */
typedef struct {
    char *format;
    char *output;
    char *event;
    char *by;
    char *min_percent;
    char *options;
    gboolean nest_threads;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->format);
    g_free(arguments->output);
    g_free(arguments->event);
    g_free(arguments->by);
    g_free(arguments->min_percent);
    g_free(arguments->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static gboolean parse_arguments(Arguments *arguments, int *argc, char ***argv, GError **error)
{
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &arguments->format,
         "callgrind, folded, pprof, perfetto, dot, html, spot or cali", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->output,
         "Write to this file, not to standard output", "FILE"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &arguments->event,
         "The cost to show: time, cpu-clock, off-cpu, ...", "NAME"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &arguments->by,
         "thread, process, program or rank: keep each apart", "WHAT"},
        {"nest-threads", 0, 0, G_OPTION_ARG_NONE, &arguments->nest_threads,
         "Put threads below the region that they worked for", NULL},
        {"min-percent", 0, 0, G_OPTION_ARG_FILENAME, &arguments->min_percent,
         "Leave what has a smaller share out of a graph (" G_STRINGIFY(DEFAULT_MIN_PERCENT) ")",
         "PERCENT"},
        {"options", 0, 0, G_OPTION_ARG_FILENAME, &arguments->options,
         "Those of the recipe spot, such as timeseries", "LIST"},
        {0},
    };
    g_autoptr(GString) details = g_string_new("Formats:");
    for (const Format *format = formats; format->name; format++)
        g_string_append_printf(details, "\n  %-10s %s", format->name, format->summary);
    const CbUsage usage = {
        .operands = "--format FORMAT [FILE...]",
        .summary = "Write recordings for another tool. Several files are merged; - is standard "
                   "input.\nWithout FILE, the newest recording or job in this directory is read.",
        .details = details->str,
        .example = "cali-bpf export --format callgrind -o callgrind.out run.cali\n"
                   "cali-bpf export --format dot | dot -Tsvg >calls.svg",
    };
    return cb_parse_options(&usage, options, argc, argv, error);
}

/* Such an export may replace an earlier one. But with that name forgotten,
 * -o takes the first input's. */
static gboolean spares_own_recordings(const char *path, GError **error)
{
    const int fd = cb_standard_stream(path) || !g_file_test(path, G_FILE_TEST_IS_REGULAR)
                       ? -1
                       : open(path, O_PATH | O_CLOEXEC);
    CbStamp stamp;
    const gboolean is_recording = fd >= 0 && cb_stamp_read_recording(fd, &stamp);
    if (fd >= 0)
        close(fd);
    return !is_recording ||
           cb_fail_usage(error, "-o names the file to write, and %s is a recording", path);
}

static gboolean choose_options(const Arguments *arguments, const Format *format, CbExport *job,
                               GError **error)
{
    const struct {
        const char *name;
        gboolean given;
        unsigned option;
    } options[] = {
        {"by", arguments->by != NULL, TAKES_BY},
        {"nest-threads", arguments->nest_threads, TAKES_BY},
        {"event", arguments->event != NULL, TAKES_EVENT},
        {"min-percent", arguments->min_percent != NULL, TAKES_MIN_PERCENT},
        {"options", arguments->options != NULL, TAKES_OPTIONS},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].given && !(format->options & options[i].option))
            return cb_fail_usage(error, "the %s format takes no --%s", format->name,
                                 options[i].name);
    job->event = arguments->event;
    job->nest_threads = arguments->nest_threads;
    job->options = arguments->options;
    return (format->options & WRITES_CALI ? spares_own_recordings
                                          : cb_spares_recordings)(arguments->output, error) &&
           cb_parse_grouping(arguments->by, &job->by, error) &&
           cb_parse_percent("--min-percent", arguments->min_percent, 100, &job->min_percent, error);
}

typedef struct {
    const Format *format;
    const CbExport *job;
} ExportTask;

static gboolean write_export(FILE *out, const char *name G_GNUC_UNUSED, void *data, GError **error)
{
    const ExportTask *task = data;
    return task->format->write(task->job, out, error);
}

int cb_cmd_export(int argc, char **argv, GError **error)
{
    g_auto(Arguments) arguments = {0};
    guint index = 0;
    if (!parse_arguments(&arguments, &argc, &argv, error) ||
        !CB_PARSE_CHOICE("--format", arguments.format ? arguments.format : "", formats, &index,
                         error))
        return 2;
    const Format *format = &formats[index];
    if (!format->write)
        return !cb_is_built(CB_OPTIONAL_PPROF, error);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    CbExport job = {.read_each = cb_inputs_read,
                    .by = CB_BY_PROGRAM,
                    .min_percent = DEFAULT_MIN_PERCENT,
                    .warnings = warnings};
    if (!choose_options(&arguments, format, &job, error))
        return 2;
    FILE *standard = cb_standard_stream(arguments.output);
    job.show_progress = !standard || !isatty(fileno(standard));
    if (format->is_binary && !job.show_progress)
        return cb_fail_usage(error, "the %s format is not text; give -o FILE", format->name);

    g_auto(GStrv) paths = job.paths = cb_inputs_choose(argc - 1, argv + 1, error);
    if (!paths)
        return 1;
    cb_inputs_drop_stale(paths, TRUE);
    const gboolean ok =
        cb_write_to(arguments.output, paths, write_export, &(ExportTask){format, &job}, error);
    fflush(stdout);
    g_auto(GStrv) sentences = cb_take_strv(warnings);
    for (char **sentence = sentences; *sentence; sentence++)
        cb_say("%s", *sentence);
    return !ok;
}
