/* A subcommand's options and operands, and its --help. */
#include "tools/cli/cli.h"
#include "tools/session/option_words.h"

#include <string.h>

static char *describe(const CbUsage *usage)
{
    GString *text = g_string_new(usage->details);
    g_string_append(text, usage->details ? "\n\nExample:\n" : "Example:\n");
    g_auto(GStrv) lines = g_strsplit(usage->example, "\n", -1);
    for (char **line = lines; *line; line++)
        g_string_append_printf(text, "%s  %s", line == lines ? "" : "\n", *line);
    return g_string_free(text, FALSE);
}

/* GOption leaves the "--" in when an operand after it starts with a dash. */
static void drop_separator(const CbUsage *usage, int *argc, char **argv)
{
    int end = usage->takes_command ? MIN(*argc, 2) : *argc;
    for (int i = 1; i < end; i++) {
        if (strcmp(argv[i], "--") == 0) {
            memmove(&argv[i], &argv[i + 1], (size_t)(*argc - i - 1) * sizeof *argv);
            argv[--*argc] = NULL;
            return;
        }
    }
}

static gboolean check_operand(const CbUsage *usage, gboolean takes_pid, const char *word,
                              GError **error)
{
    if (takes_pid && g_ascii_isdigit(*word) && !word[strspn(word, "0123456789,")] &&
        !(usage->operands && g_file_test(word, G_FILE_TEST_EXISTS)))
        return cb_fail_usage(error, "a process id goes after -p, as in -p %s", word);
    if (usage->operands)
        return TRUE;
    if (takes_pid)
        return cb_fail_usage(error,
                             "unexpected argument '%s'; -p takes the id of a running process, and "
                             "`cali-bpf run` starts a command",
                             word);
    return cb_fail_usage(error, "unexpected argument '%s'; see `%s --help`", word, g_get_prgname());
}

gboolean cb_parse_options(const CbUsage *usage, const GOptionEntry *options, int *argc,
                          char ***argv, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    gboolean takes_pid = FALSE;
    for (; options && options->long_name; options++) {
        GOptionEntry entry = *options;
        if (g_strv_contains(usage->unlisted, entry.long_name))
            entry.flags |= G_OPTION_FLAG_HIDDEN;
        takes_pid |= g_str_equal(entry.long_name, "pid");
        g_array_append_val(entries, entry);
    }
    g_autoptr(GOptionContext) context = g_option_context_new(usage->operands);
    g_autofree char *description = describe(usage);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, description);
    g_option_context_set_strict_posix(context, usage->takes_command);
    g_option_context_add_main_entries(context, (GOptionEntry *)entries->data, NULL);

    g_autoptr(GError) failure = NULL;
    if (!cb_option_words_parse(context, (GOptionEntry *)entries->data, argc, argv, &failure))
        return cb_fail_usage(error, "%s; see `%s --help`", failure->message, g_get_prgname());
    drop_separator(usage, argc, *argv);
    return *argc == 1 || check_operand(usage, takes_pid, (*argv)[1], error);
}
