#include "tools/cli/caller.h"
#include "tools/cli/cli.h"
#include "tools/cli/inputs.h"
#include "tools/cli/report_options.h"
#include "tools/export/export.h"
#include "tools/profile/output.h"

#include <errno.h>
#include <unistd.h>

#define DEFAULT_MIN_PERCENT 0.5

/* As typed. */
typedef struct {
    char *format;
    char *output;
    char *event;
    char *by;
    char *min_percent;
    gboolean nest_threads;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->format);
    g_free(arguments->output);
    g_free(arguments->event);
    g_free(arguments->by);
    g_free(arguments->min_percent);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static gboolean parse_arguments(Arguments *arguments, int *argc, char ***argv, GError **error)
{
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &arguments->format,
         "callgrind, dot, folded, html, perfetto or pprof", "FORMAT"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &arguments->output,
         "Write to this file, not to standard output", "FILE"},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &arguments->event,
         "The cost to show: time, cpu-clock, off-cpu, ...", "NAME"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &arguments->by,
         "thread, process, program or rank: keep each apart", "WHAT"},
        {"nest-threads", 0, 0, G_OPTION_ARG_NONE, &arguments->nest_threads,
         "Put threads below the region that started them", NULL},
        {"min-percent", 0, 0, G_OPTION_ARG_FILENAME, &arguments->min_percent,
         "Leave what is below P percent out of a graph (0.5)", "P"},
        {0},
    };
    g_autoptr(GString) details = g_string_new("Formats:");
    for (const CbExportFormat *format = cb_export_formats; format->name; format++)
        g_string_append_printf(details, "\n  %-10s %s", format->name, format->summary);
    const CbUsage usage = {
        .operands = "--format FORMAT [FILE...]",
        .summary = "Write recordings for another tool. Several files are merged; - is standard "
                   "input.\nWithout FILE, the newest recording in this directory is read.",
        .details = details->str,
        .example = "cali-bpf export --format callgrind -o callgrind.out run.cali\n"
                   "cali-bpf export --format dot | dot -Tsvg >calls.svg",
    };
    return cb_parse_options(&usage, options, argc, argv, error);
}

static const CbExportFormat *choose_format(const char *name, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const CbExportFormat *format = cb_export_formats; format->name; format++) {
        if (g_strcmp0(name, format->name) == 0)
            return format;
        g_ptr_array_add(names, (gpointer)format->name);
    }
    g_autofree char *list = cb_names_to_text(names);
    if (name)
        cb_fail_usage(error, "there is no format '%s'; use one of %s", name, list);
    else
        cb_fail_usage(error, "give a --format: one of %s", list);
    return NULL;
}

static gboolean choose_options(const Arguments *arguments, const CbExportFormat *format,
                               CbExport *job, GError **error)
{
    const struct {
        const char *name;
        gboolean given;
        CbExportOptions option;
    } options[] = {
        {"by", arguments->by != NULL, CB_EXPORT_BY},
        {"nest-threads", arguments->nest_threads, CB_EXPORT_BY},
        {"event", arguments->event != NULL, CB_EXPORT_EVENT},
        {"min-percent", arguments->min_percent != NULL, CB_EXPORT_MIN_PERCENT},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if (options[i].given && !(format->options & options[i].option))
            return cb_fail_usage(error, "the %s format takes no --%s", format->name,
                                 options[i].name);
    job->event = arguments->event;
    job->nest_threads = arguments->nest_threads;
    return cb_parse_grouping(arguments->by, &job->by, error) &&
           cb_parse_min_percent(arguments->min_percent, &job->min_percent, error);
}

/* The old file stays unless the whole export is written. */
static gboolean write_file(const CbExportFormat *format, const CbExport *job, const char *path,
                           GError **error)
{
    if (!cb_inputs_spare(job->paths, path, error))
        return FALSE;
    const CbCaller caller = cb_caller();
    g_autoptr(CbOutput) output = cb_output_open(path, caller.uid, caller.gid, error);
    const int fd = output ? cb_output_stream(output, error) : -1;
    if (fd < 0)
        return FALSE;
    FILE *out = fdopen(dup(fd), "w");
    if (!out)
        return cb_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    gboolean ok = format->write(job, out, error);
    if (ok && (fflush(out) != 0 || ferror(out)))
        ok = cb_fail(error, "cannot write %s: %s", path, g_strerror(errno));
    fclose(out);
    return ok && cb_output_publish(output, error);
}

int cb_cmd_export(int argc, char **argv, GError **error)
{
    g_auto(Arguments) arguments = {0};
    if (!parse_arguments(&arguments, &argc, &argv, error))
        return 2;
    const CbExportFormat *format = choose_format(arguments.format, error);
    g_autoptr(GStrvBuilder) remarks = g_strv_builder_new();
    CbExport job = {.read_each = cb_inputs_read,
                    .by = CB_BY_PROGRAM,
                    .min_percent = DEFAULT_MIN_PERCENT,
                    .remarks = remarks};
    if (!format || !choose_options(&arguments, format, &job, error))
        return 2;
    const gboolean to_file = arguments.output && !g_str_equal(arguments.output, "-");
    job.show_progress = to_file || !isatty(STDOUT_FILENO);
    if (format->is_binary && !job.show_progress)
        return cb_fail_usage(error, "the %s format is not text; give -o FILE", format->name);

    g_auto(GStrv) paths = job.paths = cb_inputs_choose(argc - 1, argv + 1, error);
    if (!paths)
        return 1;
    const gboolean ok = to_file ? write_file(format, &job, arguments.output, error)
                                : format->write(&job, stdout, error);
    fflush(stdout);
    g_auto(GStrv) sentences = g_strv_builder_end(remarks);
    for (char **sentence = sentences; *sentence; sentence++)
        cb_say("%s", *sentence);
    return !ok;
}
