/* Turns other people's bytes, and numbers, into text to show. The caller frees every result. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* One line of UTF-8 that does nothing to a terminal. Control characters, bidirectional overrides
 * and bytes that are not UTF-8 become \n, \x1b, \u202e and the like. A second pass changes nothing.
 */
char *cb_text_for_terminal(const char *text);

/* UTF-8, to hand to json_string(). A byte that is not UTF-8 becomes U+FFFD and two hexadecimal
 * digits. Texts that differ stay different. */
char *cb_text_for_json(const char *text);

/* Replaces each `old` in the text, and gives how many there were. */
guint cb_text_replace(GString *text, const char *old, const char *replacement);

/* Three significant digits, whatever the locale: "812 ns", "1.50 us", "20.3 ms", "1.25 h". */
char *cb_format_duration(uint64_t duration_ns);

/* "1,234,567", whatever the locale. */
char *cb_format_count(uint64_t count);

/* "1 thread", "1,024 threads". */
char *cb_format_count_of(uint64_t count, const char *one, const char *many);

/* The terminal columns that UTF-8 text takes. */
size_t cb_text_width(const char *text);

/* UTF-8 text cut to `width` columns (at least 5), with "..." in place of its middle: long names
 * often differ only at their end. */
char *cb_text_shorten(const char *text, size_t width);

/* UTF-8 text broken at spaces into lines of `width` columns (0: no limit), with all but the first
 * indented. A word longer than a line stays whole. */
char *cb_text_wrap(const char *text, size_t width, size_t indent);

/* Finds the name that a mistyped one was probably meant to be. Start with `typed` alone set, and
 * offer every name that would have been right. */
typedef struct {
    const char *typed;
    const char *best; /* one of those offered; NULL while none is close */
    size_t cost;
} CbSuggestion;

void cb_suggestion_offer(CbSuggestion *suggestion, const char *name);

/* "did you mean 'NAME'?", or `otherwise`. The caller frees it. */
char *cb_suggestion_text(const CbSuggestion *suggestion, const char *otherwise);
