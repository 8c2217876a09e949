#include "tools/recipes/terms.h"

#include "loader/base/error.h"

#include <string.h>

static void free_term(gpointer data)
{
    CbConfigTerm *term = data;
    g_free(term->name);
    g_free(term->value);
    g_free(term->inside);
    g_free(term);
}

/* The first of `stops` outside quotes and parentheses, or the end. NULL if one is not closed. */
static const char *find_stop(const char *at, const char *stops)
{
    gboolean quoted = FALSE;
    size_t depth = 0;
    for (; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && depth == 0 && strchr(stops, *at))
            return at;
        else if (!quoted && *at == '(')
            depth++;
        else if (!quoted && *at == ')')
            depth--;
    }
    return quoted || depth > 0 ? NULL : at;
}

char *cb_term_unquote(const char *text, size_t length)
{
    g_autofree char *typed = g_strchug(g_strndup(text, length));
    GString *plain = g_string_new(NULL);
    size_t kept = 0;                           /* up to the last that is no bare blank */
    gboolean quoted = FALSE, has_lists = TRUE; /* until one is not closed */
    for (const char *at = typed; *at; at++) {
        const gboolean is_blank = !quoted && g_ascii_isspace(*at);
        const gboolean opens = *at == '(' && !quoted && has_lists;
        const char *close = opens ? find_stop(at + 1, ")") : NULL;
        has_lists &= !opens || (close && *close);
        if (close && *close) {
            g_string_append_len(plain, at, close + 1 - at);
            at = close;
        } else if (*at == '\\' && at[1]) {
            g_string_append_c(plain, *++at);
        } else if (*at == '"') {
            quoted = !quoted;
        } else {
            g_string_append_c(plain, *at);
        }
        kept = is_blank ? kept : plain->len;
    }
    return g_string_free(g_string_truncate(plain, kept), FALSE);
}

void cb_term_append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (; *text; text++)
        g_string_append_c(strchr("\"\\", *text) ? g_string_append_c(out, '\\') : out, *text);
    g_string_append_c(out, '"');
}

/* Gives what follows the term, or NULL if a quote or parenthesis is not closed. */
static const char *read_term(const char *at, CbConfigTerm *term)
{
    const char *end = find_stop(at, ",=()");
    if (!end)
        return NULL;
    term->name = cb_term_unquote(at, (size_t)(end - at));
    at = end + 1;
    if (*end == '=') {
        end = find_stop(at, ",)");
        term->value = end ? cb_term_unquote(at, (size_t)(end - at)) : NULL;
    } else if (*end == '(') {
        end = find_stop(at, ")");
        if (!end || !*end)
            return NULL;
        term->inside = g_strndup(at, (size_t)(end - at));
        end += 1 + strspn(end + 1, " \t\r\n");
    }
    return end;
}

static gboolean check_word(const char *word, const char *text, GError **error)
{
    static const char *const wrong[] = {"'", "\u2018", "\u201c", "\u201e"};
    word += strspn(word, " \t\r\n");
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        if (g_str_has_prefix(word, wrong[i]))
            return cb_fail_usage(error, "use plain double quotes, not %s, in %s", wrong[i], text);
    return TRUE;
}

gboolean cb_terms_check_quotes(const char *text, GError **error)
{
    for (const char *word = text; word && *word; word = find_stop(word, ",=()")) {
        word += strspn(word, " \t\r\n,=()");
        if (!check_word(word, text, error))
            return FALSE;
    }
    return TRUE;
}

GPtrArray *cb_terms_parse(const char *text, GError **error)
{
    g_autoptr(GPtrArray) terms = g_ptr_array_new_with_free_func(free_term);
    for (const char *at = text; *at; at += *at == ',') {
        if (!check_word(at, text, error))
            return NULL;
        CbConfigTerm *term = g_new0(CbConfigTerm, 1);
        g_ptr_array_add(terms, term);
        at = read_term(at, term);
        if (!at) {
            cb_fail_usage(error, "a quote or parenthesis is not closed in '%s'", text);
            return NULL;
        }
        if (*at && *at != ',') {
            cb_fail_usage(error, "expected a comma at column %td of '%s'", at - text + 1, text);
            return NULL;
        }
        if (!*term->name && !term->value && !term->inside)
            g_ptr_array_remove_index(terms, terms->len - 1);
    }
    return g_steal_pointer(&terms);
}

GStrv cb_terms_split(const char *text, const char *separators)
{
    GPtrArray *words = g_ptr_array_new();
    for (const char *at = text; *at; at += *at != '\0') {
        const char *end = find_stop(at, separators);
        const size_t length = end ? (size_t)(end - at) : strlen(at);
        char *word = cb_term_unquote(at, length);
        if (*word)
            g_ptr_array_add(words, word);
        else
            g_free(word);
        at += length;
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

gboolean cb_term_value(const CbConfigTerm *term, const char **value, GError **error)
{
    *value = term->value ? term->value : term->inside && *term->inside ? term->inside : NULL;
    return !term->value || *term->value ||
           cb_fail_usage(error, "Expected value after \"%s=\"", term->name);
}
