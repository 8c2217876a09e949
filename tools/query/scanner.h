/* The words and signs of CalQL, and errors that say where in the text they are. */
#pragma once

#include "tools/query/query.h"

typedef struct {
    CbQuery *query; /* keeps the words */
    const char *origin;
    const char *text;
    const char *at;
    const char *token; /* the start of what was last looked at, where an error points */
    GError **error;
} CbScanner;

gboolean cb_scan_at_end(CbScanner *scanner);

/* Each of these takes what it is asked for if that comes next. A keyword is never quoted. */
gboolean cb_scan_sign(CbScanner *scanner, const char *sign);
gboolean cb_scan_keyword(CbScanner *scanner, const char *keyword);

/* Whether one of the keywords, which end with NULL, comes next. It is not taken. */
gboolean cb_scan_sees(CbScanner *scanner, const char *const *keywords);

/* A word, without its quotes and backslashes; NULL, and an error that expects `what`, if there is
 * none. An argument is a word that may also hold '=', '<' and '>'. */
const char *cb_scan_word(CbScanner *scanner, const char *what);
const char *cb_scan_argument(CbScanner *scanner, const char *what);

/* Takes a word that is one of the names that `name_at` gives until it returns NULL, in any case. */
gboolean cb_scan_choice(CbScanner *scanner, const char *what, const char *(*name_at)(size_t),
                        size_t *index);

/* Both set the error and return FALSE. The first points at the last token, the second at the next.
 */
gboolean cb_scan_fail(CbScanner *scanner, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean cb_scan_expected(CbScanner *scanner, const char *what);
