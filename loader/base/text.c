#include "loader/base/text.h"

#include <inttypes.h>
#include <stdint.h>
#include <string.h>

#define MAX_DIGITS 26 /* of 64 bits, with commas */
#define REPLACEMENT "\xef\xbf\xbd"

static gboolean moves_text(gunichar c)
{
    return g_unichar_iscntrl(c) || c == 0x061c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *cb_text_for_terminal(const char *text)
{
    const char *plain = text;
    while (*plain >= ' ' && *plain <= '~')
        plain++;
    if (!*plain)
        return g_strdup(text);

    GString *out = g_string_sized_new(strlen(text));
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c)) {
            g_string_append_printf(out, "\\x%02x", (guchar)*text++);
            continue;
        }
        if (!moves_text(c))
            g_string_append_unichar(out, c);
        else if (c == '\n' || c == '\r' || c == '\t')
            g_string_append(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
        else
            g_string_append_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        text = g_utf8_next_char(text);
    }
    return g_string_free(out, FALSE);
}

/* Text that reads like an escape is escaped itself, or two names could come out as one. */
static gboolean looks_escaped(const char *text)
{
    return g_str_has_prefix(text, REPLACEMENT) && g_ascii_isxdigit(text[3]) &&
           g_ascii_isxdigit(text[4]);
}

char *cb_text_for_json(const char *text)
{
    if (g_utf8_validate(text, -1, NULL) && !strstr(text, REPLACEMENT))
        return g_strdup(text);

    GString *out = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(c) || (c == 0xfffd && looks_escaped(text))) {
            g_string_append_printf(out, REPLACEMENT "%02X", (guchar)*text++);
        } else {
            g_string_append_unichar(out, c);
            text = g_utf8_next_char(text);
        }
    }
    return g_string_free(out, FALSE);
}

/* Writes backwards from `end`, and gives the start. printf would take most of a long report's time.
 */
static char *prepend_digits(char *end, uint64_t number, int n_decimals, gboolean with_commas)
{
    for (int place = -n_decimals; number > 0 || place <= 0; place++, number /= 10) {
        if (place == 0 && n_decimals > 0)
            *--end = '.';
        else if (with_commas && place > 0 && place % 3 == 0)
            *--end = ',';
        *--end = (char)('0' + number % 10);
    }
    return end;
}

guint cb_text_replace(GString *text, const char *old, const char *replacement)
{
    if (!strstr(text->str, old))
        return 0;
    g_auto(GStrv) parts = g_strsplit(text->str, old, -1);
    g_autofree char *joined = g_strjoinv(replacement, parts);
    g_string_assign(text, joined);
    return g_strv_length(parts) - 1;
}

char *cb_format_duration(uint64_t duration_ns)
{
    /* Each limit is where rounding would reach the next unit. */
    static const struct {
        const char *name;
        double size_ns;
        double limit;
    } units[] = {{"us", 1e3, 999.5}, {"ms", 1e6, 999.5}, {"s", 1e9, 3599.5}, {"h", 3.6e12, 1e99}};

    if (duration_ns < 1000)
        return g_strdup_printf("%" PRIu64 " ns", duration_ns);
    size_t unit = 0;
    while ((double)duration_ns / units[unit].size_ns >= units[unit].limit)
        unit++;
    const double value = (double)duration_ns / units[unit].size_ns;
    const int n_decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    /* The product is exact, and a tie goes to the even digit, so this rounds as printf does. */
    const long double scaled = (long double)value * (n_decimals == 2 ? 100 : n_decimals ? 10 : 1);
    const uint64_t whole = (uint64_t)scaled;
    const gboolean rounds_up = whole % 2 ? scaled - whole >= 0.5L : scaled - whole > 0.5L;
    char text[MAX_DIGITS + sizeof " us"];
    text[MAX_DIGITS] = ' ';
    g_strlcpy(text + MAX_DIGITS + 1, units[unit].name, sizeof "us");
    return g_strdup(prepend_digits(text + MAX_DIGITS, whole + rounds_up, n_decimals, FALSE));
}

char *cb_format_count(uint64_t count)
{
    char text[MAX_DIGITS + 1] = "";
    return g_strdup(prepend_digits(text + MAX_DIGITS, count, 0, TRUE));
}

char *cb_format_count_of(uint64_t count, const char *one, const char *many)
{
    g_autofree char *digits = cb_format_count(count);
    return g_strconcat(digits, " ", count == 1 ? one : many, NULL);
}

static size_t width_at(const char *text)
{
    if ((guchar)*text < 0x80)
        return 1;
    gunichar c = g_utf8_get_char(text);
    return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

size_t cb_text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text = (guchar)*text < 0x80 ? text + 1 : g_utf8_next_char(text))
        width += width_at(text);
    return width;
}

char *cb_text_shorten(const char *text, size_t width)
{
    width = MAX(width, 5);
    if (cb_text_width(text) <= width)
        return g_strdup(text);

    size_t room = width - strlen("...");
    const char *tail = text + strlen(text);
    for (size_t left = room * 2 / 5; width_at(g_utf8_prev_char(tail)) <= left;) {
        tail = g_utf8_prev_char(tail);
        left -= width_at(tail);
        room -= width_at(tail);
    }
    const char *head_end = text;
    for (; width_at(head_end) <= room; head_end = g_utf8_next_char(head_end))
        room -= width_at(head_end);
    return g_strdup_printf("%.*s...%s", (int)(head_end - text), text, tail);
}

/* A number stays on one line with its unit. */
static size_t width_with_unit(char **word)
{
    size_t width = cb_text_width(word[0]);
    if (!g_ascii_isdigit(*word[0]) || !word[1] || strcspn(word[1], ",.;") > strlen("ms"))
        return width;
    return width + 1 + cb_text_width(word[1]);
}

char *cb_text_wrap(const char *text, size_t width, size_t indent)
{
    if (width == 0)
        return g_strdup(text);
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    GString *out = g_string_new(NULL);
    size_t used = 0;
    for (char **word = words; *word; word++) {
        if (used > indent && used + 1 + width_with_unit(word) > width) {
            g_string_append_printf(out, "\n%*s", (int)indent, "");
            used = indent;
        } else if (word > words) {
            g_string_append_c(out, ' ');
            used++;
        }
        g_string_append(out, *word);
        used += cb_text_width(*word);
    }
    return g_string_free(out, FALSE);
}

/* ---- Suggestions ---- */

#define MAX_LENGTH 128

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static size_t count_edits(const char *a, size_t n_a, const char *b, size_t n_b)
{
    uint8_t edits[MAX_LENGTH + 1][MAX_LENGTH + 1];
    for (size_t i = 0; i <= n_a; i++) {
        for (size_t j = 0; j <= n_b; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int changed = g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]);
            int fewest = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            fewest = MIN(fewest, edits[i - 1][j - 1] + changed);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)fewest;
        }
    }
    return edits[n_a][n_b];
}

void cb_suggestion_offer(CbSuggestion *suggestion, const char *name)
{
    size_t n_typed = strlen(suggestion->typed);
    size_t n_name = strlen(name);
    if (n_typed > MAX_LENGTH || n_name > MAX_LENGTH)
        return;
    size_t cost = count_edits(suggestion->typed, n_typed, name, n_name);
    /* A forgotten "sum#" or "event.end#" is many edits, but a common slip. */
    gboolean is_part = n_typed >= 3 && strcasestr(name, suggestion->typed);
    if ((is_part || cost <= (n_typed + 1) / 3) && (!suggestion->best || cost < suggestion->cost)) {
        suggestion->best = name;
        suggestion->cost = cost;
    }
}

char *cb_suggestion_text(const CbSuggestion *suggestion, const char *otherwise)
{
    return suggestion->best ? g_strdup_printf("did you mean '%s'?", suggestion->best)
                            : g_strdup(otherwise);
}
