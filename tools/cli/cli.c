#include "tools/cli/cli.h"

#include "tools/profile/text.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

gboolean cb_parse_options(const CbUsage *usage, const GOptionEntry *options, int *argc,
                          char ***argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(usage->operands);
    g_autofree char *description = describe(usage);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, description);
    g_option_context_set_strict_posix(context, usage->takes_command);
    if (options)
        g_option_context_add_main_entries(context, options, NULL);

    g_autoptr(GError) failure = NULL;
    if (!g_option_context_parse(context, argc, argv, &failure)) {
        failure->message[0] = g_ascii_tolower(failure->message[0]);
        return cb_fail_usage(error, "%s; see '%s --help'", failure->message, g_get_prgname());
    }
    drop_separator(usage, argc, *argv);
    if (!usage->operands && *argc > 1)
        return cb_fail_usage(error, "unexpected argument '%s'; see '%s --help'", (*argv)[1],
                             g_get_prgname());
    return TRUE;
}

void cb_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *safe = cb_text_for_terminal(message);
    /* Inside a program, a thread may hold the stream's lock, or it may be for wide characters. */
    dprintf(STDERR_FILENO, "cali-bpf: %s\n", safe);
}
