#include "tools/analysis/cell.h"

#include "loader/base/text.h"

#include <libsmartcols.h>
#include <locale.h>
#include <string.h>

/* A spreadsheet runs a cell that starts like a formula, quoted or not, but not after a '. */
void cb_csv_put_text(const char *text, FILE *out)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    char first = safe[strspn(safe, " ")];
    fputs(first != '\0' && strchr("=+-@'", first) ? "\"'" : "\"", out);
    for (const char *c = safe; *c; c++) {
        if (*c == '"')
            putc_unlocked('"', out);
        putc_unlocked(*c, out);
    }
    putc_unlocked('"', out);
}

json_t *cb_json_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    g_autofree char *valid = cb_text_for_json(bytes);
    return json_string(valid);
}

json_t *cb_json_uint(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

/* ASCII, because Jansson would otherwise pass C1 controls and bidi overrides to a terminal. */
void cb_json_dump(const char *before, json_t *value, FILE *out)
{
    fputs(before, out);
    json_dumpf(value, out, JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

struct libscols_table *cb_table_new(const char *gap)
{
    struct libscols_table *table = scols_new_table();
    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    scols_table_enable_noencoding(table, TRUE);
    scols_table_set_column_separator(table, gap);
    return table;
}

/* libsmartcols measures text by the locale, and cells are UTF-8 in any locale. */
char *cb_table_draw(struct libscols_table *table)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    /* Where that locale is not installed it would measure such text for ever, so it escapes it. */
    if (!utf8)
        scols_table_enable_noencoding(table, FALSE);
    char *text = NULL;
    scols_print_table_to_string(table, &text);
    scols_unref_table(table);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return text;
}
