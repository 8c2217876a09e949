#include "loader/model/profile.h"
#include "tools/cli/cli.h"
#include "tools/cli/reading.h"
#include "tools/report/format.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name;
    void (*print)(const CbView *view, const CbFormatOptions *options, FILE *out);
    gboolean for_people;
    gboolean has_warnings;
} Format;

static const Format formats[] = {
    {"tree", cb_format_tree, TRUE, TRUE},
    {"table", cb_format_table, TRUE, TRUE},
    {"csv", cb_format_csv, FALSE, FALSE},
    {"json", cb_format_json, FALSE, TRUE},
    {0},
};

/* As typed. */
typedef struct {
    char *format;
    char *by;
    char *columns;
    char *sort;
    char *depth;
    char *min_percent;
    char *callers;
    char *event;
    char *top;
    char *source_directory;
    gboolean subjects[CB_SHOW_STACKS + 1];
    gboolean off_cpu;
    gboolean flat;
    gboolean nest_threads;
    gboolean merge_groups;
    gboolean loops;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->format);
    g_free(arguments->by);
    g_free(arguments->columns);
    g_free(arguments->sort);
    g_free(arguments->depth);
    g_free(arguments->min_percent);
    g_free(arguments->callers);
    g_free(arguments->event);
    g_free(arguments->top);
    g_free(arguments->source_directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static gboolean parse_arguments(Arguments *arguments, int *argc, char ***argv, GError **error)
{
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &arguments->format,
         "tree (the default), table, csv or json", "FORMAT"},
        {"by", 0, 0, G_OPTION_ARG_FILENAME, &arguments->by,
         "thread, process, program or rank: keep each apart", "WHAT"},
        {"flat", 0, 0, G_OPTION_ARG_NONE, &arguments->flat,
         "One line for each name, whatever its path", NULL},
        {"nest-threads", 0, 0, G_OPTION_ARG_NONE, &arguments->nest_threads,
         "Put threads below the region that they worked for", NULL},
        {"merge-groups", 0, 0, G_OPTION_ARG_NONE, &arguments->merge_groups,
         "Add up the rows that --group-by kept apart", NULL},
        {"loops", 0, 0, G_OPTION_ARG_NONE, &arguments->loops,
         "Show each loop, with a time series of its iterations", NULL},
        {"counts", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_COUNTERS],
         "Show what --counters counted, for the run and each region", NULL},
        {"mpi", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_MPI],
         "Show the time and traffic of MPI calls, by rank and region", NULL},
        {"efficiency", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_EFFICIENCY],
         "Show each region's parallel efficiency, and the delays", NULL},
        {"delays", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_DELAYS],
         "Show only which rank and region made others wait", NULL},
        {"functions", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_FUNCTIONS],
         "Show each sampled function's self and inclusive cost", NULL},
        {"callers", 0, 0, G_OPTION_ARG_FILENAME, &arguments->callers,
         "Show a sampled function's callers and callees", "GLOB"},
        {"lines", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_LINES],
         "Show the samples by region, function and line", NULL},
        {"source", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_SOURCE],
         "Show the hot lines in their source files", NULL},
        {"source-dir", 0, 0, G_OPTION_ARG_FILENAME, &arguments->source_directory,
         "Look for source files here first", "DIR"},
        {"stacks", 0, 0, G_OPTION_ARG_NONE, &arguments->subjects[CB_SHOW_STACKS],
         "Show each region's costliest stacks", NULL},
        {"off-cpu", 0, 0, G_OPTION_ARG_NONE, &arguments->off_cpu, "Show where each region blocked",
         NULL},
        {"event", 0, 0, G_OPTION_ARG_FILENAME, &arguments->event, "Show the samples of this event",
         "NAME"},
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &arguments->top,
         "Cut lists of functions, stacks or delays at N, or 'all'", "N"},
        {"columns", 0, 0, G_OPTION_ARG_FILENAME, &arguments->columns,
         "Columns and presets, with commas between", "LIST"},
        {"sort", 0, 0, G_OPTION_ARG_FILENAME, &arguments->sort,
         "Order by a column, largest first, or by name", "COLUMN"},
        {"depth", 0, 0, G_OPTION_ARG_FILENAME, &arguments->depth, "Show only the top N levels",
         "N"},
        {"min-percent", 0, 0, G_OPTION_ARG_FILENAME, &arguments->min_percent,
         "Hide what has a smaller share of the total", "PERCENT"},
        {0},
    };
    g_autofree char *details = cb_columns_describe();
    const CbUsage usage = {
        .operands = "[FILE...]",
        .summary = "Show where the time went. Several files are merged; - is standard input.\n"
                   "Without FILE, the newest recording or job in this directory is read.",
        .details = details,
        .example = "cali-bpf report\n"
                   "cali-bpf report --flat --columns percentiles run.cali\n"
                   "cali-bpf report --efficiency run.rank*.cali\n"
                   "cali-bpf report --callers solve --top 5",
    };
    return cb_parse_options(&usage, options, argc, argv, error);
}

static gboolean choose_view(const Arguments *arguments, CbViewOptions *view, GError **error)
{
    const char *sort = arguments->sort ? arguments->sort : arguments->flat ? "self" : "inclusive";
    view->sort = cb_column_find(sort);
    view->reach = arguments->sort ? CB_SORT_ROOTS : CB_SORT_SIBLINGS;
    if (!view->sort && strcmp(sort, "name") != 0)
        return cb_fail_usage(
            error, "there is no column '%s' to sort by; `cali-bpf report --help` lists them", sort);

    if (arguments->depth && arguments->flat)
        return cb_fail_usage(error, "a --flat report has no --depth; cut it with --min-percent");
    return cb_parse_count("--depth", arguments->depth, 1, UINT32_MAX, &view->depth, error) &&
           cb_parse_percent("--min-percent", arguments->min_percent, 100, &view->min_percent,
                            error);
}

static gboolean choose_subject(Arguments *arguments, CbFormatOptions *options, GError **error)
{
    int n_subjects = arguments->loops;
    arguments->subjects[CB_SHOW_CALLERS] = arguments->callers != NULL;
    for (size_t subject = 0; subject < G_N_ELEMENTS(arguments->subjects); subject++) {
        n_subjects += arguments->subjects[subject];
        options->subject = arguments->subjects[subject] ? (CbSubject)subject : options->subject;
    }
    if (n_subjects > 1)
        return cb_fail_usage(error, "give only one of --loops, --counts, --mpi, --efficiency, "
                                    "--delays, --functions, --callers, --lines, --source and "
                                    "--stacks");
    if (arguments->off_cpu && arguments->event)
        return cb_fail_usage(error, "--off-cpu chooses the event; leave out --event");
    if (arguments->off_cpu && n_subjects == 0)
        options->subject = CB_SHOW_STACKS;
    options->event = arguments->off_cpu ? CB_SAMPLE_OFF_CPU : arguments->event;
    if (options->event && (arguments->loops || options->subject == CB_SHOW_COUNTERS))
        return cb_fail_usage(error, "--loops and --counts show no samples; leave out %s",
                             arguments->off_cpu ? "--off-cpu" : "--event");
    if ((options->event || arguments->columns) && cb_subject_is_parallel(options->subject))
        return cb_fail_usage(error,
                             "--mpi, --efficiency and --delays have their own columns, and no "
                             "samples; leave out %s",
                             arguments->columns   ? "--columns"
                             : arguments->off_cpu ? "--off-cpu"
                                                  : "--event");
    if (arguments->columns && (arguments->loops || options->subject != CB_SHOW_REGIONS))
        return cb_fail_usage(error, "a report of %s has its own columns; leave out --columns",
                             arguments->loops                       ? "--loops"
                             : options->subject == CB_SHOW_COUNTERS ? "--counts"
                                                                    : "samples");
    if (arguments->source_directory && options->subject != CB_SHOW_SOURCE)
        return cb_fail_usage(error, "--source-dir goes with --source");
    if (arguments->source_directory &&
        !g_file_test(arguments->source_directory, G_FILE_TEST_IS_DIR))
        return cb_fail(error, "--source-dir: there is no directory %s",
                       arguments->source_directory);
    options->loop_summary = options->loop_series = arguments->loops;
    options->function = arguments->callers;
    options->source_directory = arguments->source_directory;
    return TRUE;
}

static gboolean choose_lists(const Arguments *arguments, const CbViewOptions *view,
                             CbFormatOptions *options, GError **error)
{
    guint64 top = g_strcmp0(arguments->top, "all") == 0 ? G_MAXUINT : 0;
    if (arguments->top && !top &&
        !g_ascii_string_to_unsigned(arguments->top, 10, 1, G_MAXUINT, &top, NULL))
        return cb_fail_usage(error, "--top takes a whole number from 1 up, or 'all', not '%s'",
                             arguments->top);
    options->top = (guint)top;
    if (!cb_subject_is_sampled(options->subject) || !arguments->sort)
        return TRUE;
    options->by_inclusive = view->sort == cb_column_find("inclusive");
    return options->by_inclusive || view->sort == cb_column_find("self") ||
           cb_fail_usage(error, "samples are sorted by self or inclusive, not by '%s'",
                         arguments->sort);
}

int cb_cmd_report(int argc, char **argv, GError **error)
{
    g_auto(Arguments) arguments = {0};
    guint index = 0;
    if (!parse_arguments(&arguments, &argc, &argv, error) ||
        !CB_PARSE_CHOICE("--format", arguments.format, formats, &index, error))
        return 2;
    const Format *format = &formats[index];
    /* People see no difference when there is one program, and no blend when there are several. */
    CbGrouping by = format->for_people ? CB_BY_PROGRAM : CB_BY_NOTHING;
    CbViewOptions view_options = {0};
    CbFormatOptions options = cb_describe_terminal(STDOUT_FILENO);
    if (!cb_parse_grouping(arguments.by, &by, error) ||
        !choose_view(&arguments, &view_options, error) ||
        !choose_subject(&arguments, &options, error) ||
        !choose_lists(&arguments, &view_options, &options, error))
        return 2;
    g_autoptr(GPtrArray) columns =
        arguments.columns ? cb_columns_parse(arguments.columns, error) : NULL;
    if (arguments.columns && !columns)
        return 2;

    g_autoptr(CbReport) report = cb_report_new(by, arguments.flat, arguments.nest_threads);
    report->merge_values = arguments.merge_groups || arguments.loops;
    report->mpi->only_waits = !cb_subject_is_parallel(options.subject);
    g_auto(GStrv) paths = cb_inputs_choose(argc - 1, argv + 1, error);
    if (paths)
        cb_inputs_drop_stale(paths, TRUE);
    if (!paths || !cb_inputs_read(paths, TRUE, cb_report_read, report, error))
        return 1;
    g_autoptr(CbView) view = cb_view_new(report, &view_options);
    if (!cb_format_check(view, &options, error))
        return 1;
    options.columns = columns;
    format->print(view, &options, stdout);

    if (!format->has_warnings) {
        g_auto(GStrv) warnings = cb_format_warnings(view, &options);
        fflush(stdout);
        for (char **warning = warnings; *warning; warning++)
            cb_say("%s", *warning);
        if (!view->has_regions && options.subject == CB_SHOW_REGIONS &&
            (view->whole.own.counters.n > 0 || report->samples->len > 0))
            cb_say("there are no regions; --functions shows samples, and --counts counters");
    } else if (!format->for_people) {
        cb_inputs_tell_losses(report->summary);
    }
    return 0;
}
