#include "tools/session/option_words.h"

#include "loader/base/error.h"
#include "tools/query/suggest.h"

#include <string.h>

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

gboolean cb_option_words_parse(GOptionContext *context, const GOptionEntry *options, int *argc,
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
