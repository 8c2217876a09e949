#include "tools/library/words.h"

#include "tools/session/option_words.h"

#include <errno.h>

/* Stands in for the command's own, which prints --help and exits. */
gboolean cb_parse_options(const CbUsage *usage G_GNUC_UNUSED, const GOptionEntry *options,
                          int *argc, char ***argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, options, NULL);
    return cb_option_words_parse(context, options, argc, argv, error) &&
           (*argc == 1 || cb_fail_usage(error, "unexpected word '%s'", (*argv)[1]));
}

gboolean cb_parse_words(const char *const *words, CbTargets *targets, GError **error)
{
    g_autoptr(GPtrArray) line = g_ptr_array_new();
    g_ptr_array_add(line, program_invocation_short_name);
    for (; words && *words; words++)
        g_ptr_array_add(line, (gpointer)*words);
    int argc = (int)line->len;
    g_ptr_array_add(line, NULL);
    char **argv = (char **)line->pdata;
    if (!cb_parse_targets(NULL, NULL, &argc, &argv, targets, error) ||
        !cb_targets_check(targets, "a recording", error))
        return FALSE;

    const CbRecordArguments *arguments = &targets->arguments;
    if (arguments->config && arguments->config->reports->len > 0)
        return cb_fail_usage(error, "that --config prints a report, and the library prints "
                                    "nothing; read a table instead");
    return !arguments->trace || arguments->output ||
           cb_fail_usage(error, "a trace needs a file; name one with -o");
}
