#include "tools/query/formats/sheet.h"

#include "loader/base/text.h"
#include "tools/report/cells.h"

#include <libsmartcols.h>
#include <string.h>

/* libsmartcols holds every cell, so a long result is measured first and drawn in pieces. */
#define LINES_AT_ONCE 1024
#define MIN_WIDTH 4
#define MAX_LEVELS 64 /* deeper labels get their level as a number instead of more indentation */

typedef struct {
    CbPrinter *printer;
    const char *label_title;
    const GPtrArray *columns;
    guint n_labels; /* 0 or 1: the columns before `columns` */
    size_t max_width;
    size_t *widths;
} Sheet;

static const CbQueryColumn *column_at(const Sheet *sheet, guint c)
{
    return c < sheet->n_labels ? NULL : sheet->columns->pdata[c - sheet->n_labels];
}

static gboolean holds_numbers(const CbQueryColumn *column)
{
    return column && column->attribute && cb_type_is_quantity(column->attribute->type);
}

static char *fit(const char *text, size_t width)
{
    g_autofree char *safe = cb_text_for_terminal(text);
    return strlen(safe) <= width ? g_steal_pointer(&safe) : cb_text_shorten(safe, width);
}

static char *make_title(const Sheet *sheet, guint c)
{
    const CbQueryColumn *column = column_at(sheet, c);
    return fit(column ? column->title : sheet->label_title, sheet->max_width);
}

/* The line's row is loaded. A number is never cut. */
static char *make_cell(const Sheet *sheet, const CbSheetLine *line, guint c)
{
    const CbQueryColumn *column = column_at(sheet, c);
    if (column && (!line->row || column->values->len == 0))
        return NULL;
    if (column)
        return fit(cb_layout_text(sheet->printer->layout, column),
                   holds_numbers(column) ? SIZE_MAX : sheet->max_width);

    size_t indent = 2 * (size_t)MIN(line->level, MAX_LEVELS);
    g_autofree char *label = fit(line->label, sheet->max_width - MIN(indent, sheet->max_width));
    if (line->level > MAX_LEVELS)
        return g_strdup_printf("%*s[%u] %s", (int)indent, "", line->level + 1, label);
    return g_strdup_printf("%*s%s", (int)indent, "", label);
}

static void widen(Sheet *sheet, guint c, char *owned)
{
    size_t width = owned ? cb_text_width(owned) : 0;
    sheet->widths[c] = MAX(sheet->widths[c], MAX(width, MIN_WIDTH));
    g_free(owned);
}

static const CbSheetLine *load_line(const Sheet *sheet, const GArray *lines, guint index)
{
    const CbSheetLine *line = &g_array_index(lines, CbSheetLine, index);
    if (line->row)
        cb_layout_load(sheet->printer->layout, line->row);
    return line;
}

static void draw_piece(const Sheet *sheet, const GArray *lines, guint first)
{
    guint n_columns = sheet->n_labels + sheet->columns->len;
    struct libscols_table *table = cb_table_new(" ");
    for (guint c = 0; c < n_columns; c++)
        scols_table_new_column(table, "", (double)sheet->widths[c],
                               holds_numbers(column_at(sheet, c)) ? SCOLS_FL_RIGHT : 0);
    /* The titles are a line like the others, since libsmartcols prints none above no lines. */
    scols_table_enable_noheadings(table, TRUE);
    struct libscols_line *titles = first == 0 ? scols_table_new_line(table, NULL) : NULL;
    for (guint c = 0; c < n_columns && titles; c++)
        scols_line_refer_data(titles, c, make_title(sheet, c));

    for (guint i = first; i < MIN(lines->len, first + LINES_AT_ONCE); i++) {
        const CbSheetLine *line = load_line(sheet, lines, i);
        struct libscols_line *drawn = scols_table_new_line(table, NULL);
        for (guint c = 0; c < n_columns; c++)
            scols_line_refer_data(drawn, c, make_cell(sheet, line, c));
    }
    g_autofree char *text = cb_table_draw(table);
    for (char *rest = text; rest;)
        fprintf(sheet->printer->out, "%s\n", g_strchomp(strsep(&rest, "\n")));
}

static void put_globals(CbPrinter *printer)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(CbEntry));
    cb_record_unfold(printer->globals, entries);
    size_t width = 0;
    for (guint i = 0; i < entries->len; i++)
        width = MAX(width, strlen(g_array_index(entries, CbEntry, i).attribute->name));
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < entries->len; i++) {
        const CbEntry *entry = &g_array_index(entries, CbEntry, i);
        g_string_printf(line, "%-*s : ", (int)MIN(width, 40), entry->attribute->name);
        cb_datum_append(line, cb_datum_of(entry->attribute, entry->value));
        cb_printer_put(printer, line->str);
        putc_unlocked('\n', printer->out);
    }
}

void cb_sheet_print(CbPrinter *printer, const char *label_title, const GPtrArray *columns,
                    const GArray *lines)
{
    if (cb_query_option(printer->query, "print-globals"))
        put_globals(printer);
    const char *option = cb_query_option(printer->query, "column-width");
    gint64 max_width = option ? g_ascii_strtoll(option, NULL, 10) : 0;
    guint n_labels = label_title != NULL;
    guint n_columns = n_labels + columns->len;
    if (n_columns == 0)
        return;
    g_autofree size_t *widths = g_new0(size_t, n_columns);
    Sheet sheet = {
        printer, label_title, columns, n_labels, max_width > 0 ? (size_t)max_width : SIZE_MAX,
        widths};

    for (guint c = 0; c < n_columns; c++)
        widen(&sheet, c, make_title(&sheet, c));
    for (guint i = 0; i < lines->len; i++) {
        const CbSheetLine *line = load_line(&sheet, lines, i);
        for (guint c = 0; c < n_columns; c++)
            widen(&sheet, c, make_cell(&sheet, line, c));
    }
    for (guint first = 0; first == 0 || first < lines->len; first += LINES_AT_ONCE)
        draw_piece(&sheet, lines, first);
}
