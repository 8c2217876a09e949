#include "tools/cali/json_table.h"

#include "loader/base/error.h"

#include <string.h>

typedef struct {
    CbJsonTable *table;
    CbStore *store;
    char *at;
    const char *end;
    GHashTable *key_places; /* one more than each one's place in `keys` */
    GArray *last_cells;     /* by key: one more than the place of its latest cell */
} Scanner;

CbJsonCell cb_json_cell_of(const json_t *value, CbStore *store)
{
    if (!value || json_is_null(value))
        return (CbJsonCell){.type = CB_JSON_NULL};
    if (json_is_integer(value))
        return (CbJsonCell){{.i = json_integer_value(value)}, .type = CB_TYPE_INT};
    if (json_is_real(value))
        return (CbJsonCell){{.d = json_real_value(value)}, .type = CB_TYPE_DOUBLE};
    char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    const char *text = dumped ? dumped : json_string_value(value);
    const CbJsonCell cell = {{.s = cb_store_intern(store, text ? text : "")},
                             .type = CB_TYPE_STRING};
    free(dumped);
    return cell;
}

static inline char peek(Scanner *scanner)
{
    while (*scanner->at == ' ' || *scanner->at == '\n' || *scanner->at == '\r' ||
           *scanner->at == '\t')
        scanner->at++;
    return *scanner->at;
}

static inline gboolean take(Scanner *scanner, char mark)
{
    const gboolean is_there = peek(scanner) == mark;
    scanner->at += is_there;
    return is_there;
}

static json_t *take_tree(Scanner *scanner)
{
    json_error_t place;
    json_t *value = json_loadb(scanner->at, (size_t)(scanner->end - scanner->at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &place);
    scanner->at += value ? place.position : 0;
    return value;
}

/* A number, or ASCII with no escape. An integer beyond 63 bits is taken as a double. */
static inline gboolean take_plain(Scanner *scanner, CbJsonCell *cell)
{
    const gboolean is_text = peek(scanner) == '"';
    char *start = scanner->at + is_text, *end = start;
    while (is_text ? *end >= ' ' && *end <= '~' && *end != '"' && *end != '\\'
                   : (*end >= '0' && *end <= '9') || *end == '.' || *end == '-' || *end == '+' ||
                         *end == 'e' || *end == 'E')
        end++;
    const char after = *end;
    if (is_text ? after != '"' : end == start)
        return FALSE;
    *end = '\0';
    cell->type = is_text                                               ? CB_TYPE_STRING
                 : cb_value_parse(CB_TYPE_INT, start, &cell->value)    ? CB_TYPE_INT
                 : cb_value_parse(CB_TYPE_DOUBLE, start, &cell->value) ? CB_TYPE_DOUBLE
                                                                       : CB_JSON_NULL;
    if (is_text)
        cell->value.s = cb_store_intern(scanner->store, start);
    *end = after;
    if (cell->type != CB_JSON_NULL)
        scanner->at = end + is_text;
    return cell->type != CB_JSON_NULL;
}

static gboolean take_cell(Scanner *scanner, CbJsonCell *cell)
{
    *cell = (CbJsonCell){.type = CB_JSON_NULL};
    if (take_plain(scanner, cell))
        return TRUE;
    if (strncmp(scanner->at, "null", strlen("null")) == 0) {
        scanner->at += strlen("null");
        return TRUE;
    }
    json_auto_t *value = take_tree(scanner);
    *cell = cb_json_cell_of(value, scanner->store);
    return value != NULL;
}

/* With its colon; NULL if there is none. */
static const char *take_key(Scanner *scanner)
{
    CbJsonCell key;
    return peek(scanner) == '"' && take_cell(scanner, &key) && take(scanner, ':') ? key.value.s
                                                                                  : NULL;
}

/* Of equal keys in a row, the last counts. */
static void add_member(Scanner *scanner, const CbJsonRow *row, const char *key, CbJsonCell cell)
{
    CbJsonTable *table = scanner->table;
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(scanner->key_places, key));
    if (!place) {
        g_ptr_array_add(table->keys, (gpointer)key);
        place = table->keys->len;
        g_array_set_size(scanner->last_cells, place);
        g_hash_table_insert(scanner->key_places, (gpointer)key, GUINT_TO_POINTER(place));
    }
    cell.key = place - 1;
    guint *last = &g_array_index(scanner->last_cells, guint, cell.key);
    if (*last <= row->first)
        *last = g_array_set_size(table->cells, table->cells->len + 1)->len;
    g_array_index(table->cells, CbJsonCell, *last - 1) = cell;
}

static gboolean take_row(Scanner *scanner)
{
    GArray *cells = scanner->table->cells;
    const char opening = (char)(take(scanner, '[') ? '[' : take(scanner, '{') ? '{' : 0);
    const char closing = opening == '[' ? ']' : '}';
    CbJsonRow row = {cells->len, .opening = opening};
    CbJsonCell cell;
    if (!opening && !take_cell(scanner, &cell))
        return FALSE;
    for (gboolean is_first = TRUE; opening && !take(scanner, closing); is_first = FALSE) {
        if (!is_first && !take(scanner, ','))
            return FALSE;
        const char *key = opening == '{' ? take_key(scanner) : "";
        if (!key || !take_cell(scanner, &cell))
            return FALSE;
        if (opening == '{')
            add_member(scanner, &row, key, cell);
        else
            g_array_append_val(cells, cell);
    }
    row.n_cells = cells->len - row.first;
    g_array_append_val(scanner->table->rows, row);
    return TRUE;
}

/* After their bracket. */
static gboolean take_rows(Scanner *scanner)
{
    scanner->table->rows = g_array_new(FALSE, FALSE, sizeof(CbJsonRow));
    for (gboolean is_first = TRUE; !take(scanner, ']'); is_first = FALSE)
        if ((!is_first && !take(scanner, ',')) || !take_row(scanner))
            return FALSE;
    return TRUE;
}

static gboolean take_members(Scanner *scanner)
{
    CbJsonTable *table = scanner->table;
    for (gboolean is_first = TRUE; !take(scanner, '}'); is_first = FALSE) {
        const char *key = is_first || take(scanner, ',') ? take_key(scanner) : NULL;
        if (!key)
            return FALSE;
        const gboolean is_data = g_str_equal(key, "data");
        if (!table->rows && (is_data || g_str_equal(key, "records")) && take(scanner, '[')) {
            table->is_data = is_data;
            if (!take_rows(scanner))
                return FALSE;
        } else if (json_object_set_new(table->members, key, take_tree(scanner)) != 0) {
            return FALSE;
        }
    }
    return TRUE;
}

/* NULL if it is no valid JSON. The text is written over, and put back. */
static CbJsonTable *scan(GString *text, CbStore *store)
{
    CbJsonTable *table = g_new(CbJsonTable, 1);
    *table = (CbJsonTable){.cells = g_array_new(FALSE, FALSE, sizeof(CbJsonCell)),
                           .keys = g_ptr_array_new(),
                           .members = json_object()};
    g_autoptr(GHashTable) key_places = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) last_cells = g_array_new(FALSE, TRUE, sizeof(guint));
    Scanner scanner = {table, store, text->str, text->str + text->len, key_places, last_cells};
    const gboolean is_valid =
        take(&scanner, '[') ? take_rows(&scanner) : take(&scanner, '{') && take_members(&scanner);
    if (!is_valid || peek(&scanner) || scanner.at != scanner.end)
        g_clear_pointer(&table, cb_json_table_free);
    return table;
}

/* Caliper writes names byte for byte, and numbers as printf does: nan and inf too. Python
 * spells those NaN and Infinity. They are put in quotes, like its other numbers that were nodes. */
static GString *mend(const GString *text)
{
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    GString *mended = g_string_sized_new(text->len);
    gboolean in_string = FALSE;
    for (const char *at = valid; *at; at++) {
        const char *word = at + (*at == '-');
        if (!in_string && (g_ascii_strncasecmp(word, "nan", 3) == 0 ||
                           g_ascii_strncasecmp(word, "inf", 3) == 0)) {
            g_string_append_printf(mended, "\"%s%s\"", *at == '-' ? "-" : "",
                                   g_ascii_tolower(*word) == 'n' ? "nan" : "inf");
            at = word + (g_str_has_prefix(word, "Infinity") ? strlen("Infinity") : 3) - 1;
            continue;
        }
        in_string ^= *at == '"';
        if (in_string && *at == '\\' && at[1])
            g_string_append_c(mended, *at++);
        g_string_append_c(mended, *at);
    }
    return mended;
}

CbJsonTable *cb_json_table_read(CbLines *lines, CbStore *store, GError **error)
{
    g_autoptr(GString) text = cb_lines_rest(lines, CB_MAX_JSON_MIB, error);
    if (!text)
        return NULL;
    CbJsonTable *table = scan(text, store);
    g_autoptr(GString) mended = table ? NULL : mend(text);
    table = table ? table : scan(mended, store);
    if (table)
        return table;
    json_error_t failure;
    json_decref(json_loadb(mended->str, mended->len, 0, &failure));
    cb_fail(error, "%s:%d: this is not a profile in valid JSON: %s at column %d%s",
            cb_lines_name(lines), failure.line, failure.text, failure.column,
            json_error_code(&failure) == json_error_premature_end_of_input
                ? "; the file was cut short, so copy it again"
                : "");
    return NULL;
}

void cb_json_table_free(CbJsonTable *table)
{
    g_clear_pointer(&table->rows, g_array_unref);
    g_array_unref(table->cells);
    g_ptr_array_unref(table->keys);
    json_decref(table->members);
    g_free(table);
}
