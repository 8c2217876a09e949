/* The syntax of Caliper's configuration strings: name, name=value and name(terms), with commas. */
#pragma once

#include <glib.h>

typedef struct {
    char *name;
    char *value;  /* after "=", or NULL */
    char *inside; /* between parentheses, as typed, or NULL */
} CbConfigTerm;

/* Fails if a word begins with a single or typographic quote, which would become part of a name. */
gboolean cb_terms_check_quotes(const char *text, GError **error);

/* An array of CbConfigTerm. Double quotes and backslashes keep punctuation as text. */
GPtrArray *cb_terms_parse(const char *text, GError **error);

/* Without its quotes, backslashes and outer white space. What stands in bare parentheses is a list
 * that is yet to be parsed, and keeps them. The caller frees it. */
char *cb_term_unquote(const char *text, size_t length);

/* In double quotes, as a term or CalQL takes any text. */
void cb_term_append_quoted(GString *out, const char *text);

/* The words between `separators`, unquoted, and without the empty ones. The caller frees them. */
GStrv cb_terms_split(const char *text, const char *separators);

/* What follows the "=" or stands in the parentheses; NULL if the name stands alone. */
gboolean cb_term_value(const CbConfigTerm *term, const char **value, GError **error);
