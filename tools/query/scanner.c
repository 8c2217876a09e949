#include "tools/query/scanner.h"

#include "loader/base/error.h"
#include "tools/query/suggest.h"

#include <string.h>

#define WORD_ENDS ",;()=<>"
#define ARGUMENT_ENDS ",;()"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with queries that are copied from web pages */

static size_t space_length(const char *at)
{
    return g_ascii_isspace(*at) ? 1 : g_str_has_prefix(at, NO_BREAK_SPACE) ? 2 : 0;
}

static void start_token(CbScanner *scanner)
{
    while (space_length(scanner->at) > 0)
        scanner->at += space_length(scanner->at);
    scanner->token = scanner->at;
}

static gboolean ends_word(const char *at, const char *ends)
{
    return strchr(ends, *at) || space_length(at) > 0 ||
           (at[0] == '!' && at[1] == '=' && strchr(ends, '='));
}

gboolean cb_scan_fail(CbScanner *scanner, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);

    size_t line = 1;
    size_t column = 1;
    for (const char *c = scanner->text; c < scanner->token; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    if (!strchr(scanner->text, '\n'))
        return cb_fail_usage(scanner->error, "%s, column %zu: %s", scanner->origin, column, what);
    return cb_fail_usage(scanner->error, "%s, line %zu, column %zu: %s", scanner->origin, line,
                         column, what);
}

gboolean cb_scan_expected(CbScanner *scanner, const char *what)
{
    if (cb_scan_at_end(scanner))
        return cb_scan_fail(scanner, "expected %s, but the text ends", what);
    int length = 0;
    while (length < 40 && !ends_word(scanner->at + length, WORD_ENDS))
        length++;
    return cb_scan_fail(scanner, "expected %s, not '%.*s'", what, MAX(length, 1), scanner->at);
}

gboolean cb_scan_at_end(CbScanner *scanner)
{
    start_token(scanner);
    return *scanner->at == '\0';
}

gboolean cb_scan_sign(CbScanner *scanner, const char *sign)
{
    start_token(scanner);
    if (!g_str_has_prefix(scanner->at, sign))
        return FALSE;
    scanner->at += strlen(sign);
    return TRUE;
}

gboolean cb_scan_sees(CbScanner *scanner, const char *const *keywords)
{
    start_token(scanner);
    for (; *keywords; keywords++) {
        size_t length = strlen(*keywords);
        if (g_ascii_strncasecmp(scanner->at, *keywords, length) == 0 &&
            ends_word(scanner->at + length, WORD_ENDS))
            return TRUE;
    }
    return FALSE;
}

gboolean cb_scan_keyword(CbScanner *scanner, const char *keyword)
{
    if (!cb_scan_sees(scanner, (const char *[]){keyword, NULL}))
        return FALSE;
    scanner->at += strlen(keyword);
    return TRUE;
}

static const char *scan_until(CbScanner *scanner, const char *ends, const char *what)
{
    start_token(scanner);
    if (ends_word(scanner->at, ends)) {
        cb_scan_expected(scanner, what);
        return NULL;
    }
    if (g_str_has_prefix(scanner->at, "\u201c") || g_str_has_prefix(scanner->at, "\u201e")) {
        cb_scan_fail(scanner, "this is a typographic quote; type a plain \"");
        return NULL;
    }
    /* Taken as a letter, SQL's quote would make a condition that nothing meets. */
    if (*scanner->at == '\'' || g_str_has_prefix(scanner->at, "\u2018")) {
        cb_scan_fail(scanner, "this is a single quote; text goes in double quotes");
        return NULL;
    }
    g_autoptr(GString) word = g_string_new(NULL);
    const char *quote = NULL;
    const char *at = scanner->at;
    for (; *at && (quote || !ends_word(at, ends)); at++) {
        if (*at == '"')
            quote = quote ? NULL : at;
        else if (*at == '\\' && at[1])
            g_string_append_c(word, *++at);
        else
            g_string_append_c(word, *at);
    }
    if (quote) {
        scanner->token = quote;
        cb_scan_fail(scanner, "this quote is never closed");
        return NULL;
    }
    scanner->at = at;
    return cb_query_keep(scanner->query, word->str);
}

const char *cb_scan_word(CbScanner *scanner, const char *what)
{
    return scan_until(scanner, WORD_ENDS, what);
}

const char *cb_scan_argument(CbScanner *scanner, const char *what)
{
    return scan_until(scanner, ARGUMENT_ENDS, what);
}

gboolean cb_scan_choice(CbScanner *scanner, const char *what, const char *(*name_at)(size_t),
                        size_t *index)
{
    CbSuggestion suggestion = {.typed = cb_scan_word(scanner, what)};
    if (!suggestion.typed)
        return FALSE;
    for (*index = 0; name_at(*index); ++*index)
        if (g_ascii_strcasecmp(suggestion.typed, name_at(*index)) == 0)
            return TRUE;

    g_autoptr(GString) all = g_string_new("use one of");
    for (size_t i = 0; name_at(i); i++) {
        cb_suggestion_offer(&suggestion, name_at(i));
        g_string_append_printf(all, "%s %s", i > 0 ? "," : "", name_at(i));
    }
    g_autofree char *advice = cb_suggestion_text(&suggestion, all->str);
    return cb_scan_fail(scanner, "'%.40s' is not %s; %s", suggestion.typed, what, advice);
}
