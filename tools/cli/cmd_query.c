#include "loader/base/text.h"
#include "tools/cli/cli.h"
#include "tools/cli/reading.h"
#include "tools/query/check.h"
#include "tools/query/engine.h"
#include "tools/query/flags.h"
#include "tools/query/parser.h"
#include "tools/query/printer.h"
#include "tools/recipes/listings.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXCERPT_BYTES 50 /* on each side of a syntax error */

typedef struct {
    CbQueryFlags flags;
    char *query;
    char *query_file;
    char *output;
    char *own_profile;
    gboolean verbose;
    gboolean version;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    cb_query_flags_clear(&arguments->flags);
    g_free(arguments->query);
    g_free(arguments->query_file);
    g_free(arguments->output);
    g_free(arguments->own_profile);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

#define TEXT 0, G_OPTION_ARG_FILENAME
#define FLAG 0, G_OPTION_ARG_NONE

static gboolean parse_arguments(Arguments *arguments, int *argc, char ***argv, GError **error)
{
    CbQueryFlags *flags = &arguments->flags;
    const GOptionEntry options[] = {
        {"query", 'q', TEXT, &arguments->query, "Run this CalQL query", "QUERY"},
        {"query-file", 'Q', TEXT, &arguments->query_file, "Run the query in this file", "FILE"},
        {"select", 's', TEXT, &flags->select, "Keep records with [-]NAME[(<|=|>)VALUE]", "LIST"},
        {"aggregate", 0, TEXT, &flags->aggregate, "Aggregate, as in count,sum(NAME)", "LIST"},
        {"aggregate-key", 0, TEXT, &flags->aggregate_key, "Group by these, or by none", "LIST"},
        {"print-attributes", 0, TEXT, &flags->print_attributes, "Print these, or all but -NAME",
         "LIST"},
        {"sort-by", 'S', TEXT, &flags->sort_by, "Order rows by these", "LIST"},
        {"table", 't', FLAG, &flags->table, "Print a table", NULL},
        {"tree", 'T', FLAG, &flags->tree, "Print a tree", NULL},
        {"path-attributes", 0, TEXT, &flags->path_attributes, "Make the tree of these", "LIST"},
        {"json", 'j', FLAG, &flags->json, "Print JSON", NULL},
        {"expand", 'e', FLAG, &flags->expand, "Print NAME=VALUE pairs", NULL},
        {"format", 'f', TEXT, &flags->format,
         "A format's name, or a line like '%[20]path% %[8r]count%'", "FORMAT"},
        {"title", 0, TEXT, &flags->title, "A line above those of --format", "TEXT"},
        {"list-globals", 'G', FLAG, &flags->list_globals, "Query the runs' metadata", NULL},
        {"list-attributes", 0, FLAG, &flags->list_attributes, "Query the files' attributes", NULL},
        {"output", 'o', TEXT, &arguments->output, "Write to this file, not to standard output",
         "FILE"},
        {"caliper-config", 'P', TEXT, &arguments->own_profile, "", "CONFIG"},
        {"verbose", 'v', FLAG, &arguments->verbose, "Name each file as it is read", NULL},
        {"version", 'V', FLAG, &arguments->version, "Show the version", NULL},
        {0},
    };
    const CbUsage usage = {
        .operands = "[FILE...]",
        .summary = "Filter, aggregate and print the records of .cali files, as cali-query does.\n"
                   "Without FILE, piped input is read, or else the newest recording or job here.",
        .details =
            "CalQL's clauses, each optional, in any order:\n"
            "  LET name = operator(...) [IF condition], ...\n"
            "      ratio scale truncate first sum leaf\n"
            "  SELECT * | path | attribute | aggregation(...) [AS name] [UNIT unit], ...\n"
            "      count sum min max any avg variance scale scale_count ratio percent_total\n"
            "      inclusive_sum, _min, _max, _scale, _ratio, _percent_total\n"
            "  WHERE [NOT] attribute [= | != | < | <= | > | >= value], ...\n"
            "  GROUP BY path | attribute, ...\n"
            "  ORDER BY attribute [ASC | DESC], ...\n"
            "  FORMAT table | tree | json | json-split | csv | expand | cali\n"
            "Without a format, a terminal gets a table, and anything else a .cali stream.\n"
            "--help=configs and --help=services list Caliper's recipes and services, and\n"
            "--help=NAME the options or settings of one.",
        .example = "cali-bpf query -q 'SELECT count(), sum(time.duration.ns) GROUP BY path' -T\n"
                   "cali-bpf query --list-attributes -t run.cali",
        .unlisted = {"caliper-config"},
    };
    return cb_parse_options(&usage, options, argc, argv, error) &&
           (!arguments->own_profile ||
            cb_fail_usage(error, "-P (--caliper-config) has cali-query profile itself, and this "
                                 "program has no marks; leave it out, for the same output"));
}

/* The error's line, and a caret below its place. */
static void point_at(const char *text, size_t offset)
{
    size_t start = offset;
    while (start > 0 && text[start - 1] != '\n' &&
           (offset - start < EXCERPT_BYTES || (text[start] & 0xc0) == 0x80))
        start--;
    size_t end = offset;
    while (text[end] && text[end] != '\n' &&
           (end - offset < EXCERPT_BYTES || (text[end] & 0xc0) == 0x80))
        end++;
    g_autofree char *before = g_strndup(text + start, offset - start);
    g_autofree char *shown = cb_text_for_terminal(before);
    cb_say("  %.*s", (int)(end - start), text + start);
    cb_say("  %*s^", (int)cb_text_width(shown), "");
}

/* A syntax error is told here, and leaves *error unset. */
static CbQuery *make_query(const Arguments *arguments, GError **error)
{
    if (arguments->query && arguments->query_file) {
        cb_fail_usage(error, "give only one of --query and --query-file");
        return NULL;
    }
    const char *file = arguments->query_file;
    g_autofree char *text =
        file ? cb_query_read_file(file, error) : g_strdup(arguments->query ? arguments->query : "");
    if (!text)
        return NULL;
    size_t offset = 0;
    g_autoptr(GError) failure = NULL;
    g_autoptr(CbQuery) query = cb_query_parse(text, file ? file : "the query", &offset, &failure);
    if (!query) {
        cb_say("%s", failure->message);
        point_at(text, offset);
        return NULL;
    }
    return cb_query_apply_flags(query, &arguments->flags, error) ? g_steal_pointer(&query) : NULL;
}

static gboolean is_query(const char *text)
{
    size_t offset;
    g_autoptr(GError) failure = NULL;
    g_autoptr(CbQuery) query = cb_query_parse(text, "", &offset, &failure);
    return query && *text;
}

static GStrv choose_inputs(int n_operands, char **operands, GError **error)
{
    struct stat status;
    if (n_operands > 0 && stat(operands[0], &status) != 0 && is_query(operands[0])) {
        cb_fail_usage(error, "there is no file '%s'; a query goes after -q", operands[0]);
        return NULL;
    }
    if (n_operands == 0 && fstat(STDIN_FILENO, &status) == 0 && !S_ISCHR(status.st_mode))
        return cb_inputs_choose(1, (char *[]){"-"}, error);
    return cb_inputs_choose(n_operands, operands, error);
}

typedef struct {
    CbEngine *engine;
    gboolean verbose;
} Reading;

static gboolean read_input(const char *path, const CbProgress *progress, gboolean *truncated,
                           void *data, GError **error)
{
    const Reading *reading = data;
    if (reading->verbose)
        cb_say("reading %s", path);
    return cb_engine_read(reading->engine, path, progress, truncated, error);
}

typedef struct {
    CbQuery *query;
    char **paths;
    gboolean verbose;
} QueryTask;

static gboolean run(FILE *out, const char *out_name, void *data, GError **error)
{
    const QueryTask *task = data;
    CbQuery *query = task->query;
    if (!query->format && isatty(fileno(out)))
        query->format = &cb_table_printer;
    g_autoptr(CbStore) store = cb_store_new();
    g_autoptr(CbPrinter) printer = cb_printer_new(query, store, out, out_name);
    g_autoptr(CbEngine) engine = cb_engine_new(query, store, cb_printer_add, printer);
    /* Progress would get in between lines that are printed meanwhile. */
    gboolean prints_meanwhile = isatty(fileno(out)) && cb_engine_streams(engine) &&
                                query->format != &cb_table_printer &&
                                query->format != &cb_tree_printer;
    if (!cb_inputs_read(task->paths, !task->verbose && !prints_meanwhile, read_input,
                        &(Reading){engine, task->verbose}, error) ||
        !cb_printer_finish(printer, cb_engine_finish(engine), error))
        return FALSE;

    fflush(stdout);
    cb_inputs_warn_of_stale(task->paths);
    cb_inputs_tell_losses(cb_engine_summary(engine));
    g_auto(GStrv) warnings = cb_query_check(query, store);
    for (char **warning = warnings; *warning; warning++)
        cb_say("warning: %s", *warning);
    if (printer->warning)
        cb_say("%s", printer->warning);
    return TRUE;
}

/* Of cali-query's --help=TOPIC and --help TOPIC. Those of CalQL are in the plain help. */
static const char *take_topic(int argc, char **argv)
{
    static const char *const of_calql[] = {"calql", "let", "select", "where", "format", "", NULL};
    static char plain[] = "--help";
    for (int i = 1; i < argc && !g_str_equal(argv[i], "--"); i++) {
        const gboolean is_apart = g_str_equal(argv[i], "--help") || g_str_equal(argv[i], "-h");
        const char *topic = g_str_has_prefix(argv[i], "--help=") ? strchr(argv[i], '=') + 1
                            : is_apart && i + 1 < argc && *argv[i + 1] != '-' ? argv[i + 1]
                                                                              : NULL;
        if (!topic)
            continue;
        argv[i] = plain;
        return g_strv_contains(of_calql, topic) ? NULL : topic;
    }
    return NULL;
}

int cb_cmd_query(int argc, char **argv, GError **error)
{
    const char *topic = take_topic(argc, argv);
    g_autofree char *listing = topic ? cb_listing_of(topic, error) : NULL;
    if (topic)
        return listing && puts(listing) >= 0 ? 0 : 2;
    g_auto(Arguments) arguments = {0};
    if (!parse_arguments(&arguments, &argc, &argv, error))
        return 2;
    if (arguments.version) {
        puts("cali-bpf " CALI_BPF_VERSION);
        return 0;
    }
    g_autoptr(CbQuery) query = make_query(&arguments, error);
    if (!query || (query->format && query->format != &cb_cali_printer &&
                   !cb_spares_recordings(arguments.output, error)))
        return 2;
    g_auto(GStrv) paths = choose_inputs(argc - 1, argv + 1, error);
    return !paths || !cb_write_to(arguments.output, paths, run,
                                  &(QueryTask){query, paths, arguments.verbose}, error);
}
