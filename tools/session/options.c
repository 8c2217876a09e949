#include "tools/session/options.h"

#include "loader/base/text.h"
#include "tools/cali/record.h"

#include <math.h>
#include <string.h>

/* ---- Where GOption is lax or vague ---- */

/* `word` is a long option's name, which may have "=VALUE" after it. */
static const GOptionEntry *find_name(const GOptionEntry *option, const char *word)
{
    const size_t length = strcspn(word, "=");
    for (; option->long_name; option++)
        if (strlen(option->long_name) == length && strncmp(option->long_name, word, length) == 0)
            return option;
    return NULL;
}

static const GOptionEntry *find_letter(const GOptionEntry *option, char letter)
{
    for (; option->long_name; option++)
        if (option->short_name == letter)
            return option;
    return NULL;
}

static gboolean is_flag(const GOptionEntry *option)
{
    return option->arg == G_OPTION_ARG_NONE;
}

static gboolean refuse_unknown(const GOptionEntry *option, const char *word, GError **error)
{
    const char *bare = word + strspn(word, "-");
    g_autofree char *typed = g_strndup(bare, strcspn(bare, "="));
    CbSuggestion suggestion = {.typed = typed};
    for (; option->long_name; option++)
        if (!(option->flags & G_OPTION_FLAG_HIDDEN))
            cb_suggestion_offer(&suggestion, option->long_name);
    return suggestion.best ? cb_fail_usage(error, "unknown option %s (did you mean --%s?)", word,
                                           suggestion.best)
                           : cb_fail_usage(error, "unknown option %s", word);
}

/* Sets *wanting to the option whose value is the next word, if there is one. */
static gboolean check_long(const GOptionEntry *options, const char *word,
                           const GOptionEntry **wanting, GError **error)
{
    const GOptionEntry *option = find_name(options, word + 2);
    if (!option)
        return refuse_unknown(options, word, error);
    const gboolean has_value = strchr(word, '=') != NULL;
    if (is_flag(option))
        return !has_value || cb_fail_usage(error, "--%s takes no value", option->long_name);
    *wanting = has_value ? NULL : option;
    return TRUE;
}

/* The same for letters. A word that GOption cannot read is replaced by one that `made` holds. */
static gboolean check_letters(const GOptionEntry *options, char **word, GPtrArray *made,
                              const GOptionEntry **wanting, GError **error)
{
    const char *letters = *word + 1;
    if (find_name(options, letters)) /* -flat is not -f lat */
        return refuse_unknown(options, *word, error);
    for (const char *at = letters; *at; at++) {
        const GOptionEntry *option = find_letter(options, *at);
        if (!option)
            return refuse_unknown(options, *word, error);
        if (is_flag(option))
            continue;
        if (!at[1]) {
            *wanting = option;
        } else if (at == letters) {
            *word = g_strdup_printf("--%s=%s", option->long_name, at + 1);
            g_ptr_array_add(made, *word);
        } else {
            return cb_fail_usage(error, "-%c takes a value, so write it apart from the rest of %s",
                                 *at, *word);
        }
        break;
    }
    return TRUE;
}

static gboolean is_value(const GOptionEntry *options, const char *word)
{
    return word && !(g_str_has_prefix(word, "--") && (!word[2] || find_name(options, word + 2)));
}

static gboolean asks_for_help(const char *word)
{
    return g_strv_contains((const char *[]){"--help", "-h", "-?", NULL}, word);
}

static gboolean parse_strictly(GOptionContext *context, const GOptionEntry *options, int *argc,
                               char ***argv, GError **error)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
    for (char **word = *argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if ((*word)[0] != '-' || !(*word)[1]) {
            if (g_option_context_get_strict_posix(context))
                break;
            continue;
        }
        if (g_option_context_get_help_enabled(context) && asks_for_help(*word))
            break;
        const GOptionEntry *wanting = NULL;
        if ((*word)[1] == '-' ? !check_long(options, *word, &wanting, error)
                              : !check_letters(options, word, made, &wanting, error))
            return FALSE;
        if (wanting && !is_value(options, word[1]))
            return cb_fail_usage(error, "%s needs %s after it", *word, wanting->arg_description);
        word += wanting != NULL;
    }
    return g_option_context_parse(context, argc, argv, error);
}

/* ---- A command line ---- */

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
    g_autoptr(GOptionContext) context = g_option_context_new(usage ? usage->operands : NULL);
    if (!usage) {
        g_option_context_set_help_enabled(context, FALSE);
        g_option_context_add_main_entries(context, options, NULL);
        return parse_strictly(context, options, argc, argv, error) &&
               (*argc == 1 || cb_fail_usage(error, "unexpected word '%s'", (*argv)[1]));
    }
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    gboolean takes_pid = FALSE;
    for (; options && options->long_name; options++) {
        GOptionEntry entry = *options;
        if (g_strv_contains(usage->unlisted, entry.long_name))
            entry.flags |= G_OPTION_FLAG_HIDDEN;
        takes_pid |= g_str_equal(entry.long_name, "pid");
        g_array_append_val(entries, entry);
    }
    g_autofree char *description = describe(usage);
    g_option_context_set_summary(context, usage->summary);
    g_option_context_set_description(context, description);
    g_option_context_set_strict_posix(context, usage->takes_command);
    g_option_context_add_main_entries(context, (GOptionEntry *)entries->data, NULL);

    g_autoptr(GError) failure = NULL;
    if (!parse_strictly(context, (GOptionEntry *)entries->data, argc, argv, &failure))
        return cb_fail_usage(error, "%s; see `%s --help`", failure->message, g_get_prgname());
    drop_separator(usage, argc, *argv);
    return *argc == 1 || check_operand(usage, takes_pid, (*argv)[1], error);
}

/* ---- Values ---- */

static gboolean refuse(const char *option, const char *kind, const char *text, GError **error)
{
    return *text ? cb_fail_usage(error, "%s takes %s, not '%s'", option, kind, text)
                 : cb_fail_usage(error, "%s takes %s, and was given none", option, kind);
}

gboolean cb_parse_count(const char *option, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count, GError **error)
{
    guint64 value = *count;
    if (!text || g_ascii_string_to_unsigned(text, 10, least, most, &value, NULL)) {
        *count = (uint32_t)value;
        return TRUE;
    }
    g_autofree char *kind = most == UINT32_MAX && strlen(text) < strlen("4294967295")
                                ? g_strdup_printf("a whole number from %u up", least)
                                : g_strdup_printf("a whole number from %u to %u", least, most);
    return refuse(option, kind, text, error);
}

gboolean cb_parse_percent(const char *option, const char *text, double most, double *percent,
                          GError **error)
{
    if (!text)
        return TRUE;
    g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
    CbValue value;
    if (cb_value_parse(CB_TYPE_DOUBLE, number, &value) && value.d >= 0 && value.d <= most) {
        *percent = value.d;
        return TRUE;
    }
    g_autofree char *kind = g_strdup_printf("a percentage from 0 to %g, such as 2.5", most);
    return refuse(option, kind, text, error);
}

gboolean cb_parse_seconds(const char *option, const char *text, double *seconds, GError **error)
{
    if (!text)
        return TRUE;
    char *end = NULL;
    *seconds = g_ascii_strtod(text, &end);
    return (!*end && isfinite(*seconds) && *seconds > 0) ||
           refuse(option, "a number of seconds, such as 10 or 0.5", text, error);
}

static const char *name_at(const void *table, size_t stride, guint index)
{
    return G_STRUCT_MEMBER(const char *, table, stride *index);
}

gboolean cb_parse_choice(const char *option, const char *text, const void *table, size_t stride,
                         guint *index, GError **error)
{
    if (!text)
        return TRUE;
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name;
    for (guint i = 0; (name = name_at(table, stride, i)); i++) {
        if (g_str_equal(text, name)) {
            *index = i;
            return TRUE;
        }
        g_string_append(names, i == 0 ? "" : name_at(table, stride, i + 1) ? ", " : " or ");
        g_string_append(names, name);
    }
    return refuse(option, names->str, text, error);
}

static gboolean parse_number(const char *value, pid_t *pid, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(value, 10, 1, G_MAXINT32, &number, NULL))
        return cb_fail_usage(error, "-p takes a process id, not '%s'; `pgrep NAME` finds one",
                             value);
    *pid = (pid_t)number;
    return TRUE;
}

GArray *cb_parse_pids(char **values, GError **error)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autofree char *all = g_strjoinv(",", values);
    g_auto(GStrv) words = g_strsplit_set(all, ", \t\r\n", -1);
    for (char **word = words; *word; word++) {
        pid_t pid = 0;
        if (**word && !parse_number(*word, &pid, error))
            return NULL;
        if (pid)
            g_array_append_val(pids, pid);
    }
    if (pids->len)
        return g_steal_pointer(&pids);
    cb_fail_usage(error, "-p takes a process id, and was given none; `pgrep NAME` finds one");
    return NULL;
}

gboolean cb_parse_pid(char **values, pid_t *pid, GError **error)
{
    g_autoptr(GArray) pids = cb_parse_pids(values, error);
    if (!pids)
        return FALSE;
    *pid = g_array_index(pids, pid_t, 0);
    return pids->len == 1 ||
           cb_fail_usage(error, "-p takes one process id here, and was given %u", pids->len);
}
