/* cali-bpf advise */
#include "tools/advisor/advisor.h"
#include "tools/cali/decode.h"
#include "tools/cli/cli.h"
#include "tools/cli/reading.h"
#include "tools/session/output/file_names.h"

#include <unistd.h>

/* As typed. */
typedef struct {
    char *format;
    char *min_index;
    char *min_count;
    char *max_count;
    GStrv rules;
    gboolean no_default_rules;
} Arguments;

static void arguments_clear(Arguments *arguments)
{
    g_free(arguments->format);
    g_free(arguments->min_index);
    g_free(arguments->min_count);
    g_free(arguments->max_count);
    g_strfreev(arguments->rules);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

static gboolean parse_arguments(Arguments *arguments, int *argc, char ***argv, GError **error)
{
    const GOptionEntry options[] = {
        {"format", 'f', 0, G_OPTION_ARG_FILENAME, &arguments->format, "text (the default) or json",
         "FORMAT"},
        {"rules", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments->rules,
         "Add a Lua rule, or a directory of them; may be repeated", "PATH"},
        {"no-default-rules", 0, 0, G_OPTION_ARG_NONE, &arguments->no_default_rules,
         "Run only those of --rules", NULL},
        {"min-index", 0, 0, G_OPTION_ARG_FILENAME, &arguments->min_index,
         "Hide advice with a lower index (5)", "INDEX"},
        {"min-count", 0, 0, G_OPTION_ARG_FILENAME, &arguments->min_count,
         "Show the first N pieces whatever their index (5)", "N"},
        {"max-count", 0, 0, G_OPTION_ARG_FILENAME, &arguments->max_count,
         "Show no more than N pieces (15)", "N"},
        {0},
    };
    const CbUsage usage = {
        .operands = "[FILE...]",
        .summary = "Give ranked advice from the recordings of a program. Without FILE, those in\n"
                   "this directory are read. Only the newest build's are used.",
        .details = "A piece's index, from 0 to 100, is the percentage of the time at stake.",
        .example = "sudo cali-bpf run --counters syscalls,io -- ./solver\n"
                   "sudo cali-bpf fprof -- ./solver\n"
                   "cali-bpf advise",
    };
    return cb_parse_options(&usage, options, argc, argv, error);
}

static gboolean choose_options(const Arguments *arguments, CbAdviceOptions *options, GError **error)
{
    if (arguments->no_default_rules && !arguments->rules)
        return cb_fail_usage(error, "--no-default-rules leaves no rule; add yours with --rules");
    options->rules = (const char *const *)arguments->rules;
    options->no_default_rules = arguments->no_default_rules;
    return cb_parse_percent("--min-index", arguments->min_index, 100, &options->min_index, error) &&
           cb_parse_count("--min-count", arguments->min_count, 0, UINT32_MAX, &options->min_count,
                          error) &&
           cb_parse_count("--max-count", arguments->max_count, 1, UINT32_MAX, &options->max_count,
                          error);
}

typedef struct {
    CbAdvisor *advisor;
    gboolean named; /* by the user */
    guint n_read;
    GError *first_failure;
} AdviseInput;

/* A damaged file that merely lies in the directory does not stand in the way of the others. */
static gboolean add_file(const char *path, const CbProgress *progress, gboolean *truncated,
                         void *data, GError **error)
{
    AdviseInput *reading = data;
    g_autoptr(GError) failure = NULL;
    g_autoptr(CbProfile) profile =
        cb_profile_read_watched(path, progress, reading->named ? error : &failure);
    if (profile) {
        *truncated = reading->named && cb_profile_health(profile)->truncated;
        cb_advisor_add(reading->advisor, profile, path);
        reading->n_read++;
    } else if (failure) {
        cb_advisor_set_aside(reading->advisor, path, failure->message);
        if (!reading->first_failure)
            reading->first_failure = g_steal_pointer(&failure);
    }
    return profile || !reading->named;
}

static gboolean read_recordings(CbAdvisor *advisor, int n_operands, char **operands, GError **error)
{
    AdviseInput reading = {advisor, .named = n_operands > 0};
    g_auto(GStrv) paths =
        reading.named ? cb_inputs_choose(n_operands, operands, error) : cb_list_recordings(error);
    if (paths)
        cb_inputs_drop_stale(paths, FALSE);
    if (!paths || !cb_inputs_read(paths, TRUE, add_file, &reading, error))
        return FALSE;
    if (reading.n_read == 0)
        g_propagate_error(error, g_steal_pointer(&reading.first_failure));
    g_clear_error(&reading.first_failure);
    return reading.n_read > 0;
}

static void tell_losses(const json_t *recordings)
{
    for (size_t i = 0; i < json_array_size(recordings); i++) {
        const json_t *recording = json_array_get(recordings, i);
        const json_t *remarks = json_object_get(recording, "remarks");
        if (json_is_true(json_object_get(recording, "complete")))
            continue;
        for (size_t r = 0; r < json_array_size(remarks); r++)
            cb_say("%s: %s", json_string_value(json_object_get(recording, "file")),
                   json_string_value(json_array_get(remarks, r)));
    }
}

int cb_cmd_advise(int argc, char **argv, GError **error)
{
    g_auto(Arguments) arguments = {0};
    CbAdviceOptions options = cb_advice_defaults();
    static const char *const formats[] = {"text", "json", NULL};
    guint as_json = 0;
    if (!parse_arguments(&arguments, &argc, &argv, error) ||
        !CB_PARSE_CHOICE("--format", arguments.format, formats, &as_json, error) ||
        !choose_options(&arguments, &options, error))
        return 2;
    g_autoptr(CbAdvisor) advisor = cb_advisor_new();
    if (!read_recordings(advisor, argc - 1, argv + 1, error))
        return 1;
    json_auto_t *advice = cb_advisor_advise(advisor, &options, error);
    if (!advice)
        return 1;

    if (as_json) {
        json_dumpf(advice, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        const CbFormatOptions terminal = cb_describe_terminal(STDOUT_FILENO);
        cb_advice_print(advice, &terminal, stdout);
    }
    fflush(stdout);
    if (as_json)
        tell_losses(json_object_get(advice, "recordings"));
    const json_t *broken = json_object_get(advice, "broken_rules");
    for (size_t i = 0; i < json_array_size(broken); i++) {
        g_autofree char *text = cb_broken_rule_text(json_array_get(broken, i));
        cb_say("broken rule: %s", text);
    }
    /* A script must not take the silence of a broken rule for a clean bill of health. */
    return json_array_size(broken) > 0;
}
